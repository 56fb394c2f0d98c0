/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking, before EAL starts, that the host's limits let it start. */
#ifndef UL_ENGINE_EAL_CHECK_H
#define UL_ENGINE_EAL_CHECK_H

/* Returns 0, or a negative errno with the error text. It leaves nothing behind. */
int ul_eal_check_host(void);

/* The current CPU if /sys describes it, as EAL requires; else another allowed CPU, or -1. */
int ul_eal_default_cpu(void);

#endif
