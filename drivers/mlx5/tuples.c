/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The buffer for a sink's T10 tuples. The card checks only the blocks that a peer writes, so each
 * tuple is preset to a marker, and a marker that survives shows a block that never arrived.
 */
#include <sys/mman.h>
#include <ulnet/buf.h>

#include "mlx5/device.h"

#define MAX_BLOCKS (ULNET_MAX_PAYLOAD / 512)
#define SIZE ((size_t)MAX_BLOCKS * ULNET_PI_TUPLE_SIZE)
/* An arbitrary marker. With unchecked tags, a real tuple could match it only in all 56 bits. */
#define MARK UINT64_C(0x9d3f61c7a85be400)

/*
 * The marker's last byte differs from the last byte of a correct tuple, so a partly written tuple
 * is caught.
 */
static __be64
mark_of(uint32_t ref_tag)
{
	return htobe64(MARK | (uint8_t)~ref_tag);
}

bool
ul_mlx5_tuples_mark(struct ul_mlx5_dev *dev, struct ul_mlx5_tuples *tuples,
		    const struct ul_protection *protection)
{
	if (tuples->at == NULL)
		tuples->at = ul_rdma_pages(SIZE, dev->rdma.base.numa_node);
	if (tuples->at != NULL && tuples->mr == NULL)
		tuples->mr = ul_rdma_register(&dev->rdma, tuples->at, SIZE, IBV_ACCESS_LOCAL_WRITE);
	if (tuples->at == NULL || tuples->mr == NULL || protection->blocks > MAX_BLOCKS)
		return false;
	tuples->ref_tag = protection->ref_tag;
	tuples->checks_ref_tag = !(protection->unchecked & ULNET_PI_REF_TAG);
	for (uint32_t i = 0; i < protection->blocks; i++)
		tuples->at[i] = mark_of(tuples->ref_tag + i);
	return true;
}

uint32_t
ul_mlx5_tuples_arrived(const struct ul_mlx5_tuples *tuples, uint32_t blocks)
{
	for (uint32_t i = 0; i < blocks; i++) {
		uint32_t ref_tag = tuples->ref_tag + i;

		/* The card does not check a tuple that has arrived only in part. */
		if (tuples->checks_ref_tag ? (uint32_t)be64toh(tuples->at[i]) != ref_tag
					   : tuples->at[i] == mark_of(ref_tag))
			return i;
	}
	return blocks;
}

void
ul_mlx5_tuples_free(struct ul_mlx5_tuples *tuples)
{
	if (tuples->mr != NULL)
		ibv_dereg_mr(tuples->mr);
	if (tuples->at != NULL)
		munmap(tuples->at, SIZE);
}
