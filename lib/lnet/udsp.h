/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * User-defined selection policies. The control thread changes the rules, and any executor may ask
 * about them. Each question walks all rules, so keep the answers until ul_udsp_version() changes.
 */
#ifndef UL_LNET_UDSP_H
#define UL_LNET_UDSP_H

#include <ulnet/peer.h>

#include "runtime/runtime.h"

enum ul_udsp_side {
	UL_UDSP_SRC, /* this node's nets and NIDs */
	UL_UDSP_DST, /* a peer's */
	UL_UDSP_RTE, /* a gateway's */
	UL_UDSP_SIDES,
};

struct ul_rule;

struct ul_udsp {
	struct ul_rule *_Atomic first;
	_Atomic uint32_t version;
};

uint32_t ul_udsp_version(const struct ul_runtime *runtime);

/* The priority that the first rule for @nid, or for its net, gives; or ULNET_NO_PRIORITY. */
uint32_t ul_udsp_priority(const struct ul_runtime *runtime, enum ul_udsp_side side, uint64_t nid);
uint32_t ul_udsp_net_priority(const struct ul_runtime *runtime, enum ul_udsp_side side,
			      uint64_t nid);

/* Whether a rule pairs this node's NID @local with the peer NID @peer. */
bool ul_udsp_prefers_pair(const struct ul_runtime *runtime, uint64_t local, uint64_t peer);

/* Whether ulnet_udsp_add() would take the texts of @wanted. Returns 0, or sets the error text. */
int ul_udsp_check(const struct ulnet_udsp *wanted);

void ul_udsp_fini(struct ul_runtime *runtime);

#endif
