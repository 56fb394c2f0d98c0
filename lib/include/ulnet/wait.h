/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sleeping while a data core has nothing to do, on every net. A core that only calls ulnet_poll()
 * never sleeps and pays nothing for any of this.
 */
#ifndef ULNET_WAIT_H
#define ULNET_WAIT_H

#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How long ulnet_wait() polls before it sleeps. It suits an application's own loop too. */
#define ULNET_SPIN_US 50

/**
 * Poll until something happens: busily for ULNET_SPIN_US, then by sleeping between polls. It gives
 * up after @p timeout_ms, unless that is negative. What happened may be internal to ulnet, so call
 * it in a loop.
 *
 * Thread: the one attached to @p core.
 * @return A positive number if anything happened, or 0 after the timeout, a signal handler that
 * interrupted the sleep, or ulnet_core_wake().
 * @retval -EDEADLK Called from a callback.
 */
int ulnet_wait(struct ulnet_core *core, int timeout_ms);

/**
 * Make the core's current or next ulnet_wait() return, or the descriptor of its current or next
 * ulnet_core_arm() readable. What the caller stored before is visible to the core's thread then.
 * A NULL @p core is ignored.
 *
 * Thread: any, and signal handlers, until the engine is destroyed.
 */
void ulnet_core_wake(struct ulnet_core *core);

/**
 * The file descriptor to wait on in the application's own poll(2) or epoll(7) loop; see
 * ulnet_core_arm(). It lasts as long as the engine. Do not read, write or close it.
 *
 * Thread: any.
 */
int ulnet_core_fd(const struct ulnet_core *core);

/**
 * Prepare to wait for ulnet_core_fd(). It becomes readable once there is anything to poll for,
 * deadlines included, and sometimes spuriously. The next ulnet_poll() disarms the core. After any
 * other call on the core, such as ulnet_put(), poll and arm again before waiting.
 *
 * Thread: the one attached to @p core.
 * @retval 0        Armed: wait, and then poll.
 * @retval -EAGAIN  There is work already: poll instead of waiting.
 * @retval -EDEADLK Called from a callback.
 */
int ulnet_core_arm(struct ulnet_core *core);

#ifdef __cplusplus
}
#endif

#endif
