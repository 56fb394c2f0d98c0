/* SPDX-License-Identifier: BSD-3-Clause */
/* A domain: one generation of a device, and what each core keeps to map transfers on it. */
#ifndef UL_MEM_DOMAIN_H
#define UL_MEM_DOMAIN_H

#include "mem/job.h"
#include "mem/map.h"
#include "mem/region.h"

/* The MR that a core's latest source, or sink, lay in. Valid while the serial number is. */
struct ul_recent {
	uintptr_t start;
	uint64_t length; /* 0 at first */
	_Atomic uint64_t *serial_at;
	uint64_t serial;
	_Atomic uint32_t *hold;
	struct ul_mr *mr;
	uint32_t lkey, rkey;
};

/* Released keys that are still valid, under `cached`. */
struct ul_key_cache {
	struct ul_list idle;
	struct ul_list *buckets;
	unsigned bits;
	uint32_t count, trigger;
	uint32_t pressure; /* the engine's, when last seen */
	uint64_t last_used;
	struct ul_timer timer;
};

struct ul_domain_core {
	struct ul_recent recent[2]; /* source, sink */
	struct ul_counters *counters;
	enum ul_registration mode;
	struct ul_domain *domain;
	struct ulnet_core *core;

	struct ul_pool_set *sg_tables, *temp_mrs;
	struct ul_pool_set *keys; /* NULL without indirect keys */
	struct ul_job_batch slow, control;
	struct ul_key_cache cache;

	struct ul_list ready;   /* maps that go on in the next step */
	struct ul_list starved; /* maps whose registration found no memory */
	struct ul_timer starved_timer;
	struct ul_call wake;
	bool waking;

	unsigned undrained; /* pool sets, once it is closing */
	bool closing;
	struct ul_call close;
	bool used; /* the control lane's: it has had a mapper */
};

struct ul_domain {
	struct ul_mem *mem;
	struct ul_dev *dev;
	unsigned slot;
	enum ul_registration mode;
	unsigned region_access;
	uint64_t max_mr_size;
	atomic_bool closing;
	struct ul_domain_settings settings;

	/* The slow lane's. */
	bool open;
	uint64_t quiet_until; /* a shortage was logged, and is not again before this time */
	uint64_t proven_bytes, proven_until; /* with so much pinned, a source had room */

	/* The control lane's, while closing. */
	unsigned closing_cores;
	struct ul_call call;
	struct ul_call *closed_call;
	ul_call_fn *closed;

	struct ul_domain_core *cores[]; /* NULL where the settings leave one out */
};

struct ul_mapper {
	struct ul_domain_core *local;
	struct ul_qp *qp;
	struct ul_window *free;
	struct ul_list waiters;
	uint32_t count;
	bool stopped, asking;
	struct ul_timer retry;
	struct ul_call call;

	/* The control lane's. */
	struct ul_window_batch *batches; /* newest first */
	uint32_t made;                   /* for the latest request */
	uint32_t total;
	bool complained;
};

/* Whether a registration that failed so may succeed once others have gone. */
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

/* Control lane: a mapper is about to be made. */
struct ul_domain_core *ul_domain_use(struct ul_domain *domain, const struct ulnet_core *core);

/* Core: reports to the control lane once a closing core has nothing left. */
void ul_domain_check_closed(struct ul_domain_core *local);

/* Slow lane: count a failed registration, and report a shortage. Returns @rc. */
int ul_domain_note_failure(struct ul_domain *domain, int rc, uint64_t length);

/* Slow lane: register memory for one transfer, making room if need be. */
int ul_domain_register(struct ul_domain *domain, uintptr_t addr, uint64_t length, unsigned access,
		       struct ul_mr **mr);

#endif
