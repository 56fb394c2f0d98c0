/* SPDX-License-Identifier: BSD-3-Clause */
/* The mock device: it enforces keys, bounds and rights, and which executor may make which call. */
#include <stdlib.h>

#include "mock.h"

#define KEY_BASE 0x7000 /* the address at which a peer sees a window or indirect key */

enum kind {
	MR,
	WINDOW,
	INDIRECT
};

struct mock_key {
	struct ul_mr mr;
	struct ul_key key;
	enum kind kind;
	uint32_t number;
	uint8_t tag;
	struct ul_mr_attr attr;
	unsigned users; /* of an MR: the keys that are bound to it */
	const struct ul_qp *qp;
	struct ul_sge *pieces; /* while it is bound or mapped */
	unsigned count;
};

static struct mock_dev *
dev_of(struct ul_dev *dev)
{
	return UL_CONTAINER(dev, struct mock_dev, dev);
}

/* The test itself stands in for whichever thread a blocking call would use. */
static bool
on_lane(bool slow_too)
{
	return mock.running == NULL || mock.running == &mock.engine->runtime.control ||
	       (slow_too && mock.running == &mock.engine->runtime.slow);
}

static struct mock_key *
add_key(struct mock_dev *dev, enum kind kind)
{
	struct mock_key *key = calloc(1, sizeof(*key));

	if (dev->key_count % 1024 == 0)
		dev->keys = reallocarray(dev->keys, dev->key_count + 1024, sizeof(void *));
	if (key == NULL || dev->keys == NULL)
		abort();
	key->kind = kind;
	key->number = dev->key_count++;
	dev->keys[key->number] = key;
	return key;
}

static void
remove_key(struct mock_dev *dev, struct mock_key *key)
{
	dev->keys[key->number] = NULL;
	free(key);
}

static struct mock_key *
find(const struct mock_dev *dev, uint32_t rkey)
{
	struct mock_key *key = rkey >> 8 < dev->key_count ? dev->keys[rkey >> 8] : NULL;

	return key != NULL && key->tag == (uint8_t)rkey ? key : NULL;
}

static bool
within(uint64_t start, uint64_t size, uint64_t addr, uint64_t length)
{
	return addr >= start && addr + length <= start + size;
}

static struct mock_key *
mr_for(const struct mock_dev *dev, const struct ul_sge *sge)
{
	struct mock_key *mr = find(dev, sge->lkey);

	CHECK(mr != NULL && mr->kind == MR && sge->length != 0);
	CHECK(within((uintptr_t)mr->attr.addr, mr->attr.length, sge->addr, sge->length));
	return mr;
}

static bool
touches(const struct ul_mr_attr *attr, struct range range)
{
	uintptr_t addr = (uintptr_t)attr->addr, start = (uintptr_t)range.start;

	return addr < start + range.length && start < addr + attr->length;
}

static int
mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **made)
{
	struct mock_dev *dev = dev_of(base);
	struct mock_key *mr;

	CHECK(mock.running == NULL || mock.running == &mock.engine->runtime.slow);
	CHECK(attr->length != 0 && attr->length <= base->caps.max_mr_size);
	if (dev->reg_error != 0)
		return dev->reg_error;
	if (touches(attr, dev->unmapped) || (attr->access != 0 && touches(attr, dev->read_only)))
		return -EFAULT;
	if (mock_fails() || (dev->memlock != 0 && dev->registered + attr->length > dev->memlock))
		return -ENOMEM;
	mr = add_key(dev, MR);
	mr->attr = *attr;
	mr->tag = 1;
	mr->mr.lkey = mr->mr.rkey = mr->number << 8 | mr->tag;
	dev->mrs++;
	dev->registrations++;
	dev->registered += attr->length;
	*made = &mr->mr;
	return 0;
}

static void
mr_dereg(struct ul_dev *base, struct ul_mr *handle)
{
	struct mock_key *mr = UL_CONTAINER(handle, struct mock_key, mr);

	CHECK(on_lane(true));
	CHECK_EQ(mr->users, 0);
	dev_of(base)->mrs--;
	dev_of(base)->registered -= mr->attr.length;
	remove_key(dev_of(base), mr);
}

static void
open_key(struct mock_dev *dev, struct mock_key *key, const struct ul_sge *sge, unsigned count)
{
	CHECK(key->pieces == NULL && count != 0);
	key->pieces = malloc(count * sizeof(*sge));
	CHECK(key->pieces != NULL);
	key->count = count;
	for (unsigned i = 0; i < count; i++) {
		struct mock_key *mr = mr_for(dev, &sge[i]);

		CHECK(mr->attr.access & UL_ACCESS_BIND);
		mr->users++;
		key->pieces[i] = sge[i];
	}
	key->key = (struct ul_key){.rkey = key->number << 8 | ++key->tag, .addr = KEY_BASE};
}

static void
close_key(struct mock_dev *dev, struct mock_key *key)
{
	CHECK(key->pieces != NULL);
	for (unsigned i = 0; i < key->count; i++)
		mr_for(dev, &key->pieces[i])->users--;
	free(key->pieces);
	key->pieces = NULL;
}

static struct mock_key *
make_key(struct mock_dev *dev, enum kind kind)
{
	if (dev->keys_left == 0 || mock_fails())
		return NULL;
	dev->keys_left--;
	return add_key(dev, kind);
}

static int
key_create(struct ul_dev *base, struct ul_key **made)
{
	struct mock_key *key = make_key(dev_of(base), INDIRECT);

	CHECK(on_lane(true) && base->caps.max_indirect != 0);
	if (key == NULL)
		return -ENOMEM;
	dev_of(base)->indirects++;
	*made = &key->key;
	return 0;
}

static void
key_destroy(struct ul_dev *base, struct ul_key *handle)
{
	struct mock_key *key = UL_CONTAINER(handle, struct mock_key, key);

	CHECK(on_lane(true) && key->pieces == NULL);
	dev_of(base)->indirects--;
	remove_key(dev_of(base), key);
}

static int
key_map(struct ul_dev *base, struct ul_key *handle, const struct ul_sge *sge, unsigned count)
{
	CHECK(on_lane(false) && count <= base->caps.max_indirect);
	if (dev_of(base)->map_error != 0)
		return dev_of(base)->map_error;
	if (mock_fails())
		return -ENOMEM;
	open_key(dev_of(base), UL_CONTAINER(handle, struct mock_key, key), sge, count);
	return 0;
}

static void
key_unmap(struct ul_dev *base, struct ul_key *handle)
{
	CHECK(on_lane(false));
	close_key(dev_of(base), UL_CONTAINER(handle, struct mock_key, key));
}

static int
window_create(struct ul_qp *qp, struct ul_key **made)
{
	struct mock_dev *dev = UL_CONTAINER(qp, struct mock_link, qp)->dev;
	struct mock_key *window = make_key(dev, WINDOW);

	CHECK(on_lane(false) && dev->dev.caps.windows && qp->slot != NULL);
	if (window == NULL)
		return -ENOMEM;
	window->qp = qp;
	dev->windows++;
	*made = &window->key;
	return 0;
}

static void
bind_window(struct ul_qp *qp, struct ul_key *handle, struct ul_mr *mr, void *addr, uint32_t length)
{
	struct mock_dev *dev = UL_CONTAINER(qp, struct mock_link, qp)->dev;
	struct mock_key *window = UL_CONTAINER(handle, struct mock_key, key);

	CHECK(window->qp == qp);
	open_key(dev, window, &(struct ul_sge){(uintptr_t)addr, length, mr->lkey}, 1);
	dev->binds++;
}

static bool
invalidate(struct ul_qp *qp, struct ul_key *handle)
{
	struct mock_dev *dev = UL_CONTAINER(qp, struct mock_link, qp)->dev;

	close_key(dev, UL_CONTAINER(handle, struct mock_key, key));
	dev->invalidations++;
	return !dev->posted_invalidate;
}

void
mock_dev_drop_windows(struct mock_link *link)
{
	struct mock_dev *dev = link->dev;

	link->qp.slot = NULL;
	for (uint32_t i = 0; i < dev->key_count; i++) {
		struct mock_key *key = dev->keys[i];

		if (key == NULL || key->qp != &link->qp)
			continue;
		if (key->pieces != NULL)
			close_key(dev, key);
		dev->windows--;
		remove_key(dev, key);
	}
}

int
mock_dev_write(struct mock_dev *dev, uint32_t rkey, uint64_t addr, const void *data,
	       uint32_t length)
{
	const struct mock_key *key = find(dev, rkey);
	uint64_t size = 0;

	if (key != NULL && key->kind == MR) {
		if (!(key->attr.access & UL_ACCESS_REMOTE_WRITE) ||
		    !within((uintptr_t)key->attr.addr, key->attr.length, addr, length))
			return -EACCES;
		memcpy((void *)addr, data, length);
		return 0;
	}
	for (unsigned i = 0; key != NULL && key->pieces != NULL && i < key->count; i++)
		size += key->pieces[i].length;
	if (size == 0 || addr != KEY_BASE || length > size)
		return -EACCES;
	for (const struct ul_sge *piece = key->pieces; length != 0; piece++) {
		uint32_t part = UL_MIN(length, piece->length);

		memcpy((void *)piece->addr, data, part);
		data = (const char *)data + part;
		length -= part;
	}
	return 0;
}

void
mock_dev_read(struct mock_dev *dev, const struct ul_sge *sge, void *data)
{
	mr_for(dev, sge);
	memcpy(data, (void *)sge->addr, sge->length);
}

void
mock_dev_init(struct mock_dev *dev)
{
	static const struct ul_driver ops = {
		.name = "mock",
		.window_create = window_create,
		.mr_reg = mr_reg,
		.mr_dereg = mr_dereg,
		.key_create = key_create,
		.key_destroy = key_destroy,
		.key_map = key_map,
		.key_unmap = key_unmap,
		.bind = bind_window,
		.invalidate = invalidate,
	};

	*dev = (struct mock_dev){
		.dev = {.ops = &ops, .name = "mock0"},
		.keys_left = UINT32_MAX,
	};
	dev->dev.caps = (struct ul_dev_caps){
		.max_mr_size = UINT64_MAX,
		.max_indirect = 300,
		.windows = true,
		.window_bounds = true,
	};
}

void
mock_dev_fini(struct mock_dev *dev)
{
	free(dev->keys);
	dev->keys = NULL;
	CHECK_EQ(dev->mrs, 0);
	CHECK_EQ(dev->windows, 0);
	CHECK_EQ(dev->indirects, 0);
}
