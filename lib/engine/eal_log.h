/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL's log: its lines go to ulnet's log, and its --log-level sets ulnet's level. */
#ifndef UL_ENGINE_EAL_LOG_H
#define UL_ENGINE_EAL_LOG_H

#include "util/base.h"

/*
 * Call these around rte_eal_init(). Between them EAL's errors collect in this thread's error text,
 * where an exit handler can find them if EAL ends the process. EAL's lines are logged at the debug
 * level, or always if @shown.
 */
int ul_eal_log_begin(bool shown);
void ul_eal_log_end(void);

/* Apply EAL's --log-level to ulnet's log, once per process, even if the application started EAL. */
void ul_eal_log_apply_level(void);

#endif
