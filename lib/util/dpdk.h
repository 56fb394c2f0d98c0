/* SPDX-License-Identifier: BSD-3-Clause */
/* All that ulnet's code needs to know of the differences between DPDK 22.11 and 25.11. */
#ifndef UL_UTIL_DPDK_H
#define UL_UTIL_DPDK_H

#include <pthread.h>
#include <rte_lcore.h>
#include <rte_telemetry.h>
#include <rte_thread.h>
#include <rte_version.h>

/*
 * ul_dpdk_control_thread() starts a thread on the CPUs that EAL keeps for control threads. It
 * returns 0 or an errno of either sign. @fn ends with `return 0`.
 */
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)

typedef uint32_t ul_thread_result;
#define ul_dpdk_dict_add_uint rte_tel_data_add_dict_uint

static inline int
ul_dpdk_control_thread(pthread_t *thread, const char *name, ul_thread_result (*fn)(void *),
		       void *arg)
{
	rte_thread_t created = {0};
	int rc = rte_thread_create_control(&created, name, fn, arg);

	*thread = (pthread_t)created.opaque_id;
	return rc;
}

#else

typedef void *ul_thread_result;
#define ul_dpdk_dict_add_uint rte_tel_data_add_dict_u64

static inline int
ul_dpdk_control_thread(pthread_t *thread, const char *name, ul_thread_result (*fn)(void *),
		       void *arg)
{
	return rte_ctrl_thread_create(thread, name, NULL, fn, arg);
}

#endif

#endif
