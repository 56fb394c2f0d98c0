/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and revoking keys. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/path.h"

#define TABLE_SIZE (UL_SHM_KEYS * sizeof(struct ul_shm_key))
/* Reuse an entry only when this many are free, since its tag repeats after 256 uses. */
#define QUARANTINE 1024
#define REVOKE_YIELDS 256 /* about as long as the longest copy of one poll */
#define REVOKE_SLEEP_US 100

int
ul_shm_keys_init(struct ul_shm_keys *keys)
{
	void *table = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (table == MAP_FAILED)
		return -errno;
	(void)madvise(table, TABLE_SIZE, MADV_NOHUGEPAGE); /* a few keys should cost a few pages */
	*keys = (struct ul_shm_keys){.table = table, .used = 1};
	return 0;
}

void
ul_shm_keys_fini(struct ul_shm_keys *keys)
{
	if (keys->table != NULL)
		munmap(keys->table, TABLE_SIZE);
}

static struct ul_shm_key *
key_of(struct ul_key *handle)
{
	return UL_CONTAINER(handle, struct ul_shm_key, key);
}

static uint32_t
next_tag(struct ul_shm_key *key)
{
	key->last = (key->last & ~0xffU) | (uint8_t)(key->last + 1);
	return key->last;
}

static struct ul_shm_key *
key_alloc(struct ul_shm_dev *dev)
{
	struct ul_shm_keys *keys = &dev->keys;
	struct ul_shm_key *key = NULL;

	pthread_mutex_lock(&dev->lock);
	if (keys->free_count <= QUARANTINE && keys->used < UL_SHM_KEYS) {
		key = &keys->table[keys->used];
		key->last = keys->used++ << 8;
	} else if (keys->free_count > 0) {
		key = &keys->table[keys->first_free];
		keys->first_free = key->next;
		keys->free_count--;
	}
	pthread_mutex_unlock(&dev->lock);
	if (key != NULL) {
		key->key = (struct ul_key){.rkey = key->last};
		key->base = NULL;
		key->pieces = NULL;
		key->start = 0;
	}
	return key;
}

static void
key_free(struct ul_shm_dev *dev, const struct ul_shm_key *key)
{
	struct ul_shm_keys *keys = &dev->keys;
	uint32_t index = key->last >> 8;

	pthread_mutex_lock(&dev->lock);
	if (keys->free_count++ == 0)
		keys->first_free = index;
	else
		keys->table[keys->last_free].next = index;
	keys->last_free = index;
	pthread_mutex_unlock(&dev->lock);
}

static bool
is_being_copied_through(struct ul_shm_dev *dev, uint32_t rkey)
{
	bool busy = false;

	pthread_mutex_lock(&dev->lock);
	UL_LIST_FOREACH(node, &dev->cqs)
		busy |= atomic_load(&UL_CONTAINER(node, struct ul_shm_cq, link)->busy_key) == rkey;
	pthread_mutex_unlock(&dev->lock);
	return busy;
}

/*
 * Invalidate @key, then wait for any core that is still copying through it; see announce() in rx.c.
 * That core may have been preempted, so yield the CPU meanwhile.
 */
static void
key_revoke(struct ul_shm_dev *dev, struct ul_shm_key *key)
{
	uint32_t rkey = atomic_exchange(&key->live, 0);

	for (unsigned tries = 0; rkey != 0 && is_being_copied_through(dev, rkey); tries++) {
		if (tries < REVOKE_YIELDS)
			sched_yield();
		else
			usleep(REVOKE_SLEEP_US);
	}
}

static int
check_mr(const struct ul_dev *dev, const struct ul_mr_attr *attr)
{
	const unsigned remote = UL_ACCESS_REMOTE_WRITE | UL_ACCESS_BIND;
	bool write = attr->access & UL_ACCESS_LOCAL_WRITE;
	uintptr_t start = (uintptr_t)attr->addr;

	if (attr->length == 0 || attr->length > dev->caps.max_mr_size ||
	    (attr->access & ~(remote | UL_ACCESS_LOCAL_WRITE)) ||
	    ((attr->access & remote) && !write))
		return -EINVAL;
	if (start == 0 || attr->length > UINTPTR_MAX - start)
		return -EFAULT;
	return ul_shm_range_check(start, start + attr->length, write);
}

int
ul_shm_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **mr)
{
	struct ul_shm_dev *dev = ul_shm_dev(base);
	struct ul_shm_key *key;
	bool everything = attr->addr == NULL && attr->length == UL_ANY_MEMORY;
	int rc = everything ? 0 : check_mr(base, attr);

	if (rc != 0)
		return rc;
	key = key_alloc(dev);
	if (key == NULL)
		return -ENOMEM;
	rc = ul_shm_file_get(dev, attr, &key->backing);
	if (rc != 0) {
		key_free(dev, key);
		return rc;
	}
	key->start = everything ? 1 : (uintptr_t)attr->addr; /* a NULL base marks other keys */
	key->base = (uint8_t *)key->start;
	key->length = everything ? INTPTR_MAX : attr->length;
	key->access = attr->access;
	key->mr.lkey = key->mr.rkey = next_tag(key);
	atomic_store_explicit(&key->live, key->last, memory_order_release);
	*mr = &key->mr;
	return 0;
}

void
ul_shm_mr_dereg(struct ul_dev *base, struct ul_mr *mr)
{
	struct ul_shm_dev *dev = ul_shm_dev(base);
	struct ul_shm_key *key = UL_CONTAINER(mr, struct ul_shm_key, mr);

	key_revoke(dev, key);
	ul_shm_file_put(dev, &key->backing);
	key_free(dev, key);
}

int
ul_shm_key_create(struct ul_dev *base, struct ul_key **handle)
{
	struct ul_shm_key *key = key_alloc(ul_shm_dev(base));

	if (key == NULL)
		return -ENOMEM;
	key->access = UL_ACCESS_REMOTE_WRITE;
	*handle = &key->key;
	return 0;
}

void
ul_shm_key_destroy(struct ul_dev *base, struct ul_key *handle)
{
	ul_shm_key_unmap(base, handle);
	key_free(ul_shm_dev(base), key_of(handle));
}

/* The length of a list, or 0 if part of it may not be bound. */
static uint64_t
bindable_length(struct ul_shm_key *table, const struct ul_sge *sge, unsigned count)
{
	uint64_t length = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct ul_shm_key *mr = ul_shm_local_mr(table, &sge[i]);

		if (mr == NULL || !(mr->access & UL_ACCESS_BIND))
			return 0;
		length += sge[i].length;
	}
	return length;
}

int
ul_shm_key_map(struct ul_dev *base, struct ul_key *handle, const struct ul_sge *sge, unsigned count)
{
	struct ul_shm_key *key = key_of(handle);
	struct ul_sge *pieces;
	uint64_t length;

	if (count == 0 || count > UL_SHM_MAX_INDIRECT || key->pieces != NULL)
		return -EINVAL;
	length = bindable_length(ul_shm_dev(base)->keys.table, sge, count);
	if (length == 0)
		return -EACCES;
	pieces = malloc(count * sizeof(*pieces));
	if (pieces == NULL)
		return -ENOMEM;
	memcpy(pieces, sge, count * sizeof(*pieces));
	key->pieces = pieces;
	key->length = length;
	handle->rkey = next_tag(key);
	atomic_store_explicit(&key->live, key->last, memory_order_release);
	return 0;
}

void
ul_shm_key_unmap(struct ul_dev *base, struct ul_key *handle)
{
	struct ul_shm_key *key = key_of(handle);

	key_revoke(ul_shm_dev(base), key);
	free((void *)(uintptr_t)key->pieces);
	key->pieces = NULL;
}

int
ul_shm_window_create(struct ul_qp *base, struct ul_key **handle)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	struct ul_shm_key *window = key_alloc(qp->dev);

	if (window == NULL)
		return -ENOMEM;
	window->bound = 0;
	window->next = qp->first_window;
	qp->first_window = window->last >> 8;
	atomic_store_explicit(&window->owner, qp, memory_order_release);
	*handle = &window->key;
	return 0;
}

void
ul_shm_windows_destroy(struct ul_shm_qp *qp)
{
	while (qp->first_window != 0) {
		struct ul_shm_key *window = &qp->keys[qp->first_window];

		qp->first_window = window->next;
		atomic_store_explicit(&window->owner, NULL, memory_order_relaxed);
		key_free(qp->dev, window);
	}
}

static bool
is_unbound(const struct ul_shm_key *window, const struct ul_shm_qp *qp)
{
	return atomic_load_explicit(&window->owner, memory_order_relaxed) == qp &&
	       window->bound == 0;
}

void
ul_shm_bind(struct ul_qp *base, struct ul_key *handle, struct ul_mr *mr, void *addr,
	    uint32_t length)
{
	const struct ul_shm_key *region = UL_CONTAINER(mr, struct ul_shm_key, mr);
	struct ul_shm_key *window = key_of(handle);
	struct ul_shm_qp *qp = ul_shm_qp(base);

	if (UL_UNLIKELY(!is_unbound(window, qp) || !(region->access & UL_ACCESS_BIND) ||
			!ul_shm_key_covers(region, (uintptr_t)addr, length))) {
		ul_shm_tx_refuse(qp, -EACCES);
		return;
	}
	window->base = addr;
	window->pieces = NULL;
	window->length = length;
	window->bound = handle->rkey = next_tag(window);
}

void
ul_shm_bind_list(struct ul_qp *base, struct ul_key *handle, const struct ul_sge *sge,
		 unsigned count)
{
	struct ul_shm_key *window = key_of(handle);
	struct ul_shm_qp *qp = ul_shm_qp(base);
	uint64_t length = bindable_length(qp->keys, sge, count);

	if (!is_unbound(window, qp) || length == 0) {
		ul_shm_tx_refuse(qp, -EACCES);
		return;
	}
	window->pieces = sge;
	window->length = length;
	window->bound = handle->rkey = next_tag(window);
}

bool
ul_shm_invalidate(struct ul_qp *base, struct ul_key *handle)
{
	(void)base;
	key_of(handle)->bound = 0; /* no wait is needed: only this core copies through a window */
	return true;
}
