/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulated world: nodes that run the production engine on a simulated fabric, clock and
 * allocator, all in the calling thread and all decided by one seed. One world exists at a time.
 *
 * Nothing happens between calls: a test starts operations on node->cores[i] through the public API
 * and then runs the world. It must not call what waits for another thread (ulnet_core_detach(),
 * ulnet_core_drain(), ulnet_engine_destroy()); the stops below stand in for those.
 */
#ifndef UL_TEST_SIM_WORLD_H
#define UL_TEST_SIM_WORLD_H

#include <ulnet/ulnet.h>

#include "sim/fabric.h"
#include "sim/rails.h"
#include "sim/sockets.h"

#define SIM_MAX_NODES 250
#define SIM_MAX_CORES 8
#define SIM_MAX_HCAS 6

/* A node's executors are its data cores, by index, and these. */
enum {
	SIM_CONTROL = SIM_MAX_CORES,
	SIM_SLOW,
	SIM_EXECS,
};

/* All zero gives one core and one net with default tunables. Pointers must stay valid. */
struct sim_node_config {
	unsigned cores;
	const struct sim_caps *caps; /* NULL for sim_default_caps */
	const char *const *settings; /* as in struct ulnet_net_opts */
	const char *const *allow;
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	void *rail_args[SIM_MAX_HCAS]; /* if set, peer_arg for that rail */
	uint32_t max_exposed;
	/*
	 * The net of each rail, such as "tcp tcp o2ib1". The K'th rail (from 0) on tcpX has the
	 * address 10.X.K.N, and on o2ibX 10.(100 + X).K.N. It reaches every rail of other nodes.
	 */
	const char *rails;
	unsigned ipv6;  /* a mask of the tcp rails whose address is behind 2001:db8::/96 */
	unsigned spare; /* a mask of the rails that a start leaves to sim_rail_add() */
	/*
	 * Without @rails, net i has an adapter of its own and the net number i, with the address
	 * 192.0.2.N, 198.51.100.N or 203.0.113.N. There are at least two if second_settings is set.
	 */
	unsigned nets;
	unsigned tcp;         /* a mask of the nets that are tcp rather than o2ib */
	bool dial_only;       /* each start gives the node process NIDs: see ULNET_NET_DIAL_ONLY */
	bool one_tcp_address; /* all tcp nets share the first one's adapter */
	const char *const *second_settings; /* if set, for every net but the first */
	bool stopped;                       /* leave sim_node_start() to the test */
};

enum sim_run_state {
	SIM_STOPPED,
	SIM_RUNNING,
	SIM_STOPPING,
};

/* An executor. A test may read any field, and write those under "Faults". */
struct sim_exec {
	struct sim_node *node;
	unsigned index;
	enum sim_run_state state; /* a stopped data core is a detached one */
	uint64_t stop_began, stop_took;
	uint64_t work_since; /* slow thread: when its waiting work was first seen, or 0 */
	uint64_t steps;
	/* Faults. */
	bool frozen;            /* it takes no step, as under SIGSTOP */
	uint64_t stalled_until; /* the same, until this time */
};

struct sim_node {
	struct sim_world *world;
	unsigned number; /* N, from 1 */
	struct sim_node_config config;
	struct ulnet_nid nid; /* of the first rail that the latest start added */
	struct ulnet_nid nids[SIM_MAX_HCAS];
	struct sim_hca *hca; /* hcas[0] */
	struct sim_hca *hcas[SIM_MAX_HCAS];
	enum sim_run_state state;
	/* These are NULL while the node is stopped. */
	struct ulnet_engine *engine;
	struct ulnet_net *net; /* that rail's */
	struct ulnet_net *nets[SIM_MAX_HCAS];
	struct ulnet_core *cores[SIM_MAX_CORES];
	struct sim_exec execs[SIM_EXECS];
	uint64_t stop_began, stop_took; /* of the engine, once its cores had stopped */
	size_t blocks, bytes;           /* what the engine has allocated */
	unsigned open_fds, fd_count;
	struct sim_descriptor **fds;
	void *user;
	/* Faults. */
	struct sim_failure fail_alloc;
	uint32_t slow_lane_ms; /* each step with work, such as a registration, takes this long */
};

struct sim_world {
	uint64_t seed;
	uint64_t now; /* nanoseconds */
	uint64_t random;
	uint64_t digest; /* of all that has happened: equal for equal runs */
	unsigned node_count;
	struct sim_node *nodes[SIM_MAX_NODES];
	struct sim_exec *current; /* the executor taking its step, or NULL */
	struct sim_fabric *fabric;
	uint64_t steps;
	unsigned warnings;  /* lines that engines logged as warnings or errors */
	char last_log[256]; /* the latest of them */
	void *user;

	/* The test's to set. */
	bool trace;            /* print all that happens; initially whether SIM_TRACE is set */
	unsigned skip_percent; /* chance that an executor sits out a round; initially 20 */
	bool trust_addresses;  /* register memory without asking the kernel if it is mapped */
	sim_tap_fn *tap;
	void *tap_arg;
	/* If the step did work. */
	void (*after_step)(struct sim_world *world, struct sim_exec *exec);
	void (*on_failure)(const char *message); /* replaces printing; abort() follows */
};

/* Discards any world that a failed test case has left behind. */
struct sim_world *sim_world_create(uint64_t seed);

/* Thaw and stop every node in order, fail if anything leaked, and free the world. */
void sim_world_destroy(struct sim_world *world);

/* @config may be NULL. Unless config->stopped is set, the node starts and attaches its cores. */
struct sim_node *sim_node_add(struct sim_world *world, const struct sim_node_config *config);

/* Start a stopped node as a new incarnation. On failure ulnet_last_error() has the cause. */
int sim_node_start(struct sim_node *node);

/* Begin to detach the node's cores and then destroy its engine. A leak ends the run. */
void sim_node_begin_stop(struct sim_node *node);

/* sim_node_begin_stop(), and then run the world until the node has stopped. */
void sim_node_stop(struct sim_node *node);

enum sim_crash {
	SIM_CRASH_PROCESS, /* kill -9: the host's kernel disconnects */
	SIM_CRASH_HOST,    /* power loss: peers are told nothing, and dials go unanswered */
};

/* The engine and its memory vanish, with no events. Not from a callback. */
void sim_node_crash(struct sim_node *node, enum sim_crash how);

/* SIGSTOP or SIGCONT for all its executors. The adapter and the sockets work on. */
void sim_node_freeze(struct sim_node *node, bool frozen);

/* ulnet_core_detach(), begun or run to its end, and ulnet_core_attach(). */
void sim_core_begin_stop(struct sim_node *node, unsigned core);
void sim_core_stop(struct sim_node *node, unsigned core);
void sim_core_attach(struct sim_node *node, unsigned core);

/* A counter, summed over the node's nets and cores. */
uint64_t sim_counter(struct sim_node *node, const char *name);

/* One step of one executor, even a frozen one, or of the fabric. True if anything happened. */
bool sim_exec_step(struct sim_exec *exec);
bool sim_fabric_step(struct sim_world *world);

/*
 * One round: the fabric and the executors step in random order. If all are idle, the clock jumps
 * towards whatever is due next, but not past @limit. True if anything happened.
 */
bool sim_step(struct sim_world *world, uint64_t limit);

/* Run until nothing more would happen within a millisecond. */
void sim_run_idle(struct sim_world *world);

void sim_run_for(struct sim_world *world, uint64_t ms);

/* Run until @done returns true, for at most @ms; return whether it did. */
bool sim_run_until(struct sim_world *world, bool (*done)(void *arg), void *arg, uint64_t ms);

/* The same for an expression. */
#define SIM_RUN_UNTIL(world, condition, ms)                                                        \
	__extension__({                                                                            \
		uint64_t limit_ = (world)->now + (ms)*UL_MS;                                       \
		bool met_;                                                                         \
		while (!(met_ = (condition)) && (world)->now < limit_)                             \
			sim_step(world, limit_);                                                   \
		met_;                                                                              \
	})

/* A number below @bound, from the seed. */
static inline uint32_t
sim_below(struct sim_world *world, uint32_t bound)
{
	uint64_t z = world->random += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 32) * UINT64_C(0xd6e8feb86659fd93);
	z = (z ^ z >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return (uint32_t)((z >> 32) * bound >> 32);
}

static inline bool
sim_chance(struct sim_world *world, unsigned percent)
{
	return percent != 0 && sim_below(world, 100) < percent;
}

/* Fold @value into the world's digest. */
static inline void
sim_note(struct sim_world *world, uint64_t value)
{
	world->digest = (world->digest ^ value ^ world->now << 20) * UINT64_C(0x100000001b3);
	world->digest ^= world->digest >> 29;
}

/* Report a broken rule, with the seed and the time, and abort. */
_Noreturn void sim_fail(const struct sim_world *world, const char *format, ...) UL_PRINTF(2, 3);
void sim_print(const struct sim_world *world, const char *format, ...) UL_PRINTF(2, 3);

#define SIM_REQUIRE(world, condition, ...)                                                         \
	(UL_LIKELY(condition) ? (void)0 : sim_fail(world, __VA_ARGS__))
#define SIM_TRACE(world, ...)                                                                      \
	(UL_UNLIKELY((world)->trace) ? sim_print(world, __VA_ARGS__) : (void)0)

#endif
