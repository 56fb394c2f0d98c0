/* SPDX-License-Identifier: BSD-3-Clause */
/* A self-test of this host's RDMA devices. It needs no engine, no address and no peer. */
#ifndef ULNET_DEVICE_H
#define ULNET_DEVICE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ulnet_finding_kind {
	ULNET_FINDING_FACT, /**< a version, an identifier or a capability */
	ULNET_FINDING_PASSED,
	ULNET_FINDING_SKIPPED,
	ULNET_FINDING_FAILED,
};

/** One line of a report. The structure and its strings are valid until the callback returns. */
struct ulnet_finding {
	uint32_t size;
	uint32_t kind;      /**< enum ulnet_finding_kind */
	const char *device; /**< NULL for a fact about the host */
	const char *driver; /**< "mlx5" or "verbs"; NULL for a finding about the port itself */
	const char *name;   /**< of the fact or the step */
	const char *text;   /**< a fact's value, or why a step failed or was skipped; else "" */
	uint32_t port;      /**< of the device, from 1 */
};

typedef void ulnet_finding_fn(const struct ulnet_finding *finding, void *arg);

/**
 * Describe each port of each RDMA device, and run each driver that serves it between two queue
 * pairs on that port: the self-test that `driver=auto` runs on a ConnectX. Nothing is sent to
 * another host. Findings come in order, grouped by device, port and driver.
 *
 * Thread: any but a data core. It blocks, for about two seconds for each test that hangs.
 *
 * @return How many steps failed, or -ENODEV if the host has no RDMA device.
 */
int ulnet_devices_check(ulnet_finding_fn *fn, void *arg);

#ifdef __cplusplus
}
#endif

#endif
