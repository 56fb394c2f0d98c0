/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: devices, and connections from the dial to the end. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/rig.h"
#include "support/entries.h"
#include "util/log.h"

static uint32_t
address_of(const struct side *side)
{
	return (uint32_t)side->dev->nid;
}

static void
check_data(const struct ul_cm_event *event, const uint8_t *want, size_t length)
{
	CHECK(event->length >= length);
	CHECK_EQ(memcmp(event->data, want, length), 0);
	CHECK(rig_is_zero(event->data + length, event->length - length));
}

static void
device_describes_itself(void)
{
	rig_open();
	CHECK(rig.a.dev->ops == rig.ops && rig.a.cq->ops == rig.ops);
	CHECK(rig.a.dev->name[0] != '\0' && rig.a.dev->numa_node >= -1);
	CHECK_EQ(rig.a.dev->nid >> 32, rig.fixture->config[0].nid >> 32);
	CHECK(address_of(&rig.a) != 0 && address_of(&rig.a) != address_of(&rig.b));
	CHECK(rig.caps.slot_size >= UL_SLOT_MIN && rig.caps.slot_size <= UL_MSG_SIZE);
	CHECK(rig.caps.slot_size == UL_MSG_SIZE || rig.ops->send_from != NULL);
	CHECK(rig.caps.max_sge >= 1 && rig.caps.max_sge <= UL_MAX_SGE);
	CHECK(rig.caps.max_wr >= 4 && rig.caps.max_cqe >= 8 && rig.caps.max_mr_size > 0);
	CHECK(rig.caps.windows || !rig.caps.window_bounds);
	CHECK_EQ(rig.ops->dev_state(rig.a.dev), UL_DEV_UP);
}

static void
private_data_goes_both_ways(void)
{
	static const size_t lengths[][2] = {{UL_CONNECT_DATA, UL_ACCEPT_DATA}, {1, 3}};
	uint8_t request[UL_CONNECT_DATA], answer[UL_ACCEPT_DATA];

	rig_open();
	for (size_t i = 0; i < UL_COUNT(lengths); i++) {
		struct end *a = rig_dial(&rig.a, address_of(&rig.b)), *b;

		rig_fill(request, sizeof(request), 2 * i);
		rig_fill(answer, sizeof(answer), 2 * i + 1);
		b = rig_request(a, request, lengths[i][0]);
		check_data(&b->event[UL_CM_REQUEST], request, lengths[i][0]);
		CHECK_EQ(b->event[UL_CM_REQUEST].peer_addr, address_of(&rig.a));
		CHECK(!rig.caps.has_ports || b->event[UL_CM_REQUEST].peer_port >= 1024);
		rig_accept(b, answer, lengths[i][1]);
		check_data(&a->event[UL_CM_ESTABLISHED], answer, lengths[i][1]);
		CHECK(a->qp->ops == rig.ops && b->qp->ops == rig.ops);
	}
}

static void
dials_can_come_from_a_privileged_port(void)
{
	struct ul_dev_config config = rig.fixture->config[0];

	rig_open();
	if (!rig.caps.has_ports || geteuid() != 0) {
		test_skip("it needs ports and root");
		return;
	}
	rig_close();
	config.privileged_source = true;
	rig_open_side(&rig.a, &config);
	rig_open_side(&rig.b, &rig.fixture->config[1]);
	for (unsigned i = 0; i < 3; i++) {
		uint16_t port = rig_connect()->peer->event[UL_CM_REQUEST].peer_port;

		CHECK(port > 0 && port < 1024);
	}
}

static void
reject_carries_its_data(void)
{
	uint8_t reason[UL_REJECT_DATA];
	struct end *a, *b;

	rig_open();
	a = rig_dial(&rig.a, address_of(&rig.b));
	b = rig_request(a, "hello", 5);
	rig_fill(reason, sizeof(reason), 1);
	rig.ops->reject(b->qp, reason, sizeof(reason));
	rig_destroy(b);
	WAIT_FOR(a->events[UL_CM_REJECTED]);
	check_data(&a->event[UL_CM_REJECTED], reason, sizeof(reason));
	CHECK(!a->events[UL_CM_ESTABLISHED]);
	rig_flush(rig_connect());
}

static void
dial_without_a_listener_is_refused(void)
{
	struct end *old = rig_open_connected(), *a;

	rig.ops->unlisten(rig.b.dev);
	rig.ops->unlisten(rig.b.dev);
	a = rig_dial(&rig.a, address_of(&rig.b));
	if (!rig_has_ended(a)) {
		int rc;

		rig_setup(a);
		rc = rig.ops->connect(a->qp, "hello", 5);
		CHECK(rc == 0 || rc == -ECONNREFUSED);
		if (rc != 0)
			return;
	}
	WAIT_FOR(a->events[UL_CM_FAILED]);
	CHECK_EQ(a->event[UL_CM_FAILED].status, -ECONNREFUSED);
	rig_flush(old);
}

static int
try_to_claim(uint64_t nid)
{
	struct ul_dev_config config = rig.fixture->config[1];
	struct ul_dev *dev;
	int rc;

	config.nid = nid;
	config.pick_address = false;
	rc = rig.ops->open(&config, &dev);
	if (rc != 0)
		return rc;
	rc = rig.ops->listen(dev);
	rig.ops->close(dev);
	return rc;
}

static void
a_nid_has_one_owner(void)
{
	rig_open();
	ul_set_error("%s", "");
	CHECK_EQ(try_to_claim(rig.b.dev->nid), -EADDRINUSE);
	CHECK(ulnet_last_error()[0] != '\0');
	rig_flush(rig_connect());
	rig.ops->unlisten(rig.b.dev);
	CHECK_EQ(try_to_claim(rig.b.dev->nid), 0);
	CHECK_EQ(try_to_claim(rig.b.dev->nid), 0);
}

static void
descriptors_announce_events(void)
{
	struct pollfd fds[2];
	struct ul_cm_event event;
	struct end *a;

	a = rig_open_connected();
	if (rig.a.dev->fd < 0) {
		test_skip("the device has no descriptor");
		return;
	}
	rig_settle();
	fds[0] = (struct pollfd){.fd = rig.a.dev->fd, .events = POLLIN};
	fds[1] = (struct pollfd){.fd = rig.b.dev->fd, .events = POLLIN};
	WAIT_FOR(poll(fds, 2, 0) == 0);
	rig_destroy(a->peer);
	do
		CHECK_EQ(poll(fds, 1, 30000), 1);
	while (!rig.ops->cm_poll(rig.a.dev, &event) || event.type == UL_CM_DEVICE);
	CHECK(event.type == UL_CM_DISCONNECTED && event.qp == a->qp);
	/* An ended connection that is not yet destroyed must not keep its owner awake. */
	WAIT_FOR(poll(fds, 2, 0) == 0);
}

static void
a_dialler_can_leave_at_every_step(void)
{
	struct ul_qp *qp;
	struct end *a, *b;

	rig_open();
	CHECK_EQ(rig.ops->dial(rig.a.dev, address_of(&rig.b), &qp), 0);
	rig.ops->qp_destroy(qp);
	rig_destroy(rig_dial(&rig.a, address_of(&rig.b)));
	a = rig_dial(&rig.a, address_of(&rig.b));
	rig_setup(a);
	rig_destroy(a);

	/* The acceptor finds out from accept or from an event, and is never left waiting. */
	a = rig_dial(&rig.a, address_of(&rig.b));
	b = rig_request(a, "hello", 5);
	rig_setup(b);
	rig_destroy(a);
	if (rig.ops->accept(b->qp, "welcome", 7) == 0)
		WAIT_FOR(rig_has_ended(b));

	a = rig_dial(&rig.a, address_of(&rig.b));
	b = rig_request(a, "hello", 5);
	rig_setup(b);
	CHECK_EQ(rig.ops->accept(b->qp, "welcome", 7), 0);
	rig_destroy(a);
	WAIT_FOR(rig_has_ended(b));

	a = rig_establish();
	rig_destroy(a);
	WAIT_FOR(a->peer->events[UL_CM_DISCONNECTED]);
	rig_settle();
	rig_flush(rig_connect());
}

static void
an_acceptor_can_leave_at_every_step(void)
{
	rig_open();
	for (unsigned steps = 0; steps < 3; steps++) {
		struct end *a = rig_dial(&rig.a, address_of(&rig.b));
		struct end *b = rig_request(a, "hello", 5);

		if (steps > 0)
			rig_setup(b);
		if (steps > 1)
			CHECK_EQ(rig.ops->accept(b->qp, "welcome", 7), 0);
		rig_destroy(b);
		WAIT_FOR(rig_has_ended(a));
		CHECK(!a->events[UL_CM_REJECTED]);
	}
	rig_flush(rig_connect());
}

static void
messages_outlast_their_sender(void)
{
	struct end *a = rig_open_connected(), *b = a->peer;

	rig.b.paused = true;
	/* More than the rig takes in one poll, so that receives are reposted after the end. */
	for (unsigned i = 0; i < 12; i++)
		rig_send(a, 100, 0, UL_POST_SIGNAL);
	rig.ops->doorbell(a->qp);
	/* A driver may complete a send only when the peer has polled it. */
	for (unsigned i = 0; i < 20 && a->qp->completed != a->qp->posted; i++)
		rig_settle();
	rig_destroy(a);
	WAIT_FOR(b->events[UL_CM_DISCONNECTED]);
	rig_settle();
	rig.b.paused = false;
	for (unsigned i = 0; i < 12; i++)
		rig_expect(b, i, 100, 0);
}

/* The child dials, attaches, sends one message, and pumps until it is killed. */
static _Noreturn void
be_the_peer(int from_parent)
{
	struct end *end;
	uint32_t addr;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (read(from_parent, &addr, sizeof(addr)) != sizeof(addr))
		_exit(1);
	rig_open_side(&rig.a, &rig.fixture->config[0]);
	end = rig_dial(&rig.a, addr);
	rig_setup(end);
	CHECK_EQ(rig.ops->connect(end->qp, "hello", 5), 0);
	WAIT_FOR(end->events[UL_CM_ESTABLISHED]);
	rig_attach(end);
	rig_send(end, 40, 0, 0);
	rig.ops->doorbell(end->qp);
	for (uint64_t deadline = rig_deadline(); rig_pump_until(deadline);)
		continue;
	_exit(1);
}

static void
a_killed_peer_is_noticed(void)
{
	struct end *b = &rig.b.ends[0];
	uint32_t addr;
	int link[2];
	pid_t child;

	if (!rig.fixture->forks) {
		test_skip("its devices live in one process");
		return;
	}
	rig_close();
	CHECK_EQ(pipe(link), 0);
	child = fork();
	CHECK(child >= 0);
	if (child == 0)
		be_the_peer(link[0]);
	rig_open_side(&rig.b, &rig.fixture->config[1]);
	addr = address_of(&rig.b);
	CHECK_EQ(write(link[1], &addr, sizeof(addr)), sizeof(addr));
	close(link[0]);
	close(link[1]);
	WAIT_FOR(rig.b.end_count == 1);
	rig_setup(b);
	CHECK_EQ(rig.ops->accept(b->qp, "welcome", 7), 0);
	WAIT_FOR(b->events[UL_CM_ESTABLISHED]);
	rig_attach(b);
	rig_expect(b, 0, 40, 0);
	CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
	WAIT_FOR(b->events[UL_CM_DISCONNECTED]);
	CHECK_EQ(try_to_claim(rig.b.dev->nid >> 32 << 32 | b->event[UL_CM_REQUEST].peer_addr), 0);
}

static void
closing_leaves_no_descriptor(void)
{
	unsigned counts[2];

	/* Libraries may keep what they open on first use. */
	for (unsigned round = 0; round < 2; round++) {
		rig_flush(rig_open_connected());
		rig_request(rig_dial(&rig.a, address_of(&rig.b)), "hello", 5);
		rig_close();
		counts[round] = count_fds();
	}
	CHECK_EQ(counts[1], counts[0]);
}

static const struct test_case cases[] = {
	TEST_CASE(device_describes_itself),
	TEST_CASE(private_data_goes_both_ways),
	TEST_CASE(dials_can_come_from_a_privileged_port),
	TEST_CASE(reject_carries_its_data),
	TEST_CASE(dial_without_a_listener_is_refused),
	TEST_CASE(a_nid_has_one_owner),
	TEST_CASE(descriptors_announce_events),
	TEST_CASE(a_dialler_can_leave_at_every_step),
	TEST_CASE(an_acceptor_can_leave_at_every_step),
	TEST_CASE(messages_outlast_their_sender),
	TEST_CASE(a_killed_peer_is_noticed),
	TEST_CASE(closing_leaves_no_descriptor),
};

const struct case_list connection_cases = {cases, UL_COUNT(cases)};
