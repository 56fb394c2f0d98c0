/* SPDX-License-Identifier: BSD-3-Clause */
/* Trying, before EAL starts, what it needs of the host. */
#ifndef UL_ENGINE_EAL_CHECK_H
#define UL_ENGINE_EAL_CHECK_H

/* Returns 0, or a negative errno with the error text. It leaves nothing behind. */
int ul_eal_check_host(void);

/* The current CPU, or if EAL cannot find that in /sys another allowed one. -1 if there is none. */
int ul_eal_default_cpu(void);

#endif
