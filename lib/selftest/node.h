/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lnet_selftest node, which uses only ulnet's public API. A "worker" is the node's state on one
 * core. Each request being served and each client stream is a task of one worker. Events record
 * results and queue the task, and ulnet_selftest_poll() runs its next step. The session is shared.
 */
#ifndef UL_SELFTEST_NODE_H
#define UL_SELFTEST_NODE_H

#include <pthread.h>
#include <sys/queue.h>
#include <ulnet/selftest.h>
#include <ulnet/ulnet.h>

#include "util/base.h"
#include "wire.h"

#define UL_ST_MAX_CONCURRENCY 1024U
#define UL_ST_MAX_TESTS 4096U    /* in the whole node, counting sessions that are ending */
#define UL_ST_MAX_STREAMS 65536U /* in the whole node, counting sessions that are ending */
#ifndef UL_ST_MAX_CALLS          /* the fuzzer sets a limit that it can reach */
#define UL_ST_MAX_CALLS 16384U   /* requests that one core serves at once */
#endif

/* A task's operations and exposed buffers. */
enum ul_st_part {
	UL_ST_REQUEST,
	UL_ST_BULK,
	UL_ST_REPLY,
	UL_ST_PARTS,
};

struct ul_st_task {
	struct ulnet_selftest_core *worker;
	/* Returns false to be run again, for lack of a resource. May be called with no work due. */
	bool (*step)(struct ul_st_task *task);
	TAILQ_ENTRY(ul_st_task) member; /* in its worker's tasks, inbox or free_calls */
	TAILQ_ENTRY(ul_st_task) queue;
	bool queued;
	int status;                          /* the first failure */
	ulnet_handle_t handles[UL_ST_PARTS]; /* 0 once the final event has run */
	void *sink;
	uint32_t sink_size;
	uint8_t msg[UL_ST_MSG_SIZE]; /* the request or reply that the task sends */
};

TAILQ_HEAD(ul_st_tasks, ul_st_task);

/* A request being served. */
struct ul_st_call {
	struct ul_st_task task;
	enum {
		UL_ST_CALL_NEW,      /* awaits its first step */
		UL_ST_CALL_ADMITTED, /* awaits a sink or a descriptor for its bulk transfer */
		UL_ST_CALL_BULK,     /* awaits the end of that transfer */
		UL_ST_CALL_ANSWERED, /* awaits a descriptor for its reply */
		UL_ST_CALL_REPLYING, /* awaits the end of the reply's PUT */
	} state;
	uint32_t transferred;
	uint64_t deadline;
	struct ulnet_nid peer;
	struct ul_st_request request;
};

/* A client stream, which sends one RPC after another to one target. */
struct ul_st_stream {
	struct ul_st_task task;
	enum {
		/* The first four name the next step in starting an RPC. */
		UL_ST_STREAM_SINK,
		UL_ST_STREAM_REPLY,
		UL_ST_STREAM_BULK,
		UL_ST_STREAM_REQUEST,
		UL_ST_STREAM_SENT, /* awaits the final events */
	} state;
	struct ul_st_test *test;
	struct ulnet_nid target;
	uint64_t reply_id, bulk_id;
	uint32_t done;          /* RPCs of this run */
	uint32_t workers_tried; /* workers that could not reach the target */
	bool big_endian;        /* the target's byte order */
};

struct ul_st_test {
	STAILQ_ENTRY(ul_st_test) link;
	struct ul_st_batch *batch;
	struct ul_st_test_spec spec;
	uint32_t running; /* streams */
	uint32_t stream_count;
	struct ul_st_stream streams[];
};

enum ul_st_stop {
	UL_ST_CONTINUE,
	UL_ST_FINISH, /* start no more RPCs */
	UL_ST_ABORT,  /* also cancel the RPCs in flight */
};

struct ul_st_batch {
	STAILQ_ENTRY(ul_st_batch) link;
	struct ul_st_session *session;
	uint64_t id;
	STAILQ_HEAD(, ul_st_test) tests;
	uint32_t running; /* tests */
	_Atomic enum ul_st_stop stop;
};

/* An ended session stays allocated until its last stream has stopped. */
struct ul_st_session {
	struct ul_st_sid sid;
	char name[UL_ST_NAME_SIZE];
	uint32_t features;
	uint64_t references;
	uint64_t began;
	STAILQ_HEAD(, ul_st_batch) batches;
	uint32_t running; /* batches */
	atomic_uint brw_errors, ping_errors;
};

struct ulnet_selftest_core {
	/* Used only by the worker's own thread. */
	_Alignas(UL_CACHE_LINE) struct ulnet_selftest *node;
	struct ulnet_core *core;
	uint32_t index;
	bool detaching;
	uint64_t now;
	uint64_t next_id;
	uint64_t sink_bytes;
	ulnet_handle_t listeners[2]; /* entries on the test portal and the console portal */
	struct ul_st_tasks tasks, queue;
	uint32_t queue_length;
	struct ul_st_call *calls; /* an array of UL_ST_MAX_CALLS; calls_touched have been used */
	uint32_t calls_touched;
	struct ul_st_tasks free_calls;
	_Atomic uint64_t counters[UL_ST_COUNTERS]; /* any thread reads them */

	/* Under the node's lock. */
	bool attached;
	struct ul_st_tasks inbox;
	atomic_bool notified; /* @inbox has a stream, or a batch has been told to stop */
};

struct ulnet_selftest {
	struct ulnet_engine *engine;
	struct ulnet_selftest_opts opts;
	void *pattern; /* the source of all bulk data */
	uint32_t worker_count;
	struct ulnet_selftest_core *workers;

	pthread_mutex_t lock;
	struct ul_st_session *session;
	_Atomic uint64_t session_ends; /* read without the lock; UINT64_MAX without a session */
	uint32_t ending_sessions, tests, streams;
	uint32_t last_assigned; /* the worker that got the latest stream */
};

static inline void
ul_st_count(struct ulnet_selftest_core *worker, enum ul_st_counter which, uint64_t more)
{
	uint64_t value = atomic_load_explicit(&worker->counters[which], memory_order_relaxed);

	atomic_store_explicit(&worker->counters[which], value + more, memory_order_relaxed);
}

/* node.c: make the worker check its inbox and its streams' batches. The caller holds the lock. */
void ul_st_notify(struct ulnet_selftest_core *worker);

/* task.c. Thread: the task's worker. */
void ul_st_task_begin(struct ulnet_selftest_core *worker, struct ul_st_task *task);
void ul_st_task_end(struct ul_st_task *task);
void ul_st_task_wake(struct ul_st_task *task);
bool ul_st_task_is_waiting(const struct ul_st_task *task); /* for a final event */
void ul_st_task_fail(struct ul_st_task *task, int status); /* also cancels the task's operations */
void ul_st_task_event(const struct ulnet_event *event, void *arg); /* @arg is the task */
int ul_st_task_take_sink(struct ul_st_task *task, uint32_t size);
void ul_st_task_release_sink(struct ul_st_task *task);

/* server.c: the callback of both request portals; @arg is the worker. */
void ul_st_on_request(const struct ulnet_event *event, void *arg);

/* client.c */
bool ul_st_stream_step(struct ul_st_task *task);

/* session.c. Thread: a worker's. These functions take the node's lock. */

/*
 * Carry out a console's request. Returns false, having done nothing, if that needs the request's
 * target list and @targets is NULL.
 */
bool ul_st_session_serve(struct ulnet_selftest_core *worker, const struct ul_st_request *request,
			 const uint8_t *targets, struct ul_st_reply *reply);
void ul_st_session_refuse(struct ulnet_selftest *node, uint32_t status, struct ul_st_reply *reply);
void ul_st_session_expire(struct ulnet_selftest *node, uint64_t now);

/* Take the stream off its worker. The stream ends, unless @move_on passes it to the next worker. */
void ul_st_stream_leave(struct ul_st_stream *stream, bool move_on);

/* batch.c. The caller holds the lock. A uint32_t result is a reply's status: a positive errno. */
#define UL_ST_NEEDS_TARGETS UINT32_MAX /* not a status: add the test again, with its @targets */
uint32_t ul_st_batch_add(struct ulnet_selftest *node, const struct ul_st_request *request,
			 const uint8_t *targets);
uint32_t ul_st_batch_control(struct ulnet_selftest *node, const struct ul_st_request *request,
			     uint32_t *active);
void ul_st_batch_stop(struct ulnet_selftest *node, struct ul_st_batch *batch, enum ul_st_stop stop);

/* Give the stream to the first attached worker after index @after; false if none is attached. */
bool ul_st_stream_assign(struct ulnet_selftest *node, struct ul_st_stream *stream, uint32_t after);

#endif
