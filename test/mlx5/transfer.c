/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the two engines, and making and checking their buffers. */
#include "mlx5/transfer.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <stdlib.h>

#include "conformance/devices.h"
#include "mlx5/card/card.h"

#define GAP 40

struct node *nodes[2];
unsigned node_cores[2] = {1, 1};
static uint64_t serial;

void
card_node_start(unsigned index, const char *const *settings)
{
	nodes[index] = NODE(.cores = node_cores[index], .settings = settings,
			    .nid = {.type = ULNET_NET_O2IB, .addr = {card_address(index)}});
}

void
card_node_stop(unsigned index)
{
	struct node *node = nodes[index];

	for (unsigned i = 0; i < NODE_MAX_CORES && node->cores[i] != NULL; i++) {
		CHECK_EQ(ulnet_core_detach(node->cores[i]), 0);
		node->cores[i] = NULL;
	}
	node_stop(node);
}

void
nodes_reset(void)
{
	rig_begin_live();
	rig_add_poller(card_step, 1);
	CHECK_EQ(card_counters().objects, 0);
}

void
nodes_start(const char *const *settings)
{
	nodes_reset();
	for (unsigned i = 0; i < UL_COUNT(nodes); i++)
		card_node_start(i, settings);
}

static uint32_t
blocks_of(const struct shape *shape)
{
	return shape->block_size != 0 ? shape->length / shape->block_size : 0;
}

static void
make_buffer(struct buffer *buffer, struct node *node, const struct shape *shape, bool tuples)
{
	size_t data = shape->length + (size_t)shape->pieces * GAP;
	void *memory;

	buffer->node = node;
	buffer->size = data + blocks_of(shape) * ULNET_PI_TUPLE_SIZE;
	memory =
		shape->registered ? engine_alloc(node->engine, buffer->size) : malloc(buffer->size);
	CHECK(memory != NULL);
	buffer->memory = memset(memory, 0, buffer->size);
	for (size_t i = 0; i < shape->pieces; i++) {
		size_t from = i * shape->length / shape->pieces;

		buffer->pieces[i] = (struct iovec){buffer->memory + from + i * GAP,
						   (i + 1) * shape->length / shape->pieces - from};
	}
	buffer->tuples = (struct iovec){buffer->memory + data, buffer->size - data};
	buffer->pi = (struct ulnet_pi){.size = sizeof(buffer->pi),
				       .block_size = shape->block_size,
				       .ref_tag = 1000,
				       .app_tag = 77,
				       .meta_count = tuples,
				       .meta = tuples ? &buffer->tuples : NULL};
	buffer->buf = (struct ulnet_buf){.pi = shape->block_size != 0 ? &buffer->pi : NULL,
					 .length = shape->length};
	if (shape->pieces == 1) {
		buffer->buf.addr = memory;
	} else {
		buffer->buf.iov = buffer->pieces;
		buffer->buf.iov_count = shape->pieces;
	}
}

struct transfer *
transfer_start(struct shape shape)
{
	struct transfer *made = calloc(1, sizeof(*made));
	struct op_args exposure = {
		.flags = (shape.get ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT) |
			 ULNET_EXPOSE_AUTO_UNLINK,
		.match_bits = ++serial,
		.threshold = 1,
	};
	struct op_args op = {.core = shape.core,
			     .flags = shape.get ? ULNET_GET_FILLS : ULNET_PUT_ACK,
			     .match_bits = serial};
	struct buffer *near, *far;

	CHECK(made != NULL);
	made->shape = shape;
	make_buffer(&made->source, nodes[shape.get], &shape, false);
	make_buffer(&made->sink, nodes[!shape.get], &shape, shape.sink_keeps_tuples);
	for (size_t i = 0; i < shape.pieces; i++)
		fill_nonzero(made->source.pieces[i].iov_base, made->source.pieces[i].iov_len,
			     serial << 32 | i);
	near = shape.get ? &made->sink : &made->source;
	far = shape.get ? &made->source : &made->sink;
	near->event = &near->op.final;
	far->event = &far->op.latest;
	op.into = &near->op;
	exposure.into = &far->op;
	op.buf = near->buf;
	exposure.buf = far->buf;
	if (shape.skipped_blocks != 0) {
		uint32_t skipped = shape.skipped_blocks * shape.block_size;

		exposure.flags |= ULNET_EXPOSE_REMOTE_OFFSET;
		exposure.buf.addr = (void *)((uintptr_t)exposure.buf.addr - skipped);
		exposure.buf.length += skipped;
		far->pi.ref_tag -= shape.skipped_blocks;
		op.offset = skipped + shape.skipped_blocks * ULNET_PI_TUPLE_SIZE;
	}
	op_expose(nodes[1]->cores, exposure);
	op_start(shape.get ? ulnet_get : ulnet_put, nodes[0]->cores, nodes[1]->nid, op);
	return made;
}

void
transfer_wait(struct transfer *transfer)
{
	struct buffer *near = transfer->shape.get ? &transfer->sink : &transfer->source;
	struct buffer *far = transfer->shape.get ? &transfer->source : &transfer->sink;

	WAIT_FOR(near->op.ended);
	/* The request may never have arrived. */
	if (!far->op.ended && near->event->status != 0 && near->event->status != -EBADMSG)
		ulnet_cancel(far->op.core, far->op.handle);
	WAIT_FOR(far->op.ended);
}

static void
check_tuples(const struct transfer *transfer)
{
	const struct shape *shape = &transfer->shape;
	const uint8_t *tuples = transfer->sink.tuples.iov_base;
	uint32_t filled = 0, block = 0;
	uint16_t guard = 0;

	for (size_t i = 0; i < shape->pieces; i++) {
		const uint8_t *at = transfer->source.pieces[i].iov_base;

		for (size_t left = transfer->source.pieces[i].iov_len, part; left != 0;
		     left -= part) {
			uint64_t want;

			part = UL_MIN(left, shape->block_size - filled);
			guard = crc16_t10dif(guard, at, part);
			at += part;
			filled = (filled + (uint32_t)part) % shape->block_size;
			if (filled != 0)
				continue;
			want = htobe64((uint64_t)guard << 48 |
				       (uint64_t)transfer->sink.pi.app_tag << 32 |
				       (transfer->sink.pi.ref_tag + block));
			CHECK_EQ(memcmp(tuples + sizeof(want) * block++, &want, sizeof(want)), 0);
			guard = 0;
		}
	}
}

void
transfer_check(const struct transfer *transfer)
{
	const struct shape *shape = &transfer->shape;
	const struct buffer *sink = &transfer->sink;

	CHECK_EQ(transfer->source.event->status, 0);
	CHECK_EQ(sink->event->status, 0);
	CHECK_EQ(sink->event->length, shape->length + blocks_of(shape) * ULNET_PI_TUPLE_SIZE);
	/* The source's gaps are zeros too. */
	CHECK_EQ(memcmp(sink->memory, transfer->source.memory, sink->size - sink->tuples.iov_len),
		 0);
	if (shape->sink_keeps_tuples)
		check_tuples(transfer);
	else
		CHECK(all_are(sink->tuples.iov_base, sink->tuples.iov_len, 0));
}

void
transfer_free(struct transfer *transfer)
{
	struct buffer *buffers[] = {&transfer->source, &transfer->sink};

	for (size_t i = 0; i < UL_COUNT(buffers); i++) {
		if (transfer->shape.registered)
			CHECK_EQ(ulnet_mem_free(buffers[i]->node->engine, buffers[i]->memory), 0);
		else
			free(buffers[i]->memory);
	}
	free(transfer);
}

void
transfer(struct shape shape)
{
	struct transfer *made = transfer_start(shape);

	transfer_wait(made);
	transfer_check(made);
	transfer_free(made);
}
