/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the two engines, and making and checking their buffers. */
#include "mlx5/transfer.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "conformance/devices.h"
#include "mlx5/card/card.h"

#define PORTAL 20
#define GAP 40
#define PATIENCE_S 60 /* spent only by a case that fails */
#define REST_US 30

struct node nodes[2];
unsigned node_cores[2] = {1, 1};
static uint64_t serial;

void
node_start(unsigned index, const char *const *settings)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = node_cores[index]};
	struct ulnet_net_opts net = {.size = sizeof(net), .settings = settings};
	struct node *node = &nodes[index];
	uint32_t addr = card_address(index);
	char text[32];
	int rc;

	snprintf(text, sizeof(text), "%u.%u.%u.%u@o2ib", addr >> 24, addr >> 16 & 0xff,
		 addr >> 8 & 0xff, addr & 0xff);
	CHECK_EQ(ulnet_nid_parse(text, &node->nid), 0);
	net.nid = node->nid;
	rc = ulnet_engine_create(&opts, &node->engine);
	if (rc == 0)
		rc = ulnet_net_add(node->engine, &net, &node->net);
	if (rc != 0)
		printf("# %s\n", ulnet_last_error());
	CHECK_EQ(rc, 0);
	for (unsigned i = 0; i < opts.cores; i++)
		CHECK_EQ(ulnet_core_attach(node->engine, i, &node->cores[i]), 0);
}

void
nodes_start(const char *const *settings)
{
	nodes_stop();
	for (unsigned i = 0; i < UL_COUNT(nodes); i++)
		node_start(i, settings);
}

void
node_stop(struct node *node)
{
	for (unsigned i = 0; i < NODE_MAX_CORES && node->cores[i] != NULL; i++)
		CHECK_EQ(ulnet_core_detach(node->cores[i]), 0);
	if (node->engine != NULL)
		CHECK_EQ(ulnet_engine_destroy(node->engine), 0);
	*node = (struct node){0};
}

void
nodes_stop(void)
{
	/* Or the first would wait a second for the other, which this thread is not polling. */
	card_disconnect();
	POLL_UNTIL(nodes_counter("conns") == 0);
	for (unsigned i = 0; i < UL_COUNT(nodes); i++)
		node_stop(&nodes[i]);
	CHECK_EQ(card_counters().objects, 0);
}

uint64_t
nodes_counter(const char *name)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < UL_COUNT(nodes); i++) {
		uint64_t value = 0;

		if (nodes[i].engine != NULL)
			CHECK_EQ(ulnet_counter_read(nodes[i].engine, NULL, ULNET_ALL_CORES, name,
						    &value),
				 0);
		sum += value;
	}
	return sum;
}

uint64_t
nodes_deadline(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec + PATIENCE_S;
}

bool
nodes_poll_until(uint64_t deadline)
{
	bool busy = card_step();

	for (unsigned i = 0; i < UL_COUNT(nodes); i++)
		for (unsigned j = 0; j < NODE_MAX_CORES && nodes[i].cores[j] != NULL; j++)
			busy |= ulnet_poll(nodes[i].cores[j]) > 0;
	if (!busy)
		usleep(REST_US);
	return nodes_deadline() - PATIENCE_S < deadline;
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct buffer *buffer = arg;

	if (event->type != ULNET_EVENT_UNLINK)
		buffer->event = *event;
	buffer->ended |= event->type != ULNET_EVENT_PUT && event->type != ULNET_EVENT_GET;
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
	void *memory = NULL;

	buffer->node = node;
	buffer->size = data + blocks_of(shape) * ULNET_PI_TUPLE_SIZE;
	if (shape->registered)
		CHECK_EQ(ulnet_mem_alloc(node->engine, buffer->size, ULNET_NODE_ANY, &memory), 0);
	else
		memory = malloc(buffer->size);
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
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = (shape.get ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT) |
			 ULNET_EXPOSE_AUTO_UNLINK,
		.match_bits = ++serial,
		.portal = PORTAL,
		.threshold = 1,
		.fn = on_event,
	};
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = shape.get ? ULNET_GET_FILLS : ULNET_PUT_ACK,
		.peer = nodes[1].nid,
		.match_bits = serial,
		.portal = PORTAL,
		.fn = on_event,
	};
	uint64_t deadline = nodes_deadline();
	struct buffer *near, *far;
	int rc;

	CHECK(made != NULL);
	made->shape = shape;
	make_buffer(&made->source, &nodes[shape.get], &shape, false);
	make_buffer(&made->sink, &nodes[!shape.get], &shape, shape.sink_keeps_tuples);
	for (size_t i = 0; i < shape.pieces; i++)
		fill_nonzero(made->source.pieces[i].iov_base, made->source.pieces[i].iov_len,
			     serial << 32 | i);
	op.arg = near = shape.get ? &made->sink : &made->source;
	exposure.arg = far = shape.get ? &made->source : &made->sink;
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
	CHECK_EQ(ulnet_expose(nodes[1].cores[0], &exposure, &far->handle), 0);
	/* A burst has to wait for the pools to grow. */
	do
		rc = (shape.get ? ulnet_get : ulnet_put)(nodes[0].cores[shape.core], &op,
							 &near->handle);
	while (rc == -EAGAIN && nodes_poll_until(deadline));
	CHECK_EQ(rc, 0);
	return made;
}

void
transfer_wait(struct transfer *transfer)
{
	struct buffer *near = transfer->shape.get ? &transfer->sink : &transfer->source;
	struct buffer *far = transfer->shape.get ? &transfer->source : &transfer->sink;

	POLL_UNTIL(near->ended);
	/* The request may never have arrived. */
	if (!far->ended && near->event.status != 0 && near->event.status != -EBADMSG)
		ulnet_cancel(far->node->cores[0], far->handle);
	POLL_UNTIL(far->ended);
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

	CHECK_EQ(transfer->source.event.status, 0);
	CHECK_EQ(sink->event.status, 0);
	CHECK_EQ(sink->event.length, shape->length + blocks_of(shape) * ULNET_PI_TUPLE_SIZE);
	/* The source's gaps are zeros too. */
	CHECK_EQ(memcmp(sink->memory, transfer->source.memory, sink->size - sink->tuples.iov_len),
		 0);
	if (shape->sink_keeps_tuples)
		check_tuples(transfer);
	else
		CHECK(rig_is_zero(sink->tuples.iov_base, sink->tuples.iov_len));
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
