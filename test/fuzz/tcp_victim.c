/* SPDX-License-Identifier: BSD-3-Clause */
/* The node that the tcp fuzzer sends to, and the checks on that node. */
#include "tcp_victim.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/core.h"

#define MAX_BUFFERS 24
#define MAX_DIALS 8
#define MAX_BUSY_STEPS 20000
#define STEP_MS 25U
#define DEADLINE_MS 1500U
#define SHORT_DEADLINE_MS 30U

struct buffer {
	struct ulnet_core *core;
	ulnet_handle_t handle;
	struct iovec pieces[2];
	uint64_t deadline; /* 0 for none */
	bool ended;
};

static struct node *node;
static unsigned node_flags;
static struct buffer buffers[MAX_BUFFERS];
static unsigned buffer_count;

/* The peers' ends of the connections that the node has dialled and no peer has taken yet. */
static struct {
	int fd;
	uint64_t to;
} dials[MAX_DIALS];
static unsigned dial_count;

/* The engine's end holds little, so that a peer that does not read stops a frame half way. */
static int
make_pair(int *peers_end)
{
	int fds[2], size = 4096;

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
	setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	*peers_end = fds[1];
	return fds[0];
}

static int
dial(void *ctx, struct ul_endpoint from, struct ul_endpoint to, const struct ul_tunables *tunables)
{
	(void)ctx;
	(void)from;
	(void)tunables;
	if (dial_count == MAX_DIALS)
		return -ECONNREFUSED;
	dials[dial_count].to = ul_ni_nid_at(node->net, to.address);
	return make_pair(&dials[dial_count++].fd);
}

int
tcp_victim_accept(uint64_t *to)
{
	if (dial_count == 0)
		return -1;
	*to = dials[--dial_count].to;
	return dials[dial_count].fd;
}

int
tcp_victim_connect(uint64_t from)
{
	int fd;

	ul_tcp_accept_socket(ul_tcp_ni_of(node->net), make_pair(&fd), (uint32_t)from, 1023);
	return fd;
}

uint64_t
tcp_victim_start(unsigned flags)
{
	static struct ul_sockets sockets;
	const char *settings[] = {
		"timeout=1",
		"accept_timeout=0.5",
		"keepalive=0.5",
		"peer_timeout=1",
		"lazy_timeout=0.5",
		"idle_timeout=0.5",
		"ntx=32",
		"max_conns_per_peer=6",
		flags & TCP_VICTIM_SHALLOW ? "lazy_limit=2" : NULL,
		NULL,
	};

	if (node == NULL)
		rig_begin_stepped();
	/* Begin on a whole second, so that the timers do not depend on earlier inputs. */
	rig_advance(1000 * UL_MS - rig_now() % (1000 * UL_MS));
	sockets = ul_native_sockets;
	sockets.connect = dial;
	node_flags = flags;
	memset(buffers, 0, sizeof(buffers));
	buffer_count = 0;
	ulnet_log_set_level(ULNET_LOG_NONE);
	node = NODE(.tcp = true, .cores = flags & TCP_VICTIM_TWO_CORES ? 2 : 1, .max_exposed = 32,
		    .settings = settings, .sockets = &sockets, .incarnation = 1);
	REQUIRE(ulnet_portal_set_lazy(node->engine, VICTIM_LAZY_PORTAL, true) == 0);
	return ul_nid_pack(&node->nid);
}

/* The clock must move: beside a busy-polled socket, epoll is asked only now and then. */
static void
settle(void)
{
	for (unsigned steps = 0, idle = 0; idle < 2; steps++) {
		REQUIRE(steps < MAX_BUSY_STEPS);
		rig_advance(20000);
		idle = nodes_step() == 0 ? idle + 1 : 0;
	}
}

void
tcp_victim_run(unsigned ms)
{
	settle();
	for (unsigned passed = 0; passed < ms; passed += STEP_MS) {
		rig_advance(STEP_MS * UL_MS);
		settle();
	}
	for (const struct buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++)
		REQUIRE(buffer->ended || buffer->deadline == 0 ||
			rig_now() <= buffer->deadline + 1000 * UL_MS);
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	static uint8_t lent[ULNET_MAX_LENT];
	struct buffer *buffer = arg;

	REQUIRE(!buffer->ended && event->core == buffer->core && event->status <= 0);
	if (event->data != NULL)
		memcpy(lent, event->data, event->length);
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET)
		return;
	buffer->ended = true;
	free(buffer->pieces[0].iov_base);
	free(buffer->pieces[1].iov_base);
}

static struct buffer *
new_buffer(uint32_t length, unsigned flags, uint32_t timeout_ms, struct ulnet_buf *buf)
{
	static const struct ulnet_pi pi = {
		.size = sizeof(pi), .block_size = 512, .unchecked = ULNET_PI_REF_TAG};
	struct buffer *buffer = &buffers[buffer_count++];
	uint32_t second;

	if (flags & TCP_BUFFER_PROTECTED)
		length -= length % pi.block_size;
	second = flags & TCP_BUFFER_SCATTERED ? length / 3 : 0;
	buffer->core = node->cores[(flags & TCP_BUFFER_SECOND_CORE) && node->cores[1] != NULL];
	buffer->deadline = timeout_ms != 0 ? rig_now() + timeout_ms * UL_MS : 0;
	*buf = (struct ulnet_buf){.length = length};
	if (length == 0)
		return buffer;
	buffer->pieces[0] = (struct iovec){calloc(1, length - second), length - second};
	buf->pi = flags & TCP_BUFFER_PROTECTED ? &pi : NULL;
	if (second == 0) {
		buf->addr = buffer->pieces[0].iov_base;
	} else {
		buffer->pieces[1] = (struct iovec){calloc(1, second), second};
		buf->iov = buffer->pieces;
		buf->iov_count = 2;
	}
	return buffer;
}

void
tcp_victim_operate(enum ulnet_event_type type, uint64_t to, uint32_t length, unsigned flags)
{
	bool put = type == ULNET_EVENT_PUT_DONE;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = put && (flags & TCP_BUFFER_ACK) ? ULNET_PUT_ACK : 0,
		.peer = ul_nid_unpack(to),
		.portal = 1,
		.fn = on_event,
		.timeout_ms = flags & TCP_BUFFER_SHORT_DEADLINE ? SHORT_DEADLINE_MS : DEADLINE_MS,
	};
	struct buffer *buffer;

	if (buffer_count == MAX_BUFFERS)
		return;
	buffer = new_buffer(length, flags, op.timeout_ms, &op.buf);
	op.arg = buffer;
	REQUIRE((put ? ulnet_put : ulnet_get)(buffer->core, &op, &buffer->handle) == 0);
}

void
tcp_victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned flags)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = expose_flags,
		.portal = portal,
		.threshold = expose_flags & ULNET_EXPOSE_AUTO_UNLINK ? 1 : 0,
		.fn = on_event,
		.timeout_ms = flags & TCP_BUFFER_SHORT_DEADLINE ? SHORT_DEADLINE_MS : 0,
	};
	struct buffer *buffer;
	int rc;

	if (buffer_count == MAX_BUFFERS)
		return;
	buffer = new_buffer(length, flags, exposure.timeout_ms, &exposure.buf);
	exposure.arg = buffer;
	rc = ulnet_expose(buffer->core, &exposure, &buffer->handle);
	REQUIRE(rc == 0 || rc == -EINVAL);
	/* The flags did not go together. End the buffer, so that any later event fails a check. */
	if (rc != 0)
		on_event(&(struct ulnet_event){.type = ULNET_EVENT_UNLINK, .core = buffer->core},
			 buffer);
}

void
tcp_victim_cancel(unsigned pick)
{
	struct buffer *buffer = &buffers[pick % MAX_BUFFERS];

	if (buffer->core == NULL || buffer->ended)
		return;
	REQUIRE(ulnet_cancel(buffer->core, buffer->handle) == 0);
	buffer->deadline = rig_now();
}

static bool
stop_step(void)
{
	for (unsigned i = 0; i < 2; i++)
		if (node->cores[i] != NULL && ul_core_stop_step(node->cores[i]))
			node->cores[i] = NULL;
	return node->cores[0] == NULL && node->cores[1] == NULL &&
	       ul_engine_stop_step(node->engine);
}

void
tcp_victim_finish(void)
{
	uint64_t began;

	if (node_flags & TCP_VICTIM_AWAIT_DEADLINES)
		tcp_victim_run(DEADLINE_MS + 1000 + STEP_MS);
	for (began = rig_now(); !stop_step(); rig_advance(STEP_MS * UL_MS)) {
		REQUIRE(rig_now() - began <= 2000 * UL_MS);
		settle();
	}
	ul_engine_free(node->engine);
	node->engine = NULL;
	REQUIRE(node->bytes == 0);
	for (unsigned i = 0; i < buffer_count; i++)
		REQUIRE(buffers[i].ended);
	while (dial_count != 0)
		close(dials[--dial_count].fd);
}
