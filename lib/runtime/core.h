/* SPDX-License-Identifier: BSD-3-Clause */
/* A data core: what it polls, how it sleeps, and which thread may use it. */
#ifndef UL_RUNTIME_CORE_H
#define UL_RUNTIME_CORE_H

#include <ulnet/ulnet.h>

#include "runtime/counters.h"
#include "runtime/exec.h"
#include "runtime/work.h"

#define UL_MAX_POLLERS 15

/* How long a core may sleep without polling a poller, from the shortest to the longest. */
enum ul_rest {
	UL_REST_NONE,  /* not at all: the poller has work */
	UL_REST_NAP,   /* 1 ms: no file descriptor signals what the poller waits for */
	UL_REST_SLEEP, /* until a watched file descriptor, a call or a timer wakes it */
};

/* A source of work that a data core polls, such as an interface. Embedded in that source. */
struct ul_poller {
	const struct ul_poller_ops *ops;
};

struct ul_poller_ops {
	/* Both return the work done. flush runs at the end of a poll if core->unflushed is set. */
	unsigned (*poll)(struct ul_poller *poller);
	unsigned (*flush)(struct ul_poller *poller);
	/*
	 * Before the core sleeps: make new work signal a file descriptor (see ul_sleep_watch()),
	 * then check for work once more. Whatever arm returns, disarm runs before the next poll.
	 */
	enum ul_rest (*arm)(struct ul_poller *poller);
	void (*disarm)(struct ul_poller *poller); /* optional */
};

enum ul_core_state {
	UL_CORE_NEW,      /* never attached yet; nobody polls it */
	UL_CORE_ATTACHED, /* an application thread polls it */
	UL_CORE_STOPPING, /* still polled, but it takes no more connections */
	UL_CORE_DETACHED, /* the control thread polls it now and then */
};

enum ul_core_activity {
	UL_CORE_ABSENT, /* no application thread is attached */
	UL_CORE_AWAKE,
	UL_CORE_POLLING, /* inside ulnet_poll() */
	UL_CORE_ARMED,   /* its thread may be asleep on ulnet_core_fd() */
};

enum ul_stop_phase {
	UL_STOP_NONE,
	UL_STOP_CLOSING,    /* waits for its connections to close */
	UL_STOP_WAITING,    /* waits for other stopping cores, which may use its buffers */
	UL_STOP_CANCELLING, /* waits for the final events */
};

struct ul_sleep {
	int epoll_fd; /* the executor's eventfd, timer_fd, and what the pollers have added */
	int timer_fd;
	uint64_t timer_at; /* when timer_fd fires, or UINT64_MAX */
	atomic_bool woken; /* ulnet_core_wake() was called, and has not been reported */
};

#define UL_SLEEP_INIT ((struct ul_sleep){.epoll_fd = -1, .timer_fd = -1, .timer_at = UINT64_MAX})

struct ulnet_core {
	struct ul_exec exec;
	struct ul_runtime *runtime;
	struct ul_poller *polled[UL_MAX_POLLERS];
	unsigned polled_count;
	/* Delivers LNet's events. It runs in each poll, between the executor and the flush. */
	unsigned (*deliver)(struct ulnet_core *core);
	bool (*has_events)(const struct ulnet_core *core); /* whether deliver has work */
	unsigned index;
	int lcore, cpu, node;
	enum ul_core_activity activity;
	bool unflushed; /* a poller has something to post */
	bool refusing;  /* new operations fail with -ESHUTDOWN */
	bool closing;   /* links close their connections and open none */
	enum ul_stop_phase stop_phase;
	uint64_t stop_began;
	_Atomic enum ul_core_state state;
	atomic_bool taken;           /* a lock, held by the thread that may use the core */
	_Atomic(const void *) owner; /* a token that identifies the attached thread */
	struct ul_counters counters; /* counts that belong to no interface */
	struct ul_sleep sleep UL_ALIGNED;
	struct ul_work_queue work;
};

static inline bool
ul_core_is_attached(const struct ulnet_core *core)
{
	enum ul_core_state state = core->state;

	return state == UL_CORE_ATTACHED || state == UL_CORE_STOPPING;
}

/* Lock an unattached core for the calling thread; -EBUSY if the core is attached. */
int ul_core_take(struct ulnet_core *core);
void ul_core_leave(struct ulnet_core *core);

/* ulnet_poll() for a thread that has taken an unattached core. Returns the work done. */
unsigned ul_core_poll_taken(struct ulnet_core *core);

/* sleep.c. Thread: the core, except for init and fini. */

/* Init follows ul_exec_init(), and does nothing in a simulation. Fini is safe without init. */
int ul_sleep_init(struct ulnet_core *core);
void ul_sleep_fini(struct ulnet_core *core);

/* Undo ulnet_core_arm(). */
void ul_sleep_disarm(struct ulnet_core *core);

/*
 * Make @fd wake the core whenever it is readable; *@watched records that this is set up. Returns
 * UL_REST_SLEEP, or UL_REST_NAP if @fd cannot be watched.
 */
enum ul_rest ul_sleep_watch(struct ulnet_core *core, int fd, bool *watched);
void ul_sleep_unwatch(struct ulnet_core *core, int fd, bool *watched);

#endif
