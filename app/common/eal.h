/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting EAL so that any failure is one line on stderr. */
#ifndef APP_COMMON_EAL_H
#define APP_COMMON_EAL_H

#include <ulnet/engine.h>

/*
 * As ulnet_engine_create(), but it returns 0, or the exit status after printing the error. Call it
 * before the program starts threads that use stdio.
 */
int app_engine_create(const struct ulnet_engine_opts *opts, struct ulnet_engine **engine);

#endif
