/* SPDX-License-Identifier: BSD-3-Clause */
/* A data core: what it polls, and which thread may touch it. */
#ifndef UL_RUNTIME_CORE_H
#define UL_RUNTIME_CORE_H

#include <ulnet/ulnet.h>

#include "runtime/counters.h"
#include "runtime/exec.h"
#include "runtime/sleep.h"

#define UL_MAX_POLLERS 15

/* A source of work that a data core polls. It is embedded in its owner's state. */
struct ul_poller {
	const struct ul_poller_ops *ops;
};

struct ul_poller_ops {
	/* Both return the work done. flush ends a poll in which core->unflushed was set. */
	unsigned (*poll)(struct ul_poller *poller);
	unsigned (*flush)(struct ul_poller *poller);
	/*
	 * Before the core sleeps: make a watched descriptor announce the next work, and then look
	 * for work once more. Whatever arm returns, disarm comes before the next poll.
	 */
	enum ul_rest (*arm)(struct ul_poller *poller);
	void (*disarm)(struct ul_poller *poller); /* optional */
};

enum ul_core_state {
	UL_CORE_NEW,      /* awaits its first thread; nobody polls it */
	UL_CORE_ATTACHED, /* an application thread polls it */
	UL_CORE_STOPPING, /* the same, but it takes no more connections */
	UL_CORE_DETACHED, /* the control lane answers for it now and then */
};

enum ul_core_activity {
	UL_CORE_ABSENT, /* no application thread has it */
	UL_CORE_AWAKE,
	UL_CORE_POLLING, /* inside ulnet_poll() */
	UL_CORE_ARMED,   /* its thread may be waiting for its descriptor */
};

enum ul_stop_phase {
	UL_STOP_NONE,
	UL_STOP_CLOSING,    /* awaits the end of its connections */
	UL_STOP_WAITING,    /* awaits other stopping cores, whose connections may use its buffers */
	UL_STOP_CANCELLING, /* awaits the final events */
};

struct ulnet_core {
	struct ul_exec exec;
	struct ul_runtime *runtime;
	struct ul_poller *polled[UL_MAX_POLLERS];
	unsigned polled_count;
	/* Run in each poll between the executor and the flush, to deliver events. */
	unsigned (*deliver)(struct ulnet_core *core);
	bool (*has_events)(const struct ulnet_core *core); /* whether deliver has work */
	unsigned index;
	int lcore, cpu, node;
	enum ul_core_activity activity;
	bool unflushed; /* a poller has something to post */
	bool refusing;  /* new operations get -ESHUTDOWN */
	bool closing;   /* links close their connections and open none */
	enum ul_stop_phase stop_phase;
	uint64_t stop_began;
	_Atomic enum ul_core_state state;
	atomic_bool taken;           /* by the one thread that may touch the core now */
	_Atomic(const void *) owner; /* stands for the attached thread */
	struct ul_counters counters; /* what belongs to no net */
	struct ul_sleep sleep UL_ALIGNED;
};

static inline bool
ul_core_is_attached(const struct ulnet_core *core)
{
	enum ul_core_state state = core->state;

	return state == UL_CORE_ATTACHED || state == UL_CORE_STOPPING;
}

/* Become the one thread that touches an unattached core; -EBUSY if it is attached. */
int ul_core_take(struct ulnet_core *core);
void ul_core_leave(struct ulnet_core *core);

/* ulnet_poll() for a thread that has taken an unattached core. Returns the work done. */
unsigned ul_core_poll_taken(struct ulnet_core *core);

#endif
