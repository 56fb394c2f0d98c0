/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated sockets are as awkward as other tests rely on them to be. */
#include "link/tcp/sockets.h"
#include "rig/cases.h"
#include "sim/world.h"

#define PORT 988
#define BUFFER 1000

static const struct ul_sockets *const calls = &sim_sockets;
static const struct ul_tunables tunables = {
	.timeout = 1000, .keepalive_idle = 5, .keepalive_intvl = 1};
static struct sim_world *world;
static struct sim_node *a, *b;
static int listener, fd_a, fd_b;
static uint8_t source[8 * BUFFER], sink[8 * BUFFER];

static int
dial(uint32_t port)
{
	int fd = calls->connect(a, (struct ul_endpoint){a->hca->addr, 0},
				(struct ul_endpoint){b->hca->addr, port}, &tunables);

	CHECK(fd >= 0);
	sim_run_idle(world);
	return fd;
}

/* Connect two nodes that run no engine. */
static void
set_up(void)
{
	struct sim_node_config config = {.tcp = 1, .stopped = true};
	struct ul_endpoint from;

	world = sim_world_create(1);
	a = sim_node_add(world, &config);
	b = sim_node_add(world, &config);
	a->hca->socket_buffer = b->hca->socket_buffer = BUFFER;
	listener = calls->listen(b, (struct ul_endpoint){b->hca->addr, PORT}, &tunables);
	fd_a = dial(PORT);
	fd_b = calls->accept(b, listener, &from);
	CHECK(fd_b >= 0 && from.address == a->hca->addr);
	CHECK_EQ(calls->connect_status(a, fd_a), 0);
}

static ssize_t
write_at_a(size_t offset, size_t length)
{
	ssize_t rc = calls->send(a, fd_a, &(struct iovec){source + offset, length}, 1);

	sim_run_idle(world);
	return rc;
}

static ssize_t
read_at(struct sim_node *node, size_t offset)
{
	ssize_t rc = calls->recv(node, node == a ? fd_a : fd_b,
				 &(struct iovec){sink + offset, sizeof(sink) - offset}, 1);

	sim_run_idle(world);
	return rc;
}

static uint32_t
events_at_a(int fd)
{
	struct epoll_event event = {0};
	int epoll = calls->epoll_create(a);

	CHECK_EQ(calls->epoll_ctl(a, epoll, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLOUT, NULL), 0);
	calls->epoll_wait(a, epoll, &event, 1);
	calls->close(a, epoll);
	return event.events;
}

TEST(full_buffers_hold_the_writer_back)
{
	set_up();
	CHECK_EQ(write_at_a(0, sizeof(source)), BUFFER);
	CHECK_EQ(write_at_a(0, sizeof(source)), BUFFER);
	CHECK_EQ(write_at_a(0, 1), -EAGAIN);
	CHECK_EQ(events_at_a(fd_a), 0);
	CHECK_EQ(read_at(b, 0), BUFFER);
	CHECK_EQ(events_at_a(fd_a), EPOLLOUT);
	sim_world_destroy(world);
}

TEST(short_reads_and_writes_keep_the_bytes_in_order)
{
	size_t written = 0, got = 0, reads = 0;
	uint64_t state = 1;

	set_up();
	a->hca->short_percent = b->hca->short_percent = 80;
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (uint8_t)test_random(&state);
	for (; got < sizeof(sink) && reads < sizeof(sink); reads++) {
		size_t left = sizeof(source) - written;
		ssize_t rc = left != 0 ? write_at_a(written, left) : 0;

		written += rc > 0 ? (size_t)rc : 0;
		rc = read_at(b, got);
		got += rc > 0 ? (size_t)rc : 0;
	}
	CHECK(got == sizeof(sink) && memcmp(source, sink, got) == 0);
	CHECK(reads > 2 * sizeof(sink) / BUFFER);
	sim_world_destroy(world);
}

TEST(a_dead_process_still_delivers_what_it_wrote)
{
	set_up();
	CHECK_EQ(calls->send(a, fd_a, &(struct iovec){source, 10}, 1), 10);
	sim_node_crash(a, SIM_CRASH_PROCESS);
	sim_run_idle(world);
	CHECK_EQ(read_at(b, 0), 10);
	CHECK_EQ(read_at(b, 0), 0);
	sim_world_destroy(world);
}

TEST(closing_on_unread_bytes_resets_the_peer)
{
	set_up();
	CHECK_EQ(write_at_a(0, 10), 10);
	calls->close(b, fd_b);
	sim_run_idle(world);
	CHECK(events_at_a(fd_a) & EPOLLERR);
	CHECK_EQ(write_at_a(0, 10), -ECONNRESET);
	CHECK_EQ(write_at_a(0, 10), -EPIPE);
	sim_world_destroy(world);
}

TEST(a_vanished_host_is_noticed_only_by_keepalive)
{
	set_up();
	sim_node_crash(b, SIM_CRASH_HOST);
	sim_run_for(world, 5000);
	CHECK_EQ(read_at(a, 0), -EAGAIN);
	sim_run_for(world, 3000);
	CHECK_EQ(read_at(a, 0), -ETIMEDOUT);
	sim_world_destroy(world);
}

TEST(a_partition_delays_bytes_until_the_user_timeout)
{
	set_up();
	sim_black_hole(a->hca, b->hca, true);
	CHECK_EQ(write_at_a(0, 10), 10);
	sim_run_for(world, 1000);
	CHECK_EQ(read_at(b, 0), -EAGAIN);
	sim_black_hole(a->hca, b->hca, false);
	sim_run_for(world, 300);
	CHECK_EQ(read_at(b, 0), 10);
	sim_black_hole(a->hca, b->hca, true);
	CHECK_EQ(write_at_a(0, 10), 10);
	sim_run_for(world, 2100);
	CHECK_EQ(write_at_a(0, 10), -ETIMEDOUT);
	sim_world_destroy(world);
}

TEST(a_dial_is_refused_or_goes_unanswered)
{
	int fd;

	set_up();
	CHECK_EQ(calls->connect_status(a, dial(PORT + 1)), -ECONNREFUSED);
	b->hca->ignore_dials = true;
	fd = dial(PORT);
	CHECK_EQ(events_at_a(fd), 0);
	sim_run_for(world, 2100);
	CHECK_EQ(calls->connect_status(a, fd), -ETIMEDOUT);
	sim_world_destroy(world);
}

TEST(only_a_connection_held_at_the_time_counts_as_lost)
{
	uint64_t start, end;

	set_up();
	/* As if a data core used it. */
	world->current = &a->execs[0];
	CHECK_EQ(calls->send(a, fd_a, &(struct iovec){source, 10}, 1), 10);
	world->current = NULL;
	start = world->now;
	CHECK(sim_stayed_connected(a->hca, b->hca, start, start));
	sim_socket_break(sim_socket_at(b, a, 0));
	sim_run_for(world, 1);
	end = world->now;
	CHECK(!sim_stayed_connected(a->hca, b->hca, end, end));
	calls->close(a, fd_a);
	sim_run_for(world, 1);
	CHECK(!sim_stayed_connected(a->hca, b->hca, start, start));
	CHECK(sim_stayed_connected(a->hca, b->hca, world->now, world->now));
	sim_world_destroy(world);
}

TEST(bytes_arrive_though_a_rail_loses_their_acks)
{
	set_up();
	sim_rail_cut(a, 0, SIM_RAIL_INBOUND);
	CHECK_EQ(write_at_a(0, BUFFER), BUFFER);
	CHECK_EQ(read_at(b, 0), BUFFER);
	CHECK_EQ(sim_socket_info(sim_socket_of(a, fd_a)).unacked, BUFFER);
	CHECK_EQ(write_at_a(0, 1), -EAGAIN);
	sim_rail_restore(a, 0);
	sim_run_for(world, 300);
	CHECK_EQ(sim_socket_info(sim_socket_of(a, fd_a)).stuck_since, 0);
	CHECK_EQ(read_at(b, 0), -EAGAIN);
	sim_rail_cut(a, 0, SIM_RAIL_OUTBOUND);
	CHECK_EQ(write_at_a(0, 1), 1);
	CHECK_EQ(read_at(b, 0), -EAGAIN);
	CHECK_EQ(sim_rail_bytes(a, 0), BUFFER);
	sim_world_destroy(world);
}

TEST(a_slow_rail_keeps_to_its_rate)
{
	uint64_t began;

	set_up();
	a->hca->socket_buffer = b->hca->socket_buffer = 1 << 20;
	sim_rail_slow(a, 0, 0, 1);
	began = world->now;
	for (unsigned i = 0; i < 20; i++)
		CHECK_EQ(calls->send(a, fd_a, &(struct iovec){source, 5000}, 1), 5000);
	CHECK(SIM_RUN_UNTIL(world, sim_rail_bytes(a, 0) == 100000, 101));
	CHECK(world->now - began > 80 * UL_MS);
	sim_world_destroy(world);
}
