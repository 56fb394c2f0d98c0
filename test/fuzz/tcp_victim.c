/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine that the tcp fuzzer faces, and the promises it is held to. */
#include "tcp_victim.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/core.h"
#include "unit/link/tcp/free_port.h"

#define MAX_LOANS 24
#define MAX_DIALS 8
#define MAX_BUSY_STEPS 20000
#define STEP_MS 25U
#define DEADLINE_MS 1500U
#define BRIEF_MS 30U

struct loan {
	struct ulnet_core *core;
	ulnet_handle_t handle;
	struct iovec pieces[2];
	uint64_t deadline; /* 0 for none */
	bool ended;
};

static struct {
	struct ulnet_engine *engine;
	struct ulnet_net *net;
	struct ulnet_core *cores[2]; /* NULL while detached */
	unsigned flags;
	uint64_t now;
	int64_t bytes;
	struct loan loans[MAX_LOANS];
	unsigned loan_count;
	struct {
		int fd;
		uint64_t to;
	} dials[MAX_DIALS];
	unsigned dial_count;
} node;

static uint64_t
env_now(void *ctx)
{
	(void)ctx;
	return node.now;
}

static void *
env_alloc(void *ctx, size_t size, int numa_node)
{
	node.bytes += (int64_t)size;
	return ul_native_alloc(ctx, size, numa_node);
}

static void
env_free(void *ctx, void *addr, size_t size)
{
	node.bytes -= (int64_t)size;
	ul_native_free(ctx, addr, size);
}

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
	if (node.dial_count == MAX_DIALS)
		return -ECONNREFUSED;
	node.dials[node.dial_count].to = ul_ni_nid_at(node.net, to.address);
	return make_pair(&node.dials[node.dial_count++].fd);
}

int
tcp_victim_pick_up(uint64_t *to)
{
	if (node.dial_count == 0)
		return -1;
	*to = node.dials[--node.dial_count].to;
	return node.dials[node.dial_count].fd;
}

int
tcp_victim_call(uint64_t from)
{
	int fd;

	ul_tcp_accept_socket(ul_tcp_ni_of(node.net), make_pair(&fd), (uint32_t)from, 1023);
	return fd;
}

uint64_t
tcp_victim_start(unsigned flags)
{
	static char service[32];
	static struct ul_sockets sockets;
	const struct ul_env env = {
		.now = env_now,
		.alloc = env_alloc,
		.free = env_free,
		.sockets = &sockets,
		.incarnation = 1,
		.stepped = true,
	};
	const char *settings[] = {
		service,
		"timeout=1",
		"accept_timeout=0.5",
		"keepalive=0.5",
		"peer_timeout=1",
		"lazy_timeout=0.5",
		"ntx=32",
		"max_conns_per_peer=6",
		flags & TCP_VICTIM_SHALLOW ? "lazy_limit=2" : NULL,
		NULL,
	};
	struct ulnet_engine_opts opts = {
		.size = sizeof(opts),
		.cores = flags & TCP_VICTIM_TWO_CORES ? 2 : 1,
		.max_exposed = 32,
	};
	struct ulnet_net_opts net = {
		.size = sizeof(net),
		.flags = ULNET_NET_TOWARD,
		.nid = {.type = ULNET_NET_TCP, .addr = {INADDR_LOOPBACK}},
		.settings = settings,
	};

	if (service[0] == '\0')
		snprintf(service, sizeof(service), "service=%u", free_port());
	sockets = ul_native_sockets;
	sockets.connect = dial;
	memset(&node, 0, sizeof(node));
	node.flags = flags;
	node.now = 1000 * UL_MS;
	ulnet_log_set_level(ULNET_LOG_NONE);
	REQUIRE(ul_engine_create(&opts, &env, &node.engine) == 0);
	REQUIRE(ulnet_net_add(node.engine, &net, &node.net) == 0);
	REQUIRE(ulnet_portal_set_lazy(node.engine, VICTIM_LAZY_PORTAL, true) == 0);
	for (unsigned i = 0; i < opts.cores; i++)
		REQUIRE(ulnet_core_attach(node.engine, i, &node.cores[i]) == 0);
	return node.net->nid;
}

static unsigned
step(void)
{
	unsigned work = ul_control_step(node.engine) + ul_slow_step(node.engine);

	for (unsigned i = 0; i < UL_COUNT(node.cores); i++)
		if (node.cores[i] != NULL)
			work += (unsigned)ulnet_poll(node.cores[i]);
	return work;
}

/* Beside a hot socket the others are looked at only every so many microseconds. */
static void
settle(void)
{
	for (unsigned steps = 0, idle = 0; idle < 2; steps++) {
		REQUIRE(steps < MAX_BUSY_STEPS);
		node.now += 20000;
		idle = step() == 0 ? idle + 1 : 0;
	}
}

void
tcp_victim_run(unsigned ms)
{
	settle();
	for (unsigned passed = 0; passed < ms; passed += STEP_MS) {
		node.now += STEP_MS * UL_MS;
		settle();
	}
	for (const struct loan *loan = node.loans; loan < node.loans + node.loan_count; loan++)
		REQUIRE(loan->ended || loan->deadline == 0 ||
			node.now <= loan->deadline + 1000 * UL_MS);
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	static uint8_t lent[ULNET_MAX_LENT];
	struct loan *loan = arg;

	REQUIRE(!loan->ended && event->core == loan->core && event->status <= 0);
	if (event->data != NULL)
		memcpy(lent, event->data, event->length);
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET)
		return;
	loan->ended = true;
	free(loan->pieces[0].iov_base);
	free(loan->pieces[1].iov_base);
}

static struct loan *
lend(uint32_t length, unsigned flags, uint32_t timeout_ms, struct ulnet_buf *buf)
{
	static const struct ulnet_pi pi = {
		.size = sizeof(pi), .block_size = 512, .unchecked = ULNET_PI_REF_TAG};
	struct loan *loan = &node.loans[node.loan_count++];
	uint32_t second;

	if (flags & TCP_LOAN_PROTECTED)
		length -= length % pi.block_size;
	second = flags & TCP_LOAN_SCATTERED ? length / 3 : 0;
	loan->core = node.cores[(flags & TCP_LOAN_SECOND_CORE) && node.cores[1] != NULL];
	loan->deadline = timeout_ms != 0 ? node.now + timeout_ms * UL_MS : 0;
	*buf = (struct ulnet_buf){.length = length};
	if (length == 0)
		return loan;
	loan->pieces[0] = (struct iovec){calloc(1, length - second), length - second};
	buf->pi = flags & TCP_LOAN_PROTECTED ? &pi : NULL;
	if (second == 0) {
		buf->addr = loan->pieces[0].iov_base;
	} else {
		loan->pieces[1] = (struct iovec){calloc(1, second), second};
		buf->iov = loan->pieces;
		buf->iov_count = 2;
	}
	return loan;
}

void
tcp_victim_operate(enum ulnet_event_type type, uint64_t to, uint32_t length, unsigned flags)
{
	bool put = type == ULNET_EVENT_PUT_DONE;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = put && (flags & TCP_LOAN_ACK) ? ULNET_PUT_ACK : 0,
		.peer = ul_nid_unpack(to),
		.portal = 1,
		.fn = on_event,
		.timeout_ms = flags & TCP_LOAN_BRIEF ? BRIEF_MS : DEADLINE_MS,
	};
	struct loan *loan;

	if (node.loan_count == MAX_LOANS)
		return;
	loan = lend(length, flags, op.timeout_ms, &op.buf);
	op.arg = loan;
	REQUIRE((put ? ulnet_put : ulnet_get)(loan->core, &op, &loan->handle) == 0);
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
		.timeout_ms = flags & TCP_LOAN_BRIEF ? BRIEF_MS : 0,
	};
	struct loan *loan;
	int rc;

	if (node.loan_count == MAX_LOANS)
		return;
	loan = lend(length, flags, exposure.timeout_ms, &exposure.buf);
	exposure.arg = loan;
	rc = ulnet_expose(loan->core, &exposure, &loan->handle);
	REQUIRE(rc == 0 || rc == -EINVAL);
	/* Flags that do not go together. Any event after this one is a breach. */
	if (rc != 0)
		on_event(&(struct ulnet_event){.type = ULNET_EVENT_UNLINK, .core = loan->core},
			 loan);
}

void
tcp_victim_cancel(unsigned pick)
{
	struct loan *loan = &node.loans[pick % MAX_LOANS];

	if (loan->core == NULL || loan->ended)
		return;
	REQUIRE(ulnet_cancel(loan->core, loan->handle) == 0);
	loan->deadline = node.now;
}

static bool
stop_step(void)
{
	for (unsigned i = 0; i < UL_COUNT(node.cores); i++)
		if (node.cores[i] != NULL && ul_core_stop_step(node.cores[i]))
			node.cores[i] = NULL;
	return node.cores[0] == NULL && node.cores[1] == NULL && ul_engine_stop_step(node.engine);
}

void
tcp_victim_finish(void)
{
	uint64_t began;

	if (node.flags & TCP_VICTIM_PATIENT)
		tcp_victim_run(DEADLINE_MS + 1000 + STEP_MS);
	for (began = node.now; !stop_step(); node.now += STEP_MS * UL_MS) {
		REQUIRE(node.now - began <= 2000 * UL_MS);
		settle();
	}
	ul_engine_free(node.engine);
	REQUIRE(node.bytes == 0);
	for (unsigned i = 0; i < node.loan_count; i++)
		REQUIRE(node.loans[i].ended);
	while (node.dial_count != 0)
		close(node.dials[--node.dial_count].fd);
}
