/* SPDX-License-Identifier: BSD-3-Clause */
/* The network interfaces of a node, on which links work. */
#ifndef UL_LINK_NET_H
#define UL_LINK_NET_H

#include "link/tunables.h"
#include "mem/state.h"

#define UL_MAX_NETS 15 /* 0@lo is net 0 */

static_assert(UL_MAX_NETS <= UL_MAX_POLLERS, "a core may poll every interface");

/* One net on one data core. A link embeds this in its own state. */
struct ul_port {
	struct ul_poller poller;
	const struct ul_link *link;
	struct ulnet_core *core;
	struct ulnet_net *net;
	struct ul_pool_set *ops; /* LNet's descriptors */
	struct ul_counters counters;
};

struct ulnet_net {
	struct ul_runtime *runtime;
	const struct ul_link *link;
	void *link_state;
	uint64_t nid;
	unsigned index;
	unsigned core_count; /* of those in tunables.cores */
	struct ul_tunables tunables;
	struct ul_nid_ranges *allow; /* NULL admits all */
	struct ul_peers *peers;      /* the control lane's */
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	atomic_bool up;
	bool had_domain;                     /* the slow lane's: a device has been opened before */
	struct ul_port *ports[UL_MAX_CORES]; /* NULL for a core that it does not use */
	struct ul_counters control_counters;
	struct ul_counters slow_counters;
};

/* What the links of a node share. */
struct ul_links {
	struct ul_mem mem; /* first: see runtime/runtime.h */
	atomic_uint net_count;
	atomic_uint net_changes; /* the sequence number in ping replies */
	struct ulnet_net *nets[UL_MAX_NETS];
	atomic_uint lazy_changes; /* LNet raises it after a portal may have changed its laziness */
	_Atomic uint64_t waiting_bytes UL_ALIGNED; /* the sum of the peers' shares: see share.h */
};

static inline struct ul_links *
ul_links_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ul_links, mem.runtime);
}

static inline struct ul_port *
ul_port_of(struct ul_poller *poller)
{
	return UL_CONTAINER(poller, struct ul_port, poller);
}

/* One core's share of a per-net amount. */
static inline uint32_t
ul_net_share(const struct ulnet_net *net, uint32_t total, uint32_t floor)
{
	return ul_core_share(total, net->core_count, floor);
}

/* The interface whose NID has @nid's type and net number, or NULL. */
struct ulnet_net *ul_net_find(const struct ul_links *links, uint64_t nid);

/* The net that reaches @nid, or NULL. The engine's own NIDs are reached through 0@lo. */
struct ulnet_net *ul_net_toward(const struct ul_links *links, uint64_t nid);

/* Control lane: record whether the net can carry traffic. */
void ul_net_set_up(struct ulnet_net *net, bool up);

/* Slow lane: ul_domain_open() with the interface's tunables. It settles registration=auto. */
int ul_net_open_domain(struct ulnet_net *net, struct ul_dev *dev, struct ul_domain **opened);

#endif
