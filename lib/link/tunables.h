/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of one interface. One table in tunables.c parses, checks and describes them. */
#ifndef UL_LINK_TUNABLES_H
#define UL_LINK_TUNABLES_H

#include "mem/settings.h"

/* Queue depths when peer_credits is not set. */
#define UL_KERNEL_DEPTH 8
#define UL_ULNET_DEPTH 128
#define UL_RING_DEPTH 255 /* between ulnet nodes, on a device with a receive ring */

enum ul_driver_choice {
	UL_DRIVER_AUTO,
	UL_DRIVER_MLX5,
	UL_DRIVER_VERBS,
};

enum ul_relaxed_ordering {
	UL_ORDERING_AUTO,
	UL_ORDERING_ON,
	UL_ORDERING_OFF,
};

/*
 * Times are in milliseconds here, and in seconds for the user. A field is atomic if data cores
 * read it and it may change while the net is in use.
 */
struct ul_tunables {
	/* Connections. */
	uint32_t service;
	uint32_t peer_credits; /* 0: one of the UL_*_DEPTH defaults */
	uint32_t peer_credits_hiw;
	uint32_t credits;
	uint32_t concurrent_sends; /* 0: as many as the queue depth allows */
	uint32_t conns_per_peer;
	uint32_t max_immediate;
	uint32_t cksum;
	uint32_t extensions;
	uint32_t require_privileged_port;
	uint32_t require_privileged_client;
	uint32_t use_privileged_port;
	uint32_t max_conns;
	uint32_t max_conns_per_peer;
	uint32_t lazy_limit;
	uint32_t lazy_bytes;
	uint32_t retry_count;
	uint32_t rnr_retry_count;
	uint32_t ack_timeout; /* 0: the driver chooses */
	uint32_t tos;
	uint32_t relaxed_ordering; /* enum ul_relaxed_ordering */
	uint32_t dev_failover;
	uint32_t driver; /* enum ul_driver_choice */
	/* Sockets. */
	uint32_t min_bulk;
	uint32_t tx_buffer_size;
	uint32_t rx_buffer_size;
	uint32_t keepalive_idle; /* in seconds, as is keepalive_intvl */
	uint32_t keepalive_intvl;
	uint32_t accept_timeout;
	uint32_t accept_nat;
	/* Timers. */
	uint32_t timeout;
	_Atomic uint32_t transaction_timeout;
	uint32_t keepalive;
	uint32_t peer_timeout;
	uint32_t rail_timeout;
	uint32_t idle_timeout;
	uint32_t lazy_timeout;
	uint32_t min_reconnect, max_reconnect;
	/* Memory. */
	uint32_t ntx;
	uint32_t registration; /* enum ul_registration */
	uint32_t fmr_pool_size;
	uint32_t fmr_cache;
	uint32_t fmr_flush_trigger;
	uint32_t map_on_demand;
	uint32_t pi_offload;
	uint32_t pool_growth; /* a pool set's cap, as a multiple of its first pool */
	uint32_t pool_idle;
	uint32_t max_mr_size; /* MiB; 0 for the device's limit */
	struct ul_core_set cores;
};

/* Defaults, then @settings (may be NULL). On -EINVAL the error text names the tunable. */
int ul_tunables_parse(struct ul_tunables *tunables, const char *const *settings, unsigned cores);

/* Like ul_tunables_parse(), for a net of @type, on which some defaults may differ. */
int ul_tunables_parse_for(unsigned type, struct ul_tunables *tunables, const char *const *settings,
			  unsigned cores);

/*
 * Check one tunable by itself, or with a NULL @value only its name. Returns 0, or sets the error
 * text and returns -ENOENT or -EINVAL.
 */
int ul_tunables_check(const char *name, const char *value);

/* As ulnet_net_set_tunables(). Thread: the control thread. */
int ul_tunables_change(struct ul_tunables *tunables, const char *const *settings, unsigned cores);

/* Write the value nearest to @wanted that the tunable @name, a number or a time, can have. */
void ul_tunables_nearest(const char *name, int64_t wanted, char *value, size_t size);

/* As ulnet_net_get_tunable(). */
int ul_tunables_get(const struct ul_tunables *tunables, const char *name, char *value, size_t size);

#endif
