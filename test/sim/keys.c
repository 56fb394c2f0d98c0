/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated MRs, windows and indirect keys, and the checks that a WRITE must pass. */
#include <stdlib.h>
#include <sys/mman.h>

#include "sim/device.h"

/* An MR's lkey and rkey differ, so that using the wrong one fails. */
#define LKEY_TAG 0x11
#define RKEY_TAG 0x22

static struct sim_key *
create_key(struct sim_dev *dev, enum sim_key_kind kind)
{
	struct sim_key *key = sim_zalloc(sizeof(*key));

	key->kind = kind;
	key->dev = dev;
	key->index = dev->world->fabric->next_key++ & 0xffffff;
	key->rkey = key->index << 8 | RKEY_TAG;
	key->pieces = &key->piece;
	ul_list_init(&key->open_link);
	ul_list_init(&key->qp_link);
	ul_list_prepend(&dev->keys[key->index % UL_COUNT(dev->keys)], &key->link);
	dev->key_count++;
	return key;
}

static struct sim_key *
find_key(struct sim_dev *dev, uint32_t value)
{
	UL_LIST_FOREACH(link, &dev->keys[(value >> 8) % UL_COUNT(dev->keys)]) {
		struct sim_key *key = UL_CONTAINER(link, struct sim_key, link);

		if (key->index == value >> 8)
			return key;
	}
	return NULL;
}

static bool
is_within(uint64_t addr, uint64_t length, uint64_t base, uint64_t room)
{
	return addr >= base && length <= room && addr - base <= room - length;
}

void
sim_key_set_open(struct sim_key *key, bool open)
{
	ul_list_remove(&key->open_link);
	if (open)
		ul_list_append(&key->dev->open, &key->open_link);
}

/* Release the MRs that an indirect key refers to. */
static void
unmap(struct sim_key *key)
{
	sim_key_set_open(key, false);
	for (unsigned i = 0; i < key->count; i++)
		key->pieces[i].mr->bound--;
	if (key->pieces != &key->piece)
		free(key->pieces);
	key->pieces = &key->piece;
	key->count = 0;
}

void
sim_key_free(struct sim_key *key)
{
	struct sim_hca_stats *stats = &key->dev->hca->stats;

	if (key->kind == SIM_KEY_MR) {
		stats->mrs--;
		stats->registered_bytes -= key->piece.length;
	} else if (key->kind == SIM_KEY_INDIRECT) {
		unmap(key);
		stats->keys--;
	} else {
		if (key->held != NULL)
			key->held->bound--;
		sim_window_retract(key);
		stats->windows--;
	}
	ul_list_remove(&key->link);
	ul_list_remove(&key->open_link);
	ul_list_remove(&key->qp_link);
	key->dev->key_count--;
	free(key);
}

static void
free_all(struct sim_dev *dev, enum sim_key_kind kind)
{
	for (size_t i = 0; i < UL_COUNT(dev->keys); i++) {
		UL_LIST_FOREACH(link, &dev->keys[i]) {
			struct sim_key *key = UL_CONTAINER(link, struct sim_key, link);

			if (key->kind == kind)
				sim_key_free(key);
		}
	}
}

void
sim_keys_abandon(struct sim_dev *dev)
{
	free_all(dev, SIM_KEY_INDIRECT);
	free_all(dev, SIM_KEY_MR);
}

static bool
is_mapped(const struct sim_world *world, char *addr, uint64_t length)
{
	size_t skew = (uintptr_t)addr % 4096;

	if (world->trust_addresses)
		return (uintptr_t)addr >= 4096;
	return msync(addr - skew, length + skew, MS_ASYNC) == 0;
}

int
sim_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **out)
{
	struct sim_dev *dev = SIM_DEV(base);
	struct sim_hca *hca = dev->hca;
	int rc = sim_dev_refusal(dev, &hca->fail_reg);
	struct sim_key *key;

	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, attr->length != 0 && attr->length <= base->caps.max_mr_size, "bad length");
	SIM_RULE(dev, attr->access == 0 || (attr->access & UL_ACCESS_LOCAL_WRITE),
		 "remote rights need LOCAL_WRITE");
	if (rc != 0)
		return rc;
	if (!is_mapped(dev->world, attr->addr, attr->length))
		return -EFAULT;
	if (hca->memlock != 0 && hca->stats.registered_bytes + attr->length > hca->memlock)
		return -ENOMEM;
	key = create_key(dev, SIM_KEY_MR);
	key->mr = (struct ul_mr){.lkey = key->index << 8 | LKEY_TAG, .rkey = key->rkey};
	key->access = attr->access;
	key->base = (uintptr_t)attr->addr;
	key->piece = (struct sim_piece){key, attr->addr, attr->length};
	key->count = 1;
	sim_key_set_open(key, attr->access & UL_ACCESS_REMOTE_WRITE);
	hca->stats.registrations++;
	hca->stats.mrs++;
	hca->stats.registered_bytes += attr->length;
	SIM_TRACE(dev->world, "register %p + %zu, access %u: rkey %#x", attr->addr,
		  (size_t)attr->length, attr->access, key->rkey);
	*out = &key->mr;
	return 0;
}

void
sim_mr_dereg(struct ul_dev *base, struct ul_mr *mr)
{
	struct sim_dev *dev = SIM_DEV(base);
	struct sim_key *key = UL_CONTAINER(mr, struct sim_key, mr);

	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, key->dev == dev && key->kind == SIM_KEY_MR, "not an MR of this device");
	SIM_RULE(dev, key->bound == 0, "a window or key is bound to it");
	SIM_RULE(dev, key->reading == 0, "an uncompleted request reads from it");
	SIM_TRACE(dev->world, "deregister rkey %#x", key->rkey);
	sim_key_free(key);
}

/* The memory that a scatter entry names. */
struct sim_piece
sim_key_source(struct sim_dev *dev, const struct ul_sge *sge)
{
	struct sim_key *mr = find_key(dev, sge->lkey);

	SIM_RULE(dev, sge->length != 0, "an empty scatter entry");
	SIM_RULE(dev, mr != NULL && mr->kind == SIM_KEY_MR && mr->mr.lkey == sge->lkey,
		 "not an lkey of this device");
	SIM_RULE(dev, is_within(sge->addr, sge->length, mr->base, mr->piece.length),
		 "a scatter entry leaves its MR");
	return (struct sim_piece){mr, mr->piece.addr + (sge->addr - mr->base), sge->length};
}

int
sim_window_create(struct ul_qp *base, struct ul_key **out)
{
	struct sim_qp *qp = SIM_QP(base);
	struct sim_dev *dev = qp->dev;
	int rc = sim_dev_refusal(dev, &dev->hca->fail_key);
	struct sim_key *window;

	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, dev->caps.dev.windows, "the device has no windows");
	SIM_RULE(dev, qp->cq != NULL, "before qp_setup");
	if (rc != 0)
		return rc;
	window = create_key(dev, SIM_KEY_WINDOW);
	window->qp = qp;
	ul_list_append(&qp->windows, &window->qp_link);
	dev->hca->stats.windows++;
	*out = &window->key;
	return 0;
}

static void
bump_tag(struct sim_key *key, uint64_t addr)
{
	key->key.rkey = key->index << 8 | ((key->key.rkey + 1) & 0xff);
	key->key.addr = key->dev->caps.zero_based ? 0 : addr;
}

/* The part of a bind that happens as it is posted. */
struct sim_piece
sim_window_prepare(struct sim_qp *qp, struct sim_key *window, struct ul_mr *mr, void *addr,
		   uint32_t length)
{
	struct sim_dev *dev = qp->dev;
	struct sim_piece piece =
		sim_key_source(dev, &(struct ul_sge){(uintptr_t)addr, length, mr->lkey});

	SIM_RULE(dev, window->qp == qp, "not a window of this queue pair");
	SIM_RULE(dev, window->held == NULL, "the window is still bound");
	SIM_RULE(dev, piece.mr->access & UL_ACCESS_BIND, "the MR lacks UL_ACCESS_BIND");
	window->held = piece.mr;
	piece.mr->bound++;
	bump_tag(window, (uintptr_t)addr);
	dev->hca->stats.binds++;
	return piece;
}

void
sim_window_open(struct sim_key *window, struct sim_piece piece, uint32_t rkey, uint64_t base)
{
	window->piece = piece;
	window->count = 1;
	window->rkey = rkey;
	window->base = base;
	sim_key_set_open(window, true);
}

void
sim_window_extend(struct sim_key *window, const struct ul_sge *sge, unsigned count)
{
	window->pieces = sim_zalloc(count * sizeof(*window->pieces));
	window->pieces[0] = window->piece;
	window->count = count;
	for (unsigned i = 1; i < count; i++) {
		window->pieces[i] = sim_key_source(window->dev, &sge[i]);
		SIM_RULE(window->dev, window->pieces[i].mr->access & UL_ACCESS_BIND,
			 "an MR lacks UL_ACCESS_BIND");
		window->pieces[i].mr->bound++;
	}
}

void
sim_window_retract(struct sim_key *window)
{
	if (window->pieces == &window->piece)
		return;
	while (window->count > 1)
		window->pieces[--window->count].mr->bound--;
	free(window->pieces);
	window->pieces = &window->piece;
}

int
sim_key_create(struct ul_dev *base, struct ul_key **out)
{
	struct sim_dev *dev = SIM_DEV(base);
	int rc = sim_dev_refusal(dev, &dev->hca->fail_key);

	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, base->caps.max_indirect != 0, "the device has no indirect keys");
	if (rc != 0)
		return rc;
	*out = &create_key(dev, SIM_KEY_INDIRECT)->key;
	dev->hca->stats.keys++;
	return 0;
}

static struct sim_key *
indirect_key(struct sim_dev *dev, struct ul_key *handle)
{
	struct sim_key *key = UL_CONTAINER(handle, struct sim_key, key);

	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, key->dev == dev && key->kind == SIM_KEY_INDIRECT,
		 "not an indirect key of this device");
	return key;
}

void
sim_key_destroy(struct ul_dev *base, struct ul_key *handle)
{
	sim_key_free(indirect_key(SIM_DEV(base), handle));
}

int
sim_key_map(struct ul_dev *base, struct ul_key *handle, const struct ul_sge *sge, unsigned count)
{
	struct sim_dev *dev = SIM_DEV(base);
	struct sim_key *key = indirect_key(dev, handle);
	int rc = sim_dev_refusal(dev, &dev->hca->fail_key);

	SIM_RULE(dev, key->count == 0, "the key is still mapped");
	SIM_RULE(dev, count != 0 && count <= base->caps.max_indirect, "bad number of pieces");
	if (rc != 0)
		return rc;
	key->pieces = sim_zalloc(count * sizeof(*key->pieces));
	key->count = count;
	for (unsigned i = 0; i < count; i++) {
		key->pieces[i] = sim_key_source(dev, &sge[i]);
		SIM_RULE(dev, key->pieces[i].mr->access & UL_ACCESS_BIND,
			 "an MR lacks UL_ACCESS_BIND");
		key->pieces[i].mr->bound++;
	}
	bump_tag(key, sge[0].addr);
	key->rkey = key->key.rkey;
	key->base = key->key.addr;
	sim_key_set_open(key, true);
	dev->hca->stats.key_maps++;
	SIM_TRACE(dev->world, "map %u pieces: rkey %#x", count, key->rkey);
	return 0;
}

void
sim_key_unmap(struct ul_dev *base, struct ul_key *handle)
{
	struct sim_key *key = indirect_key(SIM_DEV(base), handle);

	SIM_RULE(key->dev, key->count != 0, "the key is not mapped");
	SIM_TRACE(key->dev->world, "unmap rkey %#x", key->rkey);
	unmap(key);
}

/* Whether a WRITE that arrives on @qp may land. */
bool
sim_key_admits(struct sim_qp *qp, uint32_t rkey, uint64_t addr, uint32_t length)
{
	const struct sim_key *key = find_key(qp->dev, rkey);
	uint64_t room = 0;

	if (key == NULL || key->rkey != rkey || ul_list_empty(&key->open_link))
		return false;
	if (key->kind == SIM_KEY_WINDOW) {
		const struct sim_key *mr = key->piece.mr;

		if (key->qp != qp)
			return false;
		if (!qp->dev->caps.dev.window_bounds)
			return is_within(addr - key->base + (uintptr_t)key->piece.addr, length,
					 mr->base, mr->piece.length);
	}
	for (unsigned i = 0; i < key->count; i++)
		room += key->pieces[i].length;
	return is_within(addr, length, key->base, room);
}

/* Land part of an admitted WRITE. */
void
sim_key_store(struct sim_qp *qp, uint32_t rkey, uint64_t addr, const char *from, uint32_t length)
{
	const struct sim_key *key = find_key(qp->dev, rkey);
	uint64_t offset = addr - key->base;

	if (key->pieces == &key->piece) {
		memmove(key->piece.addr + (int64_t)offset, from, length);
		return;
	}
	for (const struct sim_piece *piece = key->pieces; length != 0; piece++) {
		uint32_t part;

		if (offset >= piece->length) {
			offset -= piece->length;
			continue;
		}
		part = (uint32_t)UL_MIN(length, piece->length - offset);
		memmove(piece->addr + offset, from, part);
		from += part;
		length -= part;
		offset = 0;
	}
}

static bool
overlaps(const struct sim_piece *pieces, unsigned count, uintptr_t addr, size_t length)
{
	for (unsigned i = 0; i < count; i++)
		if ((uintptr_t)pieces[i].addr < addr + length &&
		    addr < (uintptr_t)pieces[i].addr + pieces[i].length)
			return true;
	return false;
}

static unsigned
reach_of_device(const struct sim_dev *dev, uintptr_t addr, size_t length, bool told)
{
	static const unsigned by_kind[] = {SIM_REACH_MR, SIM_REACH_WINDOW, SIM_REACH_INDIRECT};
	unsigned reach = 0;

	UL_LIST_FOREACH(link, &dev->open) {
		const struct sim_key *key = UL_CONTAINER(link, struct sim_key, open_link);

		if (told && key->kind != SIM_KEY_WINDOW && key->told_rkey != key->rkey)
			continue;
		if (overlaps(key->pieces, key->count, addr, length))
			reach |= by_kind[key->kind];
	}
	UL_LIST_FOREACH(link, &dev->qps) {
		const struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, link);

		for (uint32_t i = qp->qp.completed; i != qp->qp.posted; i++) {
			const struct sim_wr *wr = &qp->wrs[i & qp->mask];

			if (overlaps(wr->source, wr->count, addr, length))
				reach |= SIM_REACH_REQUEST;
			if (wr->type == SIM_WR_BIND && ul_reached(i, qp->done) &&
			    overlaps(&wr->binding, 1, addr, length))
				reach |= SIM_REACH_WINDOW;
		}
	}
	return reach;
}

static unsigned
reach_of(const struct sim_hca *hca, const void *addr, size_t length, bool told)
{
	unsigned reach = 0;

	UL_LIST_FOREACH(link, &hca->devs)
		reach |= reach_of_device(UL_CONTAINER(link, struct sim_dev, link), (uintptr_t)addr,
					 length, told);
	return length != 0 ? reach : 0;
}

unsigned
sim_reach(const struct sim_hca *hca, const void *addr, size_t length)
{
	return reach_of(hca, addr, length, false);
}

unsigned
sim_reach_told(const struct sim_hca *hca, const void *addr, size_t length)
{
	return reach_of(hca, addr, length, true);
}

bool
sim_key_told(struct ul_qp *qp, uint32_t rkey)
{
	struct sim_key *key = find_key(SIM_QP(qp)->dev, rkey);

	if (key != NULL)
		key->told_rkey = rkey;
	return key != NULL;
}
