/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Indirect keys and T10 signature offload. A list too long for one UMR is divided among leaves:
 * mkeys without remote access, under one parent. With T10 a signature mkey goes on top. Leaves and
 * signature mkeys come from per-device free lists. Thread: control, except as driver.h says.
 */
#include <stdlib.h>
#include <ulnet/buf.h>

#include "mlx5/device.h"

#define SINK_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define MAX_LEAVES (UL_MLX5_MAX_PIECES / UL_MLX5_MIN_FANOUT)
/* In the syndrome of a mismatch. */
#define BAD_REF_TAG (1U << 11)
#define BAD_APP_TAG (1U << 12)
#define BAD_GUARD (1U << 13)

struct key {
	struct ul_key base;
	struct ul_mlx5_mkey own;
	struct ul_mlx5_mkey *in_use; /* while mapped: its mkeys, from the top down */
	uint32_t unit;               /* bytes of a block and its tuple */
	uint32_t qps_destroyed;      /* dev->qps_destroyed when the key was mapped */
	uint64_t mismatch;           /* found when the key was unmapped, or 0 */
	struct ul_mlx5_tuples tuples;
};

/* So that a list of struct ul_sge can be passed to libmlx5 without conversion. */
static_assert(sizeof(struct ul_sge) == sizeof(struct ibv_sge) &&
		      offsetof(struct ul_sge, length) == offsetof(struct ibv_sge, length) &&
		      offsetof(struct ul_sge, lkey) == offsetof(struct ibv_sge, lkey),
	      "the same layout");

static struct key *
key_of(const struct ul_key *base)
{
	return UL_CONTAINER(base, struct key, base);
}

static int
create_mkey(struct ul_mlx5_dev *dev, struct ul_mlx5_mkey *mkey)
{
	struct mlx5dv_mkey_init_attr attr = {
		.pd = dev->rdma.pd,
		.create_flags = MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT |
				MLX5DV_MKEY_INIT_ATTR_FLAGS_UPDATE_TAG |
				(mkey->signature ? MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE : 0),
		.max_entries = (uint16_t)dev->umr.fanout,
	};

	mkey->dv = mlx5dv_create_mkey(&attr);
	if (mkey->dv == NULL)
		return ul_rdma_errno();
	atomic_store(&mkey->mismatch, 0);
	return 0;
}

/* On return the firmware has revoked the key, whatever state it was in. */
static void
destroy_mkey(const struct ul_mlx5_dev *dev, struct ul_mlx5_mkey *mkey)
{
	int rc;

	atomic_store(&mkey->key, 0);
	rc = mkey->dv != NULL ? mlx5dv_destroy_mkey(mkey->dv) : 0;
	/* EIO: the kernel took the device away, and the key with it. */
	if (rc != 0 && rc != EIO)
		ul_log(ULNET_LOG_ERROR, "%s cannot remove an indirect key: %s", dev->rdma.base.name,
		       strerror(rc));
	mkey->dv = NULL;
}

static int
try_mkey(struct ul_mlx5_dev *dev, bool signature)
{
	struct ul_mlx5_mkey mkey = {.signature = signature};
	int rc = create_mkey(dev, &mkey);

	destroy_mkey(dev, &mkey);
	return rc;
}

static bool
can_protect(struct ul_mlx5_dev *dev)
{
	const uint64_t sizes = MLX5DV_BLOCK_SIZE_CAP_512 | MLX5DV_BLOCK_SIZE_CAP_4096;
	struct mlx5dv_context found = {.comp_mask = MLX5DV_CONTEXT_MASK_SIGNATURE_OFFLOAD};

	return mlx5dv_query_device(dev->rdma.context, &found) == 0 &&
	       (found.sig_caps.block_prot & MLX5DV_SIG_PROT_CAP_T10DIF) != 0 &&
	       (found.sig_caps.t10dif_bg & MLX5DV_SIG_T10DIF_BG_CAP_CRC) != 0 &&
	       (found.sig_caps.block_size & sizes) == sizes && try_mkey(dev, true) == 0;
}

void
ul_mlx5_keys_open(struct ul_mlx5_dev *dev)
{
	struct ul_dev *base = &dev->rdma.base;
	int rc = ul_mlx5_umr_open(dev);

	if (rc == 0)
		rc = try_mkey(dev, false);
	if (rc != 0) {
		ul_mlx5_umr_close(dev);
		ul_log(ULNET_LOG_INFO,
		       "%s has no indirect keys (%s), which need DEVX and a kernel that lets their "
		       "tags change: lists are bounced, and T10 is done in software",
		       base->name, strerror(-rc));
		return;
	}
	base->caps.max_indirect = UL_MIN(dev->umr.fanout * dev->umr.fanout, UL_MLX5_MAX_PIECES);
	if (can_protect(dev))
		dev->sig_mkeys = calloc(UL_MLX5_MAX_SIG_MKEYS, sizeof(*dev->sig_mkeys));
	base->caps.integrity = dev->sig_mkeys != NULL;
	if (!base->caps.integrity)
		ul_log(ULNET_LOG_INFO, "%s has no signature offload: T10 is done in software",
		       base->name);
}

void
ul_mlx5_keys_close(struct ul_mlx5_dev *dev)
{
	ul_mlx5_umr_close(dev);
	while (dev->free_leaves != NULL) {
		struct ul_mlx5_mkey *leaf = dev->free_leaves;

		dev->free_leaves = leaf->next;
		destroy_mkey(dev, leaf);
		free(leaf);
	}
	for (uint32_t i = 0; i < atomic_load(&dev->sig_mkeys_used); i++)
		destroy_mkey(dev, &dev->sig_mkeys[i]);
	free(dev->sig_mkeys);
}

int
ul_mlx5_key_create(struct ul_dev *base, struct ul_key **out)
{
	struct key *key;
	int rc;

	if (base->caps.max_indirect == 0)
		return -ENOTSUP;
	key = calloc(1, sizeof(*key));
	if (key == NULL)
		return -ENOMEM;
	rc = create_mkey(UL_MLX5_DEV(base), &key->own);
	if (rc != 0) {
		free(key);
		return rc;
	}
	*out = &key->base;
	return 0;
}

void
ul_mlx5_key_destroy(struct ul_dev *base, struct ul_key *key)
{
	assert(key_of(key)->in_use == NULL);
	destroy_mkey(UL_MLX5_DEV(base), &key_of(key)->own);
	ul_mlx5_tuples_free(&key_of(key)->tuples);
	free(key_of(key));
}

static struct ul_mlx5_mkey *
get_leaf(struct ul_mlx5_dev *dev)
{
	struct ul_mlx5_mkey *leaf = dev->free_leaves;

	if (leaf == NULL)
		return calloc(1, sizeof(*leaf));
	dev->free_leaves = leaf->next;
	return leaf;
}

/*
 * After a mismatch the card reports no further mismatch until a counter in the mkey is changed.
 * Only libmlx5 can change the counter, and libmlx5 has not seen the CQE, so such an mkey is
 * destroyed and made anew.
 */
static struct ul_mlx5_mkey *
get_sig_mkey(struct ul_mlx5_dev *dev)
{
	struct ul_mlx5_mkey *sig_mkey = dev->free_sig_mkeys;
	uint32_t used = atomic_load(&dev->sig_mkeys_used);

	if (sig_mkey != NULL) {
		dev->free_sig_mkeys = sig_mkey->next;
		if (atomic_load(&sig_mkey->mismatch) != 0)
			destroy_mkey(dev, sig_mkey);
		return sig_mkey;
	}
	if (used == UL_MLX5_MAX_SIG_MKEYS)
		return NULL;
	dev->sig_mkeys[used].signature = true;
	atomic_store(&dev->sig_mkeys_used, used + 1);
	return &dev->sig_mkeys[used];
}

/* Put @mkey, which may be NULL, on top of the mapping, with a new tag. */
static bool
use(struct ul_mlx5_dev *dev, struct key *key, struct ul_mlx5_mkey *mkey)
{
	if (mkey == NULL)
		return false;
	mkey->next = key->in_use;
	key->in_use = mkey;
	if (mkey->dv == NULL && create_mkey(dev, mkey) != 0)
		return false;
	mkey->dv->lkey = mkey->dv->rkey = (mkey->dv->lkey & ~0xffU) | ++mkey->tag;
	atomic_store(&mkey->key, mkey->dv->lkey);
	return true;
}

/* End the mapping and free its mkeys. If their state is @in_doubt, destroy them too. */
static void
put_mkeys(struct ul_mlx5_dev *dev, struct key *key, bool in_doubt)
{
	while (key->in_use != NULL) {
		struct ul_mlx5_mkey *mkey = key->in_use;
		struct ul_mlx5_mkey **list =
			mkey->signature ? &dev->free_sig_mkeys : &dev->free_leaves;

		key->in_use = mkey->next;
		if (in_doubt)
			destroy_mkey(dev, mkey);
		if (mkey != &key->own) {
			mkey->next = *list;
			*list = mkey;
		}
	}
}

/* Begin the UMR for @mkey. The caller adds the layout and any signature attributes. */
static void
configure(struct ul_mlx5_umr *umr, const struct ul_mlx5_mkey *mkey, unsigned access, bool last)
{
	umr->verbs->wr_flags = IBV_SEND_INLINE | (last ? IBV_SEND_SIGNALED : 0);
	mlx5dv_wr_mkey_configure(umr->direct, mkey->dv, mkey->signature ? 3 : 2,
				 &(struct mlx5dv_mkey_conf_attr){0});
	mlx5dv_wr_set_mkey_access_flags(umr->direct, access);
}

static void
set_list(struct ul_mlx5_umr *umr, const struct ul_sge *sge, unsigned count)
{
	mlx5dv_wr_set_mkey_layout_list(umr->direct, (uint16_t)count, (const void *)sge);
}

/* Spread the list over the leaves from @leaf on, and list those leaves in @above. */
static void
fill_leaves(struct ul_mlx5_umr *umr, const struct ul_mlx5_mkey *leaf, unsigned access,
	    const struct ul_sge *sge, unsigned count, struct ul_sge *above)
{
	for (unsigned done = 0; done < count; done += umr->fanout, leaf = leaf->next, above++) {
		unsigned share = UL_MIN(count - done, umr->fanout);

		configure(umr, leaf, access & IBV_ACCESS_LOCAL_WRITE, false);
		set_list(umr, sge + done, share);
		*above = (struct ul_sge){.lkey = leaf->dv->lkey};
		for (unsigned i = 0; i < share; i++)
			above->length += sge[done + i].length;
	}
}

/* Interleave a sink: each block goes to the key's own list, and its tuple to key->tuples. */
static void
set_interleaved(struct ul_mlx5_umr *umr, const struct key *key,
		const struct ul_protection *protection)
{
	const struct mlx5dv_mr_interleaved parts[] = {
		{.bytes_count = protection->block_size, .lkey = key->own.dv->lkey},
		{.addr = (uintptr_t)key->tuples.at,
		 .bytes_count = ULNET_PI_TUPLE_SIZE,
		 .lkey = key->tuples.mr->lkey},
	};

	mlx5dv_wr_set_mkey_layout_interleaved(umr->direct, protection->blocks, UL_COUNT(parts),
					      parts);
}

static void
set_signature(struct ul_mlx5_umr *umr, const struct ul_protection *protection)
{
	uint32_t checked = protection->sink ? ~protection->unchecked : 0;
	const struct mlx5dv_sig_t10dif tuple = {
		.bg_type = MLX5DV_SIG_T10DIF_CRC,
		.app_tag = protection->app_tag,
		.ref_tag = protection->ref_tag,
		.flags = MLX5DV_SIG_T10DIF_FLAG_REF_REMAP,
	};
	const struct mlx5dv_sig_block_domain domain = {
		.sig_type = MLX5DV_SIG_TYPE_T10DIF,
		.sig.dif = &tuple,
		.block_size = protection->block_size == 512 ? MLX5DV_BLOCK_SIZE_512
							    : MLX5DV_BLOCK_SIZE_4096,
	};
	const struct mlx5dv_sig_block_attr attr = {
		.mem = protection->sink ? &domain : NULL,
		.wire = &domain,
		.check_mask =
			(uint8_t)((checked & ULNET_PI_GUARD ? MLX5DV_SIG_MASK_T10DIF_GUARD : 0) |
				  (checked & ULNET_PI_APP_TAG ? MLX5DV_SIG_MASK_T10DIF_APPTAG : 0) |
				  (checked & ULNET_PI_REF_TAG ? MLX5DV_SIG_MASK_T10DIF_REFTAG : 0)),
	};

	mlx5dv_wr_set_mkey_sig_block(umr->direct, &attr);
}

/* Write the UMRs for the mkeys in use, from the bottom up. */
static void
describe(struct ul_mlx5_umr *umr, const struct key *key, const struct ul_sge *sge, unsigned count,
	 const struct ul_protection *protection)
{
	unsigned access = protection == NULL || protection->sink ? SINK_ACCESS : 0;
	bool interleaved = protection != NULL && protection->sink;
	const struct ul_mlx5_mkey *top = key->in_use;
	struct ul_sge leaves[MAX_LEAVES];

	if (count > umr->fanout) {
		fill_leaves(umr, top->next, access, sge, count, leaves);
		sge = leaves;
		count = UL_DIV_UP(count, umr->fanout);
	}
	if (interleaved) {
		configure(umr, &key->own, IBV_ACCESS_LOCAL_WRITE, false);
		set_list(umr, sge, count);
	}
	configure(umr, top, access, true);
	if (interleaved)
		set_interleaved(umr, key, protection);
	else
		set_list(umr, sge, count);
	if (protection != NULL)
		set_signature(umr, protection);
}

/* Take the mkeys for a mapping, from the bottom up. Mkeys nest two deep at most. */
static bool
gather(struct ul_mlx5_dev *dev, struct key *key, unsigned count,
       const struct ul_protection *protection)
{
	bool interleaved = protection != NULL && protection->sink;
	unsigned leaves = count > dev->umr.fanout ? UL_DIV_UP(count, dev->umr.fanout) : 0;

	if (count > dev->rdma.base.caps.max_indirect || (interleaved && leaves != 0))
		return false;
	if (interleaved && !ul_mlx5_tuples_mark(dev, &key->tuples, protection))
		return false;
	for (unsigned i = 0; i < leaves; i++)
		if (!use(dev, key, get_leaf(dev)))
			return false;
	if ((protection == NULL || interleaved) && !use(dev, key, &key->own))
		return false;
	return protection == NULL || use(dev, key, get_sig_mkey(dev));
}

static int
map(struct ul_mlx5_dev *dev, struct key *key, const struct ul_sge *sge, unsigned count,
    const struct ul_protection *protection)
{
	assert(key->in_use == NULL && count != 0);
	if (!gather(dev, key, count, protection) || !ul_mlx5_umr_begin(dev)) {
		put_mkeys(dev, key, false);
		return -ENOTSUP;
	}
	describe(&dev->umr, key, sge, count, protection);
	if (!ul_mlx5_umr_run(dev)) {
		put_mkeys(dev, key, true);
		return -ENOTSUP;
	}
	key->base = (struct ul_key){.rkey = key->in_use->dv->rkey};
	key->qps_destroyed = dev->qps_destroyed;
	return 0;
}

int
ul_mlx5_key_map(struct ul_dev *base, struct ul_key *key, const struct ul_sge *sge, unsigned count)
{
	return map(UL_MLX5_DEV(base), key_of(key), sge, count, NULL);
}

int
ul_mlx5_key_protect(struct ul_dev *base, struct ul_key *key, const struct ul_sge *sge,
		    unsigned count, const struct ul_protection *protection)
{
	assert(base->caps.integrity);
	key_of(key)->unit = protection->block_size + ULNET_PI_TUPLE_SIZE;
	return map(UL_MLX5_DEV(base), key_of(key), sge, count, protection);
}

static bool
invalidate(struct ul_mlx5_dev *dev, const struct key *key)
{
	if (!ul_mlx5_umr_begin(dev))
		return false;
	for (const struct ul_mlx5_mkey *mkey = key->in_use; mkey != NULL; mkey = mkey->next) {
		dev->umr.verbs->wr_flags = mkey->next == NULL ? IBV_SEND_SIGNALED : 0;
		ibv_wr_local_inv(dev->umr.verbs, mkey->dv->lkey);
	}
	return ul_mlx5_umr_run(dev);
}

/*
 * The mismatch that a core recorded, or that libmlx5 recorded if the card reported to the UMR QP.
 */
static uint64_t
mismatch_of(struct ul_mlx5_mkey *sig_mkey)
{
	struct mlx5dv_mkey_err error = {.err_type = MLX5DV_MKEY_NO_ERR};

	if (mlx5dv_mkey_check(sig_mkey->dv, &error) != 0)
		return ul_mlx5_mismatch(BAD_GUARD, 0);
	switch (error.err_type) {
	case MLX5DV_MKEY_NO_ERR:
		return atomic_load(&sig_mkey->mismatch);
	case MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG:
		return ul_mlx5_mismatch(BAD_APP_TAG, error.err.sig.offset);
	case MLX5DV_MKEY_SIG_BLOCK_BAD_REFTAG:
		return ul_mlx5_mismatch(BAD_REF_TAG, error.err.sig.offset);
	default:
		return ul_mlx5_mismatch(BAD_GUARD, error.err.sig.offset);
	}
}

void
ul_mlx5_key_unmap(struct ul_dev *base, struct ul_key *mapped)
{
	struct ul_mlx5_dev *dev = UL_MLX5_DEV(base);
	struct key *key = key_of(mapped);
	struct ul_mlx5_mkey *top = key->in_use;
	bool invalid = invalidate(dev, key);

	key->mismatch = top->signature ? mismatch_of(top) : 0;
	/* A mismatch CQE may have been lost with a destroyed QP, so replace the mkey then too. */
	if (top->signature && (key->mismatch != 0 || key->qps_destroyed != dev->qps_destroyed))
		destroy_mkey(dev, top);
	put_mkeys(dev, key, !invalid);
}

uint32_t
ul_mlx5_key_check(const struct ul_key *key, uint32_t blocks, uint32_t *block)
{
	uint64_t mismatch = key_of(key)->mismatch;
	uint32_t reported = mismatch != 0 ? (uint32_t)mismatch / key_of(key)->unit : UINT32_MAX;
	uint16_t syndrome = (uint16_t)(mismatch >> 32);

	*block = ul_mlx5_tuples_arrived(&key_of(key)->tuples, blocks);
	if (*block < UL_MIN(blocks, reported))
		return ULNET_PI_GUARD;
	if (mismatch == 0)
		return 0;
	*block = reported;
	if ((syndrome & BAD_GUARD) != 0 || (syndrome & (BAD_APP_TAG | BAD_REF_TAG)) == 0)
		return ULNET_PI_GUARD;
	return syndrome & BAD_APP_TAG ? ULNET_PI_APP_TAG : ULNET_PI_REF_TAG;
}

const void *
ul_mlx5_key_tuples(const struct ul_key *key)
{
	return key_of(key)->tuples.at;
}
