/* SPDX-License-Identifier: BSD-3-Clause */
/* A target's commands on the control socket. */
#ifndef UL_TARGET_COMMANDS_H
#define UL_TARGET_COMMANDS_H

#include <ulnet/target.h>

/* Offer the commands, if @engine has a control socket. Returns 0, or fails with the error text. */
int ul_target_commands_add(struct ulnet_target *target, struct ulnet_engine *engine);

/* Withdraw them, and wait for those that run. Call it without the target's mutex. */
void ul_target_commands_remove(struct ulnet_engine *engine);

#endif
