/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: devices, and connections from the dial to the end. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/devices.h"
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
	CHECK(all_are(event->data + length, event->length - length, 0));
}

TEST(device_describes_itself)
{
	devices_open();
	CHECK(devs.a.dev->ops == devs.ops && devs.a.cq->ops == devs.ops);
	CHECK(devs.a.dev->name[0] != '\0' && devs.a.dev->numa_node >= -1);
	CHECK_EQ(devs.a.dev->nid >> 32, devs.fixture->config[0].nid >> 32);
	CHECK(address_of(&devs.a) != 0 && address_of(&devs.a) != address_of(&devs.b));
	CHECK(devs.caps.slot_size >= UL_SLOT_MIN && devs.caps.slot_size <= UL_SLOT_MAX);
	CHECK(devs.caps.slot_size >= UL_MSG_SIZE || devs.ops->send_from != NULL);
	CHECK(devs.caps.max_sge >= 1 && devs.caps.max_sge <= UL_MAX_SGE);
	CHECK(devs.caps.max_wr >= 4 && devs.caps.max_cqe >= 8 && devs.caps.max_mr_size > 0);
	CHECK(devs.caps.windows || !devs.caps.window_bounds);
	CHECK_EQ(devs.ops->dev_state(devs.a.dev), UL_DEV_UP);
}

TEST(private_data_goes_both_ways)
{
	static const size_t lengths[][2] = {{UL_CONNECT_DATA, UL_ACCEPT_DATA}, {1, 3}};
	uint8_t request[UL_CONNECT_DATA], answer[UL_ACCEPT_DATA];

	devices_open();
	for (size_t i = 0; i < UL_COUNT(lengths); i++) {
		struct end *a = end_dial(&devs.a, address_of(&devs.b)), *b;

		fill_nonzero(request, sizeof(request), 2 * i);
		fill_nonzero(answer, sizeof(answer), 2 * i + 1);
		b = end_request(a, request, lengths[i][0]);
		check_data(&b->event[UL_CM_REQUEST], request, lengths[i][0]);
		CHECK_EQ(b->event[UL_CM_REQUEST].peer_addr, address_of(&devs.a));
		CHECK(!devs.caps.has_ports || b->event[UL_CM_REQUEST].peer_port >= 1024);
		end_accept(b, answer, lengths[i][1]);
		check_data(&a->event[UL_CM_ESTABLISHED], answer, lengths[i][1]);
		CHECK(a->qp->ops == devs.ops && b->qp->ops == devs.ops);
	}
}

TEST(dials_can_come_from_a_privileged_port)
{
	struct ul_dev_config config = devs.fixture->config[0];

	devices_open();
	if (!devs.caps.has_ports || geteuid() != 0) {
		test_skip(devs.caps.has_ports ? "needs root" : "the device has no ports");
		return;
	}
	devices_close();
	config.privileged_source = true;
	side_open(&devs.a, &config);
	side_open(&devs.b, &devs.fixture->config[1]);
	for (unsigned i = 0; i < 3; i++) {
		uint16_t port = end_connect()->peer->event[UL_CM_REQUEST].peer_port;

		CHECK(port > 0 && port < 1024);
	}
}

TEST(reject_carries_its_data)
{
	uint8_t reason[UL_REJECT_DATA];
	struct end *a, *b;

	devices_open();
	a = end_dial(&devs.a, address_of(&devs.b));
	b = end_request(a, "hello", 5);
	fill_nonzero(reason, sizeof(reason), 1);
	devs.ops->reject(b->qp, reason, sizeof(reason));
	end_destroy(b);
	WAIT_FOR(a->events[UL_CM_REJECTED]);
	check_data(&a->event[UL_CM_REJECTED], reason, sizeof(reason));
	CHECK(!a->events[UL_CM_ESTABLISHED]);
	end_flush(end_connect());
}

TEST(dial_without_a_listener_is_refused)
{
	struct end *old = devices_connect(), *a;

	devs.ops->unlisten(devs.b.dev);
	devs.ops->unlisten(devs.b.dev);
	a = end_dial(&devs.a, address_of(&devs.b));
	if (!end_is_over(a)) {
		int rc;

		end_setup(a);
		rc = devs.ops->connect(a->qp, "hello", 5);
		CHECK(rc == 0 || rc == -ECONNREFUSED);
		if (rc != 0)
			return;
	}
	WAIT_FOR(a->events[UL_CM_FAILED]);
	CHECK_EQ(a->event[UL_CM_FAILED].status, -ECONNREFUSED);
	end_flush(old);
}

static int
try_to_claim(uint64_t nid)
{
	struct ul_dev_config config = devs.fixture->config[1];
	struct ul_dev *dev;
	int rc;

	config.nid = nid;
	config.pick_address = false;
	rc = devs.ops->open(&config, &dev);
	if (rc != 0)
		return rc;
	rc = devs.ops->listen(dev);
	devs.ops->close(dev);
	return rc;
}

TEST(a_nid_has_one_owner)
{
	devices_open();
	ul_set_error("%s", "");
	CHECK_EQ(try_to_claim(devs.b.dev->nid), -EADDRINUSE);
	CHECK(ulnet_last_error()[0] != '\0');
	end_flush(end_connect());
	devs.ops->unlisten(devs.b.dev);
	CHECK_EQ(try_to_claim(devs.b.dev->nid), 0);
	CHECK_EQ(try_to_claim(devs.b.dev->nid), 0);
}

TEST(descriptors_announce_events)
{
	struct pollfd fds[2];
	struct ul_cm_event event;
	struct end *a;

	a = devices_connect();
	if (devs.a.dev->fd < 0) {
		test_skip("the device has no descriptor");
		return;
	}
	devices_settle();
	fds[0] = (struct pollfd){.fd = devs.a.dev->fd, .events = POLLIN};
	fds[1] = (struct pollfd){.fd = devs.b.dev->fd, .events = POLLIN};
	WAIT_FOR(poll(fds, 2, 0) == 0);
	end_destroy(a->peer);
	do
		CHECK_EQ(poll(fds, 1, 30000), 1);
	while (!devs.ops->cm_poll(devs.a.dev, &event) || event.type == UL_CM_DEVICE);
	CHECK(event.type == UL_CM_DISCONNECTED && event.qp == a->qp);
	/* An ended connection that is not yet destroyed must not keep its owner awake. */
	WAIT_FOR(poll(fds, 2, 0) == 0);
}

TEST(a_dialler_can_leave_at_every_step)
{
	struct ul_qp *qp;
	struct end *a, *b;

	devices_open();
	CHECK_EQ(devs.ops->dial(devs.a.dev, address_of(&devs.b), &qp), 0);
	devs.ops->qp_destroy(qp);
	end_destroy(end_dial(&devs.a, address_of(&devs.b)));
	a = end_dial(&devs.a, address_of(&devs.b));
	end_setup(a);
	end_destroy(a);

	/* The acceptor finds out from accept or from an event, and is never left waiting. */
	a = end_dial(&devs.a, address_of(&devs.b));
	b = end_request(a, "hello", 5);
	end_setup(b);
	end_destroy(a);
	if (devs.ops->accept(b->qp, "welcome", 7) == 0)
		WAIT_FOR(end_is_over(b));

	a = end_dial(&devs.a, address_of(&devs.b));
	b = end_request(a, "hello", 5);
	end_setup(b);
	CHECK_EQ(devs.ops->accept(b->qp, "welcome", 7), 0);
	end_destroy(a);
	WAIT_FOR(end_is_over(b));

	a = end_establish();
	end_destroy(a);
	WAIT_FOR(a->peer->events[UL_CM_DISCONNECTED]);
	devices_settle();
	end_flush(end_connect());
}

TEST(an_acceptor_can_leave_at_every_step)
{
	devices_open();
	for (unsigned steps = 0; steps < 3; steps++) {
		struct end *a = end_dial(&devs.a, address_of(&devs.b));
		struct end *b = end_request(a, "hello", 5);

		if (steps > 0)
			end_setup(b);
		if (steps > 1)
			CHECK_EQ(devs.ops->accept(b->qp, "welcome", 7), 0);
		end_destroy(b);
		WAIT_FOR(end_is_over(a));
		CHECK(!a->events[UL_CM_REJECTED]);
	}
	end_flush(end_connect());
}

TEST(messages_outlast_their_sender)
{
	struct end *a = devices_connect(), *b = a->peer;

	devs.b.paused = true;
	/* More than devices_poll() takes at once, so that receives are reposted after the end. */
	for (unsigned i = 0; i < 12; i++)
		end_send(a, 100, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(a->qp);
	/* A driver may complete a send only when the peer has polled it. */
	for (unsigned i = 0; i < 20 && a->qp->completed != a->qp->posted; i++)
		devices_settle();
	end_destroy(a);
	WAIT_FOR(b->events[UL_CM_DISCONNECTED]);
	devices_settle();
	devs.b.paused = false;
	for (unsigned i = 0; i < 12; i++)
		end_expect(b, i, 100, 0);
}

/* The child dials, attaches, sends one message, and polls until it is killed. */
static _Noreturn void
be_the_peer(int from_parent)
{
	struct end *end;
	uint32_t addr;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (read(from_parent, &addr, sizeof(addr)) != sizeof(addr))
		_exit(1);
	side_open(&devs.a, &devs.fixture->config[0]);
	end = end_dial(&devs.a, addr);
	end_setup(end);
	CHECK_EQ(devs.ops->connect(end->qp, "hello", 5), 0);
	WAIT_FOR(end->events[UL_CM_ESTABLISHED]);
	end_attach(end);
	end_send(end, 40, 0, 0);
	devs.ops->doorbell(end->qp);
	for (struct rig_wait wait = rig_wait_begin(0, false); rig_wait_step(&wait);)
		continue;
	_exit(1);
}

TEST(a_killed_peer_is_noticed)
{
	struct end *b = &devs.b.ends[0];
	uint32_t addr;
	int link[2];
	pid_t child;

	if (!devs.fixture->forks) {
		test_skip("the devices live in one process");
		return;
	}
	devices_close();
	CHECK_EQ(pipe(link), 0);
	child = fork();
	CHECK(child >= 0);
	if (child == 0)
		be_the_peer(link[0]);
	side_open(&devs.b, &devs.fixture->config[1]);
	addr = address_of(&devs.b);
	CHECK_EQ(write(link[1], &addr, sizeof(addr)), sizeof(addr));
	close(link[0]);
	close(link[1]);
	WAIT_FOR(devs.b.end_count == 1);
	end_setup(b);
	CHECK_EQ(devs.ops->accept(b->qp, "welcome", 7), 0);
	WAIT_FOR(b->events[UL_CM_ESTABLISHED]);
	end_attach(b);
	end_expect(b, 0, 40, 0);
	CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
	WAIT_FOR(b->events[UL_CM_DISCONNECTED]);
	CHECK_EQ(try_to_claim(devs.b.dev->nid >> 32 << 32 | b->event[UL_CM_REQUEST].peer_addr), 0);
}

TEST(closing_leaves_no_descriptor)
{
	unsigned counts[2];

	/* Libraries may keep what they open on first use. */
	for (unsigned round = 0; round < 2; round++) {
		end_flush(devices_connect());
		end_request(end_dial(&devs.a, address_of(&devs.b)), "hello", 5);
		devices_close();
		counts[round] = count_fds();
	}
	CHECK_EQ(counts[1], counts[0]);
}
