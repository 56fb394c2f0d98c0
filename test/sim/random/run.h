/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of the random simulator: a cluster, a workload and faults, all drawn from a seed. */
#ifndef UL_TEST_SIM_RANDOM_RUN_H
#define UL_TEST_SIM_RANDOM_RUN_H

#include "sim/world.h"

#define MAX_HOSTS 5
#define MAX_CORES 3
#define MAX_NETS 3
#define MAX_OPS 4096
#define MAX_TARGETS 4096
#define MAX_SETTINGS 48
#define MAX_AIMED 24  /* most operations aimed at one target */
#define FEW_EXPOSED 4 /* the smallest max_exposed that a run uses */
#define MAX_REPAIRS 64
#define SECOND (1000 * UL_MS)
#define LAZY_PORTAL 9
/* The longest back-off, and then time to find out that an old connection is dead. */
#define RECOVERY_NS (130 * SECOND)

enum kind {
	KIND_PLAIN, /* every node has one rail on each net */
	KIND_RAILS,
	KIND_ROUTES,
	KINDS,
};

enum mode {
	MODE_NO_FAULTS,    /* no faults: every operation that can succeed must */
	MODE_ORDERLY_STOP, /* the same, and at the end a core stops under load */
	/*
	 * Only faults that an application must not notice: nodes stall, and rails and routers fail
	 * or go while another remains. Every operation that can succeed must.
	 */
	MODE_HARMLESS_FAULTS,
	MODE_FAULTS,
};

/* What a batch of runs has exercised, as X(name). */
#define TALLIES(X)                                                                                 \
	X(operations)                                                                              \
	X(succeeded)                                                                               \
	X(had_to_succeed)                                                                          \
	X(refused)                                                                                 \
	X(cancelled)                                                                               \
	X(timed_out)                                                                               \
	X(bad_tuples)                                                                              \
	X(outlived_a_stop)                                                                         \
	X(to_a_process)                                                                            \
	X(idle_closes)                                                                             \
	X(on_tcp)                                                                                  \
	X(owed_a_delivery)                                                                         \
	X(waited_to_the_end)                                                                       \
	X(calls)                                                                                   \
	X(requests_run)                                                                            \
	X(calls_answered)                                                                          \
	X(volume_ios)                                                                              \
	X(volume_reads_checked)                                                                    \
	X(volume_flushes)                                                                          \
	X(volume_reconnects)                                                                       \
	X(power_losses)                                                                            \
	X(disk_swaps)                                                                              \
	X(kept_healthy)                                                                            \
	X(exposures)                                                                               \
	X(bytes_checked)                                                                           \
	X(credit_checks)                                                                           \
	X(outlived_a_rail)                                                                         \
	X(rails_returned)                                                                          \
	X(routed)                                                                                  \
	X(routers_drained)                                                                         \
	X(rail_cuts)                                                                               \
	X(resends)                                                                                 \
	X(duplicates)                                                                              \
	X(nets_changed)                                                                            \
	X(forwarded)                                                                               \
	X(faults)                                                                                  \
	X(steps)

struct tally {
#define TALLY_FIELD(name) uint64_t name;
	TALLIES(TALLY_FIELD)
#undef TALLY_FIELD
};

/* One adapter of a node, and the interface on it. */
struct rail {
	struct host *host;
	unsigned index; /* as in sim/rails.h */
	unsigned net;
	int32_t credits; /* on o2ib: each core's when the interface was added */
	bool peer_up[MAX_HOSTS][SIM_MAX_HCAS];
	/* The NID from which each node that is not Multi-Rail to this one has sent to it. */
	struct source {
		const struct rail *rail;
		unsigned epoch, starts; /* the sender's and the receiver's */
		uint64_t since;         /* when the first PUT arrived */
	} sources[MAX_HOSTS];
	bool serves;         /* clients of a service or a volume know only its NID */
	bool has_failed;     /* it has been cut or removed at some time */
	uint64_t repair_at;  /* or 0 */
	uint64_t sound_from; /* when it must be in use again; UINT64_MAX until its repair */
	uint64_t known_from; /* when peers must have learnt its NID; UINT64_MAX while removed */
};

/* The NIDs by which an event may name a sender. */
struct names {
	struct ulnet_nid nids[SIM_MAX_HCAS];
	unsigned count;
};

/* The simulated application on one node. */
struct host {
	struct run *run;
	struct sim_node *node;
	struct sim_caps caps;
	const char *settings[MAX_SETTINGS];
	char text[MAX_SETTINGS][40];
	unsigned setting_count;
	unsigned net_cores;      /* a mask of the cores that the nets use */
	unsigned lasting_reach;  /* enum sim_reach: the keys that may outlive a transfer */
	uint32_t transaction_ms; /* the default deadline */
	bool extensions, discovery, failover, lost_device;
	bool admits_few; /* its allow list has one NID of each node */
	unsigned starts; /* how many times the node has started */
	unsigned crashes;
	unsigned epoch;      /* counts its starts, and changes of interfaces that may rename it */
	uint64_t lazy_since; /* when LAZY_PORTAL last became lazy, or UINT64_MAX */
	bool alive;          /* its engine exists */
	uint64_t core_stop_limit[MAX_CORES], stop_limit; /* deadlines; 0 unless stopping */
	struct ul_list areas;
	bool has_dialled[MAX_HOSTS][MAX_NETS]; /* an operation to that node has been answered */
	struct rail rails[SIM_MAX_HCAS];
	unsigned rail_count;
	char rails_text[8 * SIM_MAX_HCAS];
	char peers_text[2000]; /* as last traced */
};

/* Memory that only one buffer uses. The bytes around the buffer's data are guard bytes. */
struct extent {
	struct area *area; /* NULL for a pool buffer */
	uint8_t *addr;
	size_t size;
};

struct buffer {
	struct host *host;
	struct ulnet_buf buf;
	struct ulnet_pi pi; /* a private copy; block_size is 0 if there is no T10 */
	struct extent extents[2];
	unsigned extent_count;
	struct iovec *spans; /* the pieces that hold the data, without any slack */
	unsigned span_count;
	uint8_t *tuples;
	void *lists; /* the scatter lists and T10 state; freed at the final event */
	size_t lists_size;
};

struct range {
	uint32_t offset, length; /* of data, without tuples */
	const struct op *put;    /* the PUT that filled the range, or NULL */
	bool undefined;
};

enum target_state {
	TARGET_PLANNED, /* not exposed yet, though PUTs may already wait for it */
	TARGET_EXPOSED,
	TARGET_ENDED,
};

/* What operations and exposed buffers have in common: each awaits one final event. */
struct pending {
	struct ul_list link;
	struct host *host;
	unsigned core, id;
	unsigned starts; /* the host's start count when this began */
	ulnet_handle_t handle;
	uint64_t began;
	unsigned past_troubles; /* run->troubles then, less those that were not over */
	uint64_t deadline;      /* or 0 */
	uint64_t limit;         /* latest time of the final event, plus stalls; or UINT64_MAX */
	bool cancelled;
	bool cut_off; /* the connection on which it was sent has ended */
	struct buffer buffer;
};

/* An exposed buffer, with what the simulator expects of it and has seen happen to it. */
struct target {
	struct pending base;
	enum target_state state;
	struct ulnet_exposure exposure;
	const struct host *only; /* the one initiator that matches, or NULL */
	struct ulnet_pi pi;
	uint32_t size;
	/* What the operations aimed at this target are expected to do. */
	uint32_t share;         /* the most bytes of one operation, or 0 for no limit */
	bool fills_share;       /* every operation is exactly share bytes */
	uint32_t op_timeout_ms; /* or 0 for the default */
	struct rail *address;   /* the rail whose NID all operations are sent to, or NULL */
	uint32_t cursor, claimed;
	struct op *aimed[MAX_AIMED];
	unsigned aimed_count;
	bool uncertain;         /* it is no longer certain which operations it serves */
	struct target *sibling; /* an earlier target with the same match bits, or NULL */
	bool has_siblings;
	bool probe;
	/* What its events have reported. */
	struct range ranges[MAX_AIMED];
	unsigned events;
};

enum op_type {
	OP_PUT,
	OP_GET,
	OP_PING,
};

struct op {
	struct pending base;
	enum op_type type;
	struct ulnet_op request;
	struct host *to;
	unsigned crashes_before; /* of @to */
	struct target *target;   /* NULL for a ping */
	struct names seen_as;    /* the initiator, as the target sees it */
	uint32_t length;         /* of data */
	uint32_t expected;       /* the bytes that the target takes, unless uncertain */
	bool misses;             /* the target must not serve it */
	uint32_t bad_field;      /* enum ulnet_pi_field: the field made wrong, or 0 */
	bool sure;        /* without faults it must succeed, unless its target is uncertain */
	bool one_path;    /* it names its source or is a ping, so any failed rail may fail it */
	bool unreachable; /* its target has a process NID, and may not have dialled the initiator */
	bool posted;      /* its request has been handed to the device */
	bool under_way;   /* it had been posted when an orderly stop began */
	bool done, landed;
	bool never_left;      /* it failed, and its link reported UL_LEFT_NO */
	bool short_deadline;  /* it has a short deadline */
	bool fits;            /* it cannot be too long for its target */
	bool drained;         /* it waited on the lazy portal until delivery.c took it */
	struct rail *address; /* the rail of @to whose NID it is sent to */
	unsigned epoch;       /* its initiator's when it began */
	uint64_t ended;
	int status, landed_status;
	uint32_t moved, landed_length; /* wire bytes */
};

/* The end of a fault, scheduled for @when. */
struct repair {
	uint64_t when;
	void (*fn)(struct host *host, struct host *other);
	struct host *host, *other;
};

struct run {
	struct sim_world *world;
	struct tally *tally;
	enum kind kind;
	enum mode mode;
	bool undisturbed; /* only harmless faults are injected, and nothing has been stopped */
	bool acquainted;  /* routes are up and peers known, so servers and clients may open */
	/*
	 * With harmless faults: stalls are long, and so nothing is given up. A transfer that is
	 * cancelled or expires while its peer stalls for half a second costs the connection.
	 */
	bool patient;
	bool discovered;    /* every node knows all the NIDs of the others, and never restarts */
	bool busy;          /* callbacks start more work */
	bool bulk_began;    /* a long transfer has begun since this was cleared */
	bool in_call;       /* inside a call of ulnet that must run no callback */
	bool large;         /* some transfers are up to 1 MiB */
	bool two_way_flood; /* one action floods two nodes with hundreds of requests */
	bool pile_up;       /* that flood is of lazy PUTs, aimed at a stalled core */
	bool backlog;       /* a lazy portal is flooded while its application is slow */
	bool no_peer_fn;    /* so idle connections close, and the last node may have process NIDs */
	bool watch_streams; /* search the bytes sent on sockets for requests */
	unsigned nets;
	unsigned tcp_nets; /* a mask */
	bool one_tcp_address;
	struct host hosts[MAX_HOSTS];
	unsigned host_count;
	unsigned end_count; /* the hosts with a workload; the routers follow them */
	bool peers_by_hand, has_rules;
	unsigned removal_percent; /* of the rails' faults; the others are cuts */
	unsigned troubles;        /* how often a rail or a router has failed or gone */
	unsigned max_troubles; /* with harmless faults: the most rails that are unsound at once */
	uint32_t check_interval_ms; /* a router expects its own of every node */
	unsigned return_checks, route_changes;
	uint64_t slow_until; /* what began before then may have been slowed down */
	struct op *ops[MAX_OPS];
	struct target *targets[MAX_TARGETS];
	unsigned op_count, target_count;
	struct ul_list open_ops, open_targets, drains; /* of struct pending */
	struct ul_list open_calls;                     /* the same, for calls and volume I/Os */
	struct services *services;
	uint32_t fault_kinds; /* a mask of the kinds of fault that this seed uses */
	struct repair repairs[MAX_REPAIRS];
	unsigned repair_count;
	struct ledger *ledgers; /* by connection number */
	unsigned ledger_count;
};

#define REQUIRE(run, ...) SIM_REQUIRE((run)->world, __VA_ARGS__)

static inline uint32_t
below(const struct run *run, uint32_t bound)
{
	return sim_below(run->world, bound);
}

static inline uint32_t
between(const struct run *run, uint32_t low, uint32_t high)
{
	return low + below(run, high - low + 1);
}

static inline bool
chance(const struct run *run, unsigned percent)
{
	return sim_chance(run->world, percent);
}

#define ONE_OF(run, ...)                                                                           \
	((const uint32_t[]){__VA_ARGS__}[below(run, UL_COUNT(((const uint32_t[]){__VA_ARGS__})))])

/* A random node that is not a router. */
static inline struct host *
any_host(struct run *run)
{
	return &run->hosts[below(run, run->end_count)];
}

/* Each declares @name. The last leaves out the rails that have no interface now. */
#define FOR_EACH_HOST(name, run)                                                                   \
	for (__typeof__(&(run)->hosts[0]) name = (run)->hosts;                                     \
	     name < (run)->hosts + (run)->host_count; name++)
#define FOR_EACH_RAIL(name, host)                                                                  \
	for (__typeof__(&(host)->rails[0]) name = (host)->rails;                                   \
	     name < (host)->rails + (host)->rail_count; name++)
#define FOR_EACH_NI(name, host)                                                                    \
	FOR_EACH_RAIL(name, host)                                                                  \
		if (rail_ni(name) != NULL)

static inline struct ulnet_net *
rail_ni(const struct rail *rail)
{
	return rail->host->node->nets[rail->index];
}

static inline struct ulnet_nid
rail_nid(const struct rail *rail)
{
	return rail->host->node->nids[rail->index];
}

static inline bool
is_dial_only(const struct host *host)
{
	return host->node->config.dial_only;
}

/* A random node that others can dial. */
static inline struct host *
any_listener(struct run *run)
{
	struct host *host = any_host(run);

	return is_dial_only(host) ? run->hosts : host;
}

static inline bool
is_tcp(const struct rail *rail)
{
	return rail->host->run->tcp_nets >> rail->net & 1;
}

/* The adapter that carries the rail's traffic. */
static inline struct sim_hca *
rail_hca(const struct rail *rail)
{
	const struct run *run = rail->host->run;
	bool shared = run->one_tcp_address && is_tcp(rail);

	return rail->host->node
		->hcas[shared ? (unsigned)__builtin_ctz(run->tcp_nets) : rail->index];
}

static inline bool
has(const struct target *target, uint32_t flag)
{
	return target->exposure.flags & flag;
}

/* Data bytes as wire bytes, and back. */
static inline uint32_t
to_wire(const struct ulnet_pi *pi, uint32_t bytes)
{
	return pi->block_size == 0 ? bytes : bytes + bytes / pi->block_size * ULNET_PI_TUPLE_SIZE;
}

static inline uint32_t
from_wire(const struct ulnet_pi *pi, uint32_t bytes)
{
	if (pi->block_size == 0)
		return bytes;
	return bytes / (pi->block_size + ULNET_PI_TUPLE_SIZE) * pi->block_size;
}

/* run.c: run one seed to its end, or abort. Returns the digest of all that happened. */
uint64_t run_seed(enum kind kind, uint64_t seed, bool trace, struct tally *tally);

/* Step every executor once. If all are idle, advance the clock, but not past @limit. */
void run_step(struct run *run, uint64_t limit);

/* Run for @ns, and end the faults whose time is up. */
void run_pass_time(struct run *run, uint64_t ns);

/* The same, but no PUT is left to wait for its buffer if that could fail the run. */
void run_pause(struct run *run, uint64_t ns);

/* Make @count actions of the workload, with a few steps between them. */
void run_act(struct run *run, unsigned count);

/* plan.c, and topology.c */
void plan_topology(struct run *run);
void plan_cluster(struct run *run);

/* names.c */
struct rail *rail_at(struct run *run, const struct ulnet_nid *nid);
bool is_on_net(const struct host *host, unsigned net);
struct rail *any_rail(struct host *host);
struct rail *any_address(const struct host *from, struct host *to); /* that @from can send to */
struct rail *any_service_address(struct host *server);
bool is_routed(const struct host *from, const struct rail *to);
bool is_one_peer(const struct host *host, const struct host *seen_by);
struct names names_of(const struct host *from, const struct rail *to);
void names_check_source(const struct op *put, const struct ulnet_nid *seen);
bool names_include(const struct names *names, const struct ulnet_nid *nid);

/* peers.c */
void peers_configure(struct host *host); /* after each start */
void peers_administer(struct host *host);
void peers_trace(struct host *host); /* if they have changed */

/* rails.c. With harmless faults, the first two leave a rail between any two nodes. */
void rails_inject(struct run *run);
void rails_slow_one(struct run *run);
void rails_renumber(struct host *host);
bool rails_repair(struct run *run, bool all); /* returns whether a repair is left */
void rails_await_sound(struct run *run);
void rails_make_room(struct run *run); /* perhaps wait, so that another rail may fail */
void rails_note_start(struct pending *pending);
void rails_check_prompt(const struct pending *pending);

/* routes.c */
bool is_router(const struct host *host);
void routes_configure(struct host *host); /* after each start */
void routes_await_up(struct run *run, uint64_t most_ns);
void routes_check_steady(const struct run *run); /* none has changed since routes_await_up() */
void routes_replace_router(struct run *run);
struct host *routes_kill_spare(struct run *run);
void routes_stop_forwarding(struct run *run);
const char *routes_find_leftover(const struct host *host);

/* host.c */
void host_add_counters(const struct host *host); /* to the tally, before they are lost */
void host_note_added(struct rail *rail);
bool host_start(struct host *host);
void host_crash(struct host *host, enum sim_crash how);
void host_begin_stop(struct host *host);
void host_begin_core_stop(struct host *host, unsigned core);
void host_stall(struct host *host, unsigned mask, uint64_t ns);
void host_after_step(struct host *host, const struct sim_exec *exec);
void host_peer_changed(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status,
		       void *arg);
bool host_can_call(const struct host *host, unsigned core);
unsigned host_net_core(const struct host *host);
uint64_t host_stall_end(const struct host *host);
void host_check_stops(const struct host *host);

/* area.c */
void extent_take(struct host *host, unsigned core, size_t size, struct extent *extent);
void extent_wipe(void *addr, size_t size);
void extent_release(struct host *host, unsigned core, const struct extent *extent);
void areas_retire(struct host *host, bool all);
void areas_abandon(struct host *host);

/* buffer.c */
const uint8_t *pattern(unsigned id);
void buffer_create(struct buffer *buffer, struct host *host, unsigned core, uint32_t length,
		   const struct ulnet_pi *pi, const uint8_t *contents);
bool buffer_holds(const struct buffer *buffer, uint32_t offset, const uint8_t *data,
		  uint32_t length);
bool buffer_tuples_fit(const struct buffer *buffer, uint32_t offset, const uint8_t *data,
		       uint32_t length);
void buffer_release(struct buffer *buffer, unsigned core);

/* pending.c */
void pending_init(struct pending *pending, struct host *host, unsigned core, unsigned id);
void pending_begin(struct pending *pending, struct ul_list *list, uint32_t timeout_ms);
void pending_check_event(const struct pending *pending, const struct ulnet_event *event);
void pending_end(struct pending *pending, const struct ulnet_event *event);
void pending_cancel(struct pending *pending);
void pending_check_limits(struct run *run);

/* target.c */
enum target_kind {
	TARGET_ANY,
	TARGET_PLAIN, /* takes PUTs and GETs of any size, with no random options */
	TARGET_PROBE, /* the same, and every PUT asks for an ACK */
};

struct target *target_create(struct host *host, unsigned core, enum target_kind kind,
			     uint32_t size);
void target_expose(struct target *target);
void target_cancel(struct target *target);
bool target_is_settled(const struct target *target);

/* op.c */
struct op *op_aim(struct host *host, unsigned core, struct target *target, bool plainly);
struct op *op_ping(struct host *host, unsigned core, struct host *to);
void op_cancel(struct op *op);
void op_check_landing(const struct op *op);
void ops_note_stream(struct run *run, const struct sim_tap *tap);

/* delivery.c: call it once the faults and all operations have ended. run->drains stay exposed. */
void delivery_check(struct run *run);

/* workload.c */
uint32_t workload_size(struct run *run);
void workload_act(struct run *run);
void workload_two_way_flood(struct run *run);
void workload_pile_up(struct run *run, uint64_t stall_ns);
void workload_cancel(struct op *op); /* if the run allows it */
void workload_give_up(struct run *run, unsigned percent);
void workload_react(struct host *host, unsigned core);
void workload_expose_if_planned(struct target *target);
void workload_expose_planned(struct run *run);

/* isolation.c: a whole run of another kind, which uses nothing else of this header. */
void isolation_play(struct sim_world *world, struct tally *tally);

/* backlog.c */
void backlog_play(struct run *run);

/* faults.c */
void faults_plan(struct run *run);
void faults_inject(struct run *run);
void faults_crash(struct host *host);
bool faults_repair(struct run *run, bool all); /* returns whether a repair is left */
uint64_t fault_duration(const struct run *run);
void repair_later(struct host *host, struct host *other,
		  void (*fn)(struct host *host, struct host *other));

/* conns.c: checks after each step of a core, and after each step of the control thread. */
struct o2ib_conn;
void conn_check(struct run *run, const struct o2ib_conn *conn);
void conns_check_incarnations(const struct host *host);

/* lazy.c: whenever the world is idle. */
void lazy_check(const struct host *host);

/* tcp.c. The first runs whenever the world is idle, and the second is part of find_leftover(). */
void tcp_check_stalls(const struct host *host);
const char *tcp_find_unrest(const struct host *host);

/* credits.c */
void credits_tap(struct sim_tap *tap, void *arg);
void credits_check(struct run *run, const struct host *host, unsigned core);
void credits_forget(struct run *run);

/* rest.c: a text naming something that an idle cluster should not still hold, or NULL. */
const char *find_leftover(struct run *run);
int32_t net_credits_of(const struct rail *rail); /* on each core of an o2ib net */

#endif
