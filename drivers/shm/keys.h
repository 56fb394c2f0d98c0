/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's key table: MRs, windows and indirect keys. A key is its index << 8 | a tag. */
#ifndef UL_DRIVERS_SHM_KEYS_H
#define UL_DRIVERS_SHM_KEYS_H

#include "driver.h"

#define UL_SHM_KEYS (1U << 20)
#define UL_SHM_MAX_INDIRECT 1024

struct ul_shm_qp;

/* Where an MR lies in a file that peers may map. */
struct ul_shm_backing {
	uint64_t offset;
	uint32_t file;
	uint32_t serial; /* the file's serial; 0 if there is no file */
};

/*
 * A window's fields belong to the core that polls its @owner. To read any other key, a core first
 * stores the rkey in its CQ's busy_key and then checks that @live still equals that rkey.
 */
struct ul_shm_key {
	union {
		struct ul_mr mr;
		struct ul_key key;
	};
	_Atomic(struct ul_shm_qp *) owner;
	_Atomic uint32_t live; /* the key of a valid MR or indirect key, otherwise 0 */
	uint32_t bound;        /* the key of a bound window, otherwise 0 */
	uint8_t *base;
	uint64_t start; /* the remote address of @base */
	uint64_t length;
	uint32_t access;
	const struct ul_sge *pieces; /* a list that is used instead of @base, or NULL */
	struct ul_shm_backing backing;
	uint32_t last; /* the last key value issued for this entry */
	uint32_t next; /* the index of the next free key, or of the owner's next window */
};

struct ul_shm_keys {
	struct ul_shm_key *table; /* never moves; pages are touched as it fills */
	uint32_t used;
	uint32_t first_free, last_free, free_count;
};

/* An index out of range gives entry 0, which is never issued and has no access and no length. */
static inline struct ul_shm_key *
ul_shm_key_at(struct ul_shm_key *table, uint32_t key)
{
	return &table[key >> 8 < UL_SHM_KEYS ? key >> 8 : 0];
}

static inline bool
ul_shm_key_covers(const struct ul_shm_key *key, uint64_t addr, uint64_t length)
{
	uint64_t offset = addr - key->start;

	return offset <= key->length && length <= key->length - offset;
}

/* The MR that contains @sge, or NULL. The caller keeps its own MRs registered meanwhile. */
static inline const struct ul_shm_key *
ul_shm_local_mr(struct ul_shm_key *table, const struct ul_sge *sge)
{
	const struct ul_shm_key *mr = ul_shm_key_at(table, sge->lkey);

	if (atomic_load_explicit(&mr->live, memory_order_acquire) != sge->lkey ||
	    mr->base == NULL || !ul_shm_key_covers(mr, sge->addr, sge->length))
		return NULL;
	return mr;
}

int ul_shm_keys_init(struct ul_shm_keys *keys);
void ul_shm_keys_fini(struct ul_shm_keys *keys);
void ul_shm_windows_destroy(struct ul_shm_qp *qp);

/* Driver operations. */
int ul_shm_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **mr);
void ul_shm_mr_dereg(struct ul_dev *base, struct ul_mr *mr);
int ul_shm_key_create(struct ul_dev *base, struct ul_key **handle);
void ul_shm_key_destroy(struct ul_dev *base, struct ul_key *handle);
int ul_shm_key_map(struct ul_dev *base, struct ul_key *handle, const struct ul_sge *sge,
		   unsigned count);
void ul_shm_key_unmap(struct ul_dev *base, struct ul_key *handle);
int ul_shm_window_create(struct ul_qp *base, struct ul_key **handle);
void ul_shm_bind(struct ul_qp *base, struct ul_key *handle, struct ul_mr *mr, void *addr,
		 uint32_t length);
void ul_shm_bind_list(struct ul_qp *base, struct ul_key *handle, const struct ul_sge *sge,
		      unsigned count);
bool ul_shm_invalidate(struct ul_qp *base, struct ul_key *handle);

#endif
