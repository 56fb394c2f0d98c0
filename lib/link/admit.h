/* SPDX-License-Identifier: BSD-3-Clause */
/* Admission: who may connect, and which core takes the connection. Thread: the control thread. */
#ifndef UL_LINK_ADMIT_H
#define UL_LINK_ADMIT_H

#include "link/ni.h"

/*
 * Each returns NULL, or the reason to refuse the caller. The first checks the NIDs in the caller's
 * handshake, the others its real address and source port: for a host's NID, and for a process NID.
 * Pass port 0 if the fabric has no ports.
 */
const char *ul_admit_nids(const struct ulnet_net *ni, uint64_t from, uint64_t to);
const char *ul_admit_address(const struct ulnet_net *ni, uint32_t address, uint32_t port);
const char *ul_admit_process(const struct ulnet_net *ni, uint32_t address, uint32_t port);

/* Count and log the refusal of a caller at @address. */
void ul_admit_refused(struct ulnet_net *ni, uint32_t address, enum ulnet_log_level level,
		      const char *why);

/* Whether a peer that has @peer_conns connections may have another, dialled or accepted. */
static inline bool
ul_admit_has_room(const struct ulnet_net *ni, uint32_t peer_conns)
{
	return ni->conn_count < ni->tunables.max_conns &&
	       peer_conns < ni->tunables.max_conns_per_peer;
}

/* How many of a net's connections each host's process NIDs have, by the hash of its address. */
struct ul_host_conns {
	uint32_t counts[1 << UL_HASH_BITS];
};

/* A connection with @peer has been made or freed: count that in ni->conn_count and in @hosts. */
void ul_admit_count_conn(struct ulnet_net *ni, struct ul_host_conns *hosts, uint64_t peer,
			 int change);

/* False if @peer is a process NID, and its host has its share of max_conns. */
bool ul_admit_host_has_room(const struct ulnet_net *ni, const struct ul_host_conns *hosts,
			    uint64_t peer);

/*
 * The attached core for a caller's connection, or NULL. It is on @numa_node if possible (-1: any),
 * then has the fewest of @peer_conns, which counts the caller's connections by core index, and then
 * the fewest connections in all.
 */
struct ul_ni_core *ul_admit_choose_core(const struct ulnet_net *ni, int numa_node,
					const uint16_t *peer_conns);

#endif
