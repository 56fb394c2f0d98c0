/* SPDX-License-Identifier: BSD-3-Clause */
/* A domain: an opened device's protection domain, with each core's state for mapping on it. */
#ifndef UL_MEM_DOMAIN_H
#define UL_MEM_DOMAIN_H

#include "mem/job.h"
#include "mem/map.h"
#include "mem/region.h"

/* A one-entry cache of the MR last used. It is valid while *serial_at equals serial. */
struct ul_mr_cache {
	uintptr_t start;
	uint64_t length; /* 0 at first */
	_Atomic uint64_t *serial_at;
	uint64_t serial;
	_Atomic uint32_t *hold;
	struct ul_mr *mr;
	uint32_t lkey, rkey;
};

/* With registration=cached: MRs that transfers have released, and whose keys are still valid. */
struct ul_key_cache {
	struct ul_list idle;
	struct ul_list *buckets;
	unsigned bits;
	uint32_t count, trigger;
	uint32_t pressure; /* ul_mem.pressure when last checked */
	uint64_t last_used;
	struct ul_timer timer;
};

struct ul_domain_core {
	struct ul_mr_cache recent[2]; /* source, sink */
	struct ul_counters *counters;
	enum ul_registration mode;
	struct ul_domain *domain;
	struct ulnet_core *core;

	struct ul_pool_set *sg_tables, *temp_mrs;
	struct ul_pool_set *keys; /* NULL without indirect keys */
	struct ul_job_batch slow, control;
	struct ul_key_cache cache;

	struct ul_list ready;         /* maps to be continued in the next poll */
	struct ul_list nomem_waiters; /* maps whose registration failed for lack of memory */
	struct ul_timer nomem_timer;
	struct ul_call wake;
	bool waking;

	unsigned sets_draining; /* while closing: pool sets that still have items out */
	bool closing;
	struct ul_call close;
	bool used; /* control thread only: a mapper has been created on this core */
};

struct ul_domain {
	struct ul_mem *mem;
	struct ul_dev *dev;
	unsigned slot;
	enum ul_registration mode;
	unsigned region_access;
	uint64_t max_mr_size;
	struct ul_mr *any_mr; /* covers all of the process, if the device can; or NULL */
	atomic_bool closing;
	struct ul_domain_settings settings;

	/* Slow thread only. */
	bool open;
	uint64_t quiet_until; /* no further shortage is logged before this time */
	uint64_t headroom_bytes, headroom_until; /* the last trial's result and expiry */

	/* While the domain closes: the control thread, and at the end the slow thread. */
	unsigned closing_cores;
	struct ul_call call;
	struct ul_call *closed_call;
	ul_call_fn *closed;

	struct ul_domain_core *cores[UL_MAX_CORES]; /* NULL for cores not in settings.cores */
};

/* The pool sets that maps take items from. */
enum ul_map_pool {
	UL_MAP_SG_TABLES,
	UL_MAP_KEYS,
	UL_MAP_TEMP_MRS,
	UL_MAP_BOUNCES, /* one for each class */
	UL_MAP_POOLS = UL_MAP_BOUNCES + UL_BOUNCE_CLASSES,
};

/* What one queue pair's sources or sinks have of one pool set: see ul_pool_share_allows(). */
struct ul_share {
	struct ul_list waiters; /* maps that wait for the queue pair's own items to return */
	uint32_t held;
};

struct ul_mapper {
	struct ul_domain_core *local;
	struct ul_qp *qp;
	struct ul_window *free;
	struct ul_list waiters;
	bool stopped, request_pending;
	struct ul_timer retry;
	struct ul_call call;

	/* Written by the control thread. The core reads them only while no request is pending. */
	struct ul_window_batch *batches; /* newest first */
	uint32_t made;                   /* windows created for the latest request */
	uint32_t count;                  /* windows in all batches */
	bool warned;

	/* Sources have shares of their own, since sinks may be waiting for them. */
	struct ul_share shares[2][UL_MAP_POOLS];
};

/* Whether a registration that failed with @rc may succeed once other MRs are deregistered. */
static inline bool
ul_is_shortage(int rc)
{
	return rc == -ENOMEM || rc == -ENOSPC || rc == -EAGAIN || rc == -EMFILE || rc == -ENFILE;
}

static inline uint32_t
ul_domain_pool_cap(const struct ul_domain_settings *settings, uint32_t first)
{
	return (uint32_t)UL_MIN((uint64_t)first * settings->pool_growth, UL_POOL_MAX_ITEMS);
}

/* Data core: if the domain is closing and this core holds nothing more, tell the control thread. */
void ul_domain_check_closed(struct ul_domain_core *local);

/* Slow thread: count a failed registration, and report a shortage. Returns @rc. */
int ul_domain_note_failure(struct ul_domain *domain, int rc, uint64_t length);

/* Slow thread: register memory for one transfer, evicting the MRs of lazy regions if need be. */
int ul_domain_register(struct ul_domain *domain, uintptr_t addr, uint64_t length, unsigned access,
		       struct ul_mr **mr);

#endif
