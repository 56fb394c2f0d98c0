/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine and its data cores. */
#ifndef ULNET_ENGINE_H
#define ULNET_ENGINE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ulnet_engine;
struct ulnet_core;

enum ulnet_engine_flag {
	/** Dedicate the lcore @p mgmt_lcore to management; otherwise a sleeping thread does it. */
	ULNET_ENGINE_MGMT_LCORE = 1,
	/**
	 * Open the control socket, for ulnetctl, unless @p eal_args has --no-telemetry. If this
	 * engine starts EAL, open DPDK's telemetry socket too. Both need a writable runtime
	 * directory. Only one engine at a time may set this.
	 */
	ULNET_ENGINE_TELEMETRY = 2,
};

struct ulnet_engine_opts {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_engine_flag */
	/**
	 * EAL arguments, without a program name, ending with NULL. Options left out get defaults
	 * that need neither root nor hugepages; without an lcore option there is one lcore, and the
	 * calling thread is pinned only inside ulnet_launch(). If EAL already runs in this process,
	 * the engine uses it and refuses arguments. As in any DPDK program, wrong arguments may
	 * make EAL print its usage or exit, and EAL cannot be started twice.
	 */
	const char *const *eal_args;
	/** Data cores. The default is one for each lcore other than the management lcore. */
	uint32_t cores;
	uint32_t mgmt_lcore;
	/** Most buffers exposed at once on each core: by default 262,144, at most 1,048,576. */
	uint32_t max_exposed;
	uint32_t reserved;
};

/** Start an engine; @p opts may be NULL. On failure ulnet_last_error() has the cause. */
int ulnet_engine_create(const struct ulnet_engine_opts *opts, struct ulnet_engine **engine);

/**
 * Close every net and free the engine with its memory and regions, within two seconds. EAL stays
 * up for the next engine.
 *
 * @retval -EBUSY A core is still attached; nothing was done.
 * @retval -ECHILD Called in a child of fork(); nothing was done.
 */
int ulnet_engine_destroy(struct ulnet_engine *engine);

/** The number of data cores. Their indices start at 0. */
int ulnet_core_count(const struct ulnet_engine *engine);

typedef int ulnet_core_fn(struct ulnet_core *core, void *arg);

/**
 * Run @p fn on every data core, each on its pinned lcore, and wait. A core whose @p fn has returned
 * is polled until every core's has, and is then detached: callbacks can run until ulnet_launch()
 * returns, unless @p fn ends with ulnet_core_drain().
 *
 * Thread: the one that started EAL, which also runs the data core on the main lcore.
 * @return The first non-zero result of @p fn in core order, or 0.
 * @retval -EBUSY  A core is attached, or an lcore is running something else.
 * @retval -ECHILD EAL was started before fork(), so its other lcores have no threads here.
 * @retval -EINVAL There are more cores than lcores, or this is another thread.
 */
int ulnet_launch(struct ulnet_engine *engine, ulnet_core_fn *fn, void *arg);

/** For ulnet_core_attach(): the first core that is not attached. */
#define ULNET_CORE_ANY UINT32_MAX

/**
 * Make the calling thread data core @p index, leaving its affinity alone. One thread may attach
 * several cores. Every call that takes the core must then come from this thread.
 *
 * @retval -EBUSY The core is attached already; with ULNET_CORE_ANY, every core is.
 */
int ulnet_core_attach(struct ulnet_engine *engine, uint32_t index, struct ulnet_core **core);

/**
 * Let the core move between threads until it is detached, as an SPDK thread does. Any thread may
 * then make the core's calls, if no two do so at once and the host orders their memory accesses.
 *
 * Thread: the one attached to @p core.
 */
int ulnet_core_unbind(struct ulnet_core *core);

/**
 * Stop the core within two seconds. Its connections close in order, so that transfers under way
 * can finish; whatever remains ends with -ESHUTDOWN. Every final event runs before this returns.
 * The core can be attached again.
 *
 * @retval -EDEADLK Called from a callback.
 * @retval -ECHILD Called in a child of fork(); nothing was done.
 */
int ulnet_core_detach(struct ulnet_core *core);

/**
 * ulnet_core_detach() for a thread that must not block: poll the core once, and take its stop one
 * step further. Call this in place of ulnet_poll(), at least every millisecond, until it returns 0.
 *
 * @retval -EAGAIN The core is still stopping.
 */
int ulnet_core_detach_step(struct ulnet_core *core);

/**
 * Cancel every operation and exposed buffer of the core, and poll until their final events have
 * run. Callbacks cannot start new operations meanwhile. Connections stay open.
 *
 * @retval -EDEADLK Called from a callback.
 * @retval -ECHILD  Called in a child of fork(); nothing was done.
 */
int ulnet_core_drain(struct ulnet_core *core);

/**
 * Do a bounded amount of work: send what was queued, receive, run callbacks and timers. Callbacks
 * run from here and nowhere else; they may start, expose and cancel.
 *
 * @return A positive number if anything happened, otherwise 0.
 * @retval -EDEADLK Called from a callback.
 * @retval -EINVAL  The core is not attached.
 */
int ulnet_poll(struct ulnet_core *core);

struct ulnet_core_info {
	uint32_t size;
	uint32_t index;
	int32_t lcore;     /**< -1 if the core has none */
	int32_t cpu;       /**< the one CPU its lcore is pinned to, or -1 */
	int32_t numa_node; /**< where its memory is */
	uint32_t reserved;
	struct ulnet_engine *engine;
};

/** Say where the core runs. Thread: any. */
int ulnet_core_get_info(const struct ulnet_core *core, struct ulnet_core_info *info);

struct ulnet_limits {
	uint32_t size;
	uint32_t max_payload;
	uint32_t max_pieces;
	uint32_t max_lent;
	uint32_t portals;
	uint32_t max_patterns; /**< on one portal of one core: see ulnet_expose() */
	uint32_t max_exposed;  /**< on one core */
	uint32_t max_cores;
	uint32_t max_nets; /**< not counting 0@lo */
};

/** Fill in the limits of this engine. Thread: any. */
int ulnet_get_limits(const struct ulnet_engine *engine, struct ulnet_limits *limits);

/** The library's version, such as "0.1.0". */
const char *ulnet_version(void);

#ifdef __cplusplus
}
#endif

#endif
