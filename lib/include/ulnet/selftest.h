/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A test node for LNet selftest, which `lst` on a Lustre node drives. It takes portals 50 to 52.
 * Any peer that may connect can make it send traffic to any NID, so run it only while testing.
 */
#ifndef ULNET_SELFTEST_H
#define ULNET_SELFTEST_H

#include <stdint.h>
#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ulnet_selftest;
struct ulnet_selftest_core;

struct ulnet_selftest_opts {
	uint32_t size;
	uint32_t session_timeout_s; /**< a session ends if its console is silent; by default 100 */
	uint32_t rpc_timeout_ms;    /**< by default 64,000 */
	/** Receive buffers held on each core, by default 128 MiB. Further transfers wait. */
	uint32_t bulk_limit_mib;
};

/**
 * Make the engine a test node; @p opts may be NULL. An engine can have only one.
 * Thread: any; it blocks.
 *
 * @retval -ENOMEM No memory, or the memlock limit is too low.
 */
int ulnet_selftest_create(struct ulnet_engine *engine, const struct ulnet_selftest_opts *opts,
			  struct ulnet_selftest **selftest);

/**
 * Free the node, before its engine. Thread: any; it blocks.
 * @retval -EBUSY A core is still attached; nothing was done.
 */
int ulnet_selftest_destroy(struct ulnet_selftest *selftest);

/**
 * Let @p core serve requests and carry its share of the client tests. One core is enough.
 *
 * Thread: the one attached to @p core, as for the two calls below.
 * @retval -EBUSY The core is attached already.
 */
int ulnet_selftest_attach(struct ulnet_selftest *selftest, struct ulnet_core *core,
			  struct ulnet_selftest_core **attached);

/**
 * Do a bounded amount of work. Call it after each ulnet_poll(), with the time on a monotonic clock
 * that all cores share. Test traffic takes no lock and allocates nothing; the console's requests
 * do both. While it returns 0 the core may sleep (wait.h), for up to a second at a time.
 *
 * @return A positive number if anything happened, otherwise 0.
 */
int ulnet_selftest_poll(struct ulnet_selftest_core *attached, uint64_t now_ns);

/**
 * Stop serving on the core and end its tests. Call it before the core itself is detached.
 *
 * @retval -EAGAIN Cancelled operations have yet to end: poll the core, then call it again.
 */
int ulnet_selftest_detach(struct ulnet_selftest_core *attached);

#ifdef __cplusplus
}
#endif

#endif
