/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Messages between two pinned processes, where the sender fills every payload and the receiver
 * checks every byte. work_ulnet.c or work_ucx.c carries them; all else is the same for both.
 *
 * usage: work-ulnet shm|tcp CPU OTHER_CPU
 * Each input line, "pingpong|stream BYTES own|malloc|plain SECONDS", is one run. Its output has the
 * messages a second (for ping-pong, one way), and the nanoseconds that a cache line took between
 * the CPUs before and after. Between runs both processes sleep.
 *
 * A stream's receiver returns a small message for each quarter of its buffers that it has checked.
 * So no buffer is overwritten before it is read, and UCX never meets an unexpected message.
 */
#include "work.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host.h"

#define MAX_SIZE (1U << 20)
#define RING_BYTES (8U << 20)
#define ARENA_BYTES (2 * (size_t)RING_BYTES)
#define CACHE_LINE 64U
#define CREDITS 4U /* for each lap of a stream's ring */
#define CREDIT_SIZE 8U
/* A stream's sender polls after this many messages or bytes. */
#define BURST_MESSAGES 16U
#define BURST_BYTES 32768U
#define WARM_UP_SHARE 0.25
#define LINE_TRIPS 500
#define UNDECIDED UINT64_MAX
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

struct run {
	bool stream;
	enum work_memory memory;
	uint32_t size;
	double seconds;
};

/* Shared by the two processes, and written only between timed phases. */
static struct {
	_Alignas(128) _Atomic uint64_t step[2];
	_Alignas(128) _Atomic uint64_t ping;
	_Alignas(128) _Atomic uint64_t pong;
	_Alignas(128) _Atomic uint64_t total; /* messages that the leader sends, once it knows */
} * board;

static bool leader;
static struct work_ring out, in;

VECTORISED static void
fill(char *data, uint32_t size, uint64_t number)
{
	uint64_t word = (number + 1) * GOLDEN;
	size_t words = size / sizeof(word);

	for (size_t i = 0; i < words; i++, word += GOLDEN >> 1)
		memcpy(data + i * sizeof(word), &word, sizeof(word));
	for (size_t i = words * sizeof(word); i < size; i++, word >>= 8)
		data[i] = (char)word;
}

VECTORISED static bool
is_intact(const char *data, uint32_t size, uint64_t number)
{
	uint64_t word = (number + 1) * GOLDEN, wrong = 0, found;
	size_t words = size / sizeof(word);

	for (size_t i = 0; i < words; i++, word += GOLDEN >> 1) {
		memcpy(&found, data + i * sizeof(word), sizeof(word));
		wrong |= found ^ word;
	}
	for (size_t i = words * sizeof(word); i < size; i++, word >>= 8)
		wrong |= (uint8_t)data[i] ^ (uint8_t)word;
	return wrong == 0;
}

void
work_arrived(struct work_slot *slot, size_t length)
{
	if (length != slot->ring->size || !is_intact(slot->data, slot->ring->size, slot->expected))
		errx(1, "message %" PRIu64 " of %zu bytes is damaged", slot->expected, length);
	slot->expected += slot->ring->slots;
}

static struct work_slot *
next_slot(struct work_ring *ring)
{
	return &ring->slot[ring->next & (ring->slots - 1)];
}

static void
send_next(void)
{
	struct work_slot *slot = next_slot(&out);

	while (slot->sending)
		transport_poll();
	fill(slot->data, out.size, out.next++);
	slot->sending = true;
	transport_send(slot);
}

static bool
has_next(void)
{
	return next_slot(&in)->expected > in.next;
}

static void
consume_next(void)
{
	transport_reuse(next_slot(&in));
	in.next++;
}

/* Wait, polling, until the other process has come as far. */
static void
meet(void)
{
	uint64_t step = ++board->step[leader];

	while (board->step[!leader] < step)
		transport_poll();
}

/* Enough messages that reading the clock after them costs nothing that shows. */
static uint32_t
messages_per_clock(void)
{
	return out.size <= BURST_BYTES ? WORK_MAX_SLOTS : CREDITS;
}

static void
lead_pingpong(void)
{
	for (uint32_t left = messages_per_clock(); left != 0; left--) {
		send_next();
		/* The previous answer's buffer is handed back while this message travels. */
		if (out.next > 1)
			consume_next();
		while (!has_next())
			transport_poll();
	}
}

static void
lead_stream(void)
{
	uint32_t burst = 0;

	for (uint32_t left = messages_per_clock(); left != 0; left--) {
		while (out.next == in.next * (out.slots / CREDITS) + out.slots) {
			if (!has_next()) {
				transport_poll();
				burst = 0;
			}
			while (has_next())
				consume_next();
		}
		send_next();
		if (++burst == BURST_MESSAGES || burst * out.size >= BURST_BYTES) {
			transport_poll();
			burst = 0;
		}
	}
}

static void
follow(const struct run *run)
{
	/* A credit must not leave before its buffers can receive again. */
	while (in.next != atomic_load_explicit(&board->total, memory_order_relaxed)) {
		if (!has_next()) {
			transport_poll();
		} else if (run->stream) {
			consume_next();
			if ((in.next & (in.slots / CREDITS - 1)) == 0)
				send_next();
		} else {
			send_next();
			consume_next();
		}
	}
}

/* The leader's messages a second, up to the moment when the last has been checked. */
static double
phase(const struct run *run, double seconds)
{
	uint64_t first = out.next;
	double began;

	if (leader)
		board->total = UNDECIDED;
	meet();
	began = bench_now();
	if (leader) {
		do
			run->stream ? lead_stream() : lead_pingpong();
		while (bench_now() - began < seconds);
		board->total = out.next;
	} else {
		follow(run);
	}
	meet();
	return (double)(out.next - first) / (bench_now() - began);
}

/* The nanoseconds in which a cache line crosses between the CPUs. */
static double
line_ns(void)
{
	static uint64_t trip;
	double began;

	meet();
	began = bench_now();
	for (int i = 0; i < LINE_TRIPS; i++) {
		trip++;
		if (leader)
			atomic_store_explicit(&board->ping, trip, memory_order_release);
		while (*(leader ? &board->pong : &board->ping) != trip)
			;
		if (!leader)
			atomic_store_explicit(&board->pong, trip, memory_order_release);
	}
	return (bench_now() - began) * 1e9 / (2 * LINE_TRIPS);
}

static void
lay_out(struct work_ring *ring, char *base, uint32_t size, const struct run *run)
{
	*ring = (struct work_ring){
		.base = base,
		.size = size,
		.stride = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE,
		.slots = WORK_MAX_SLOTS,
		.memory = run->memory,
		.streaming = run->stream && leader,
	};
	while (ring->slots * ring->stride > RING_BYTES)
		ring->slots /= 2;
	for (uint32_t i = 0; i < ring->slots; i++)
		ring->slot[i] = (struct work_slot){ring, base + (size_t)i * ring->stride, i, false};
}

/* Leave no message under way: a stream's last credits may still be. */
static void
settle(const struct run *run)
{
	while (leader && run->stream && in.next < out.next / (out.slots / CREDITS))
		has_next() ? consume_next() : transport_poll();
	for (uint32_t i = 0; i < out.slots; i++)
		while (out.slot[i].sending)
			transport_poll();
	meet();
}

static void
perform(const struct run *run, char *arena)
{
	uint32_t back = run->stream ? CREDIT_SIZE : run->size;
	double rate, before, after;

	lay_out(&out, arena, leader ? run->size : back, run);
	lay_out(&in, arena + RING_BYTES, leader ? back : run->size, run);
	memset(out.base, 1, (size_t)out.slots * out.stride);
	memset(in.base, 1, (size_t)in.slots * in.stride);
	transport_listen(&in);
	phase(run, run->seconds * WARM_UP_SHARE);
	before = line_ns();
	rate = phase(run, run->seconds);
	after = line_ns();
	settle(run);
	transport_unlisten(&in);
	if (leader)
		printf("%.1f %.0f %.0f\n", run->stream ? rate : 2 * rate, before, after);
}

static bool
read_run(struct run *run)
{
	static const char *const memories[WORK_MEMORIES] = {"own", "malloc", "plain"};
	char test[16], size[16], memory[16], seconds[16];
	int fields = scanf("%15s %15s %15s %15s", test, size, memory, seconds);

	if (fields == EOF)
		return false;
	for (enum work_memory kind = 0; fields == 4 && kind < WORK_MEMORIES; kind++) {
		unsigned long bytes = strtoul(size, NULL, 10);

		*run = (struct run){strcmp(test, "stream") == 0, kind, (uint32_t)bytes,
				    strtod(seconds, NULL)};
		if ((run->stream || strcmp(test, "pingpong") == 0) &&
		    strcmp(memory, memories[kind]) == 0 && bytes != 0 && bytes <= MAX_SIZE)
			return true;
	}
	errx(2, "a run is: pingpong|stream BYTES own|malloc|plain SECONDS, of 1 to %u bytes",
	     MAX_SIZE);
}

static void
on_follower_end(int signal)
{
	(void)signal;
	_exit(1);
}

/* Fork the follower, and return a socket to the other process. Neither outlives the other. */
static int
split(void)
{
	struct sigaction action = {.sa_handler = on_follower_end, .sa_flags = SA_NOCLDSTOP};
	int pair[2];
	pid_t child;

	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (board == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) != 0)
		err(1, "cannot prepare a second process");
	child = fork();
	if (child < 0)
		err(1, "cannot start a second process");
	leader = child != 0;
	if (leader)
		sigaction(SIGCHLD, &action, NULL);
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(pair[!leader]);
	return pair[leader];
}

int
main(int argc, char **argv)
{
	static char address[WORK_MAX_ADDRESS];
	char *arena[WORK_MEMORIES];
	struct run run;
	int other;

	if (argc != 4 || (strcmp(argv[1], "shm") != 0 && strcmp(argv[1], "tcp") != 0))
		errx(2, "usage: %s shm|tcp CPU OTHER_CPU", argv[0]);
	setlinebuf(stdout);
	other = split();
	if (write(other, address, transport_open(argv[1], address)) <= 0 ||
	    read(other, address, sizeof(address)) <= 0)
		errx(1, "the other process did not start");
	/* Only now, so that the library's own threads may use any CPU. */
	bench_pin(argv[leader ? 2 : 3]);
	transport_connect(address);
	for (enum work_memory kind = 0; kind < WORK_MEMORIES; kind++) {
		arena[kind] = kind == WORK_OWN ? transport_alloc(ARENA_BYTES)
					       : aligned_alloc(CACHE_LINE, ARENA_BYTES);
		if (arena[kind] == NULL)
			err(1, "cannot allocate buffers");
	}
	transport_register(arena[WORK_MALLOC], ARENA_BYTES);
	if (leader)
		printf("ready %s\n", transport_version());
	while (leader ? read_run(&run) && write(other, &run, sizeof(run)) > 0
		      : read(other, &run, sizeof(run)) > 0)
		perform(&run, arena[run.memory]);
	_exit(0);
}
