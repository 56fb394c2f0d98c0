/* SPDX-License-Identifier: BSD-3-Clause */
/* An mlx5 device, its indirect keys and the QP that changes them. Thread: the control thread. */
#ifndef UL_DRIVERS_MLX5_DEVICE_H
#define UL_DRIVERS_MLX5_DEVICE_H

#include <infiniband/mlx5dv.h>

#include "util/log.h"
#include "verbs/rdma.h"

#define UL_MLX5_MAX_PIECES 288U
#define UL_MLX5_MIN_FANOUT 16U
#define UL_MLX5_MAX_SIG_MKEYS 4096U

/* One of the card's indirect keys. */
struct ul_mlx5_mkey {
	struct mlx5dv_mkey *dv; /* NULL until needed, and after it was destroyed to reset it */
	struct ul_mlx5_mkey *next;
	uint8_t tag;
	bool signature;
	/* Signature mkeys only: a core finds the mkey by @key (0 if none), and sets @mismatch. */
	_Atomic uint32_t key;
	_Atomic uint64_t mismatch;
};

struct ul_mlx5_tuples {
	__be64 *at; /* NULL until it is needed */
	struct ibv_mr *mr;
	uint32_t ref_tag; /* of the first block */
	bool checks_ref_tag;
};

/* A QP connected to itself, for the UMR requests that configure mkeys. libmlx5 posts them. */
struct ul_mlx5_umr {
	struct ibv_cq *cq;
	struct ibv_qp *qp; /* NULL after a failure, until it is needed again */
	struct ibv_qp_ex *verbs;
	struct mlx5dv_qp_ex *direct;
	uint32_t fanout; /* the most entries that one WQE gives a key */
	bool connected;
	bool stalled; /* a request timed out, so no UMR is tried again */
};

struct ul_mlx5_dev {
	struct ul_rdma_dev rdma;
	struct ul_mlx5_umr umr;
	struct ul_mlx5_mkey *free_leaves, *free_sig_mkeys;
	struct ul_mlx5_mkey *sig_mkeys;
	_Atomic uint32_t sig_mkeys_used;
	uint32_t qps_destroyed;
	bool logged_no_bf;
};

#define UL_MLX5_DEV(dev) UL_CONTAINER(dev, struct ul_mlx5_dev, rdma.base)

/* Pack the card's report of a wrong tuple into one word, which is never 0. */
static inline uint64_t
ul_mlx5_mismatch(uint16_t syndrome, uint64_t offset)
{
	return UINT64_C(1) << 63 | (uint64_t)syndrome << 32 | (uint32_t)offset;
}

/* umr.c. Opening sets umr.fanout, and works while the port is down. */
int ul_mlx5_umr_open(struct ul_mlx5_dev *dev);
void ul_mlx5_umr_close(struct ul_mlx5_dev *dev);
/* Begin a batch of UMR requests; false if the QP is not usable now. */
bool ul_mlx5_umr_begin(struct ul_mlx5_dev *dev);
/*
 * Post the batch and wait for its one signalled request. Even on failure, no request is still
 * running.
 */
bool ul_mlx5_umr_run(struct ul_mlx5_dev *dev);

/* tuples.c. Fill the tuple buffer with markers before a mapping; false if memory is short. */
bool ul_mlx5_tuples_mark(struct ul_mlx5_dev *dev, struct ul_mlx5_tuples *tuples,
			 const struct ul_protection *protection);
/* The first of @blocks that was not written, or @blocks. Thread: any. */
uint32_t ul_mlx5_tuples_arrived(const struct ul_mlx5_tuples *tuples, uint32_t blocks);
void ul_mlx5_tuples_free(struct ul_mlx5_tuples *tuples);

/* keys.c. Opening fills in the capabilities for keys, and logs what is missing. */
void ul_mlx5_keys_open(struct ul_mlx5_dev *dev);
void ul_mlx5_keys_close(struct ul_mlx5_dev *dev);
int ul_mlx5_key_create(struct ul_dev *base, struct ul_key **out);
void ul_mlx5_key_destroy(struct ul_dev *base, struct ul_key *key);
int ul_mlx5_key_map(struct ul_dev *base, struct ul_key *key, const struct ul_sge *sge,
		    unsigned count);
int ul_mlx5_key_protect(struct ul_dev *base, struct ul_key *key, const struct ul_sge *sge,
			unsigned count, const struct ul_protection *protection);
void ul_mlx5_key_unmap(struct ul_dev *base, struct ul_key *mapped);
uint32_t ul_mlx5_key_check(const struct ul_key *key, uint32_t blocks, uint32_t *block);
const void *ul_mlx5_key_tuples(const struct ul_key *key);

#endif
