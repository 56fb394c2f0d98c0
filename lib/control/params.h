/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and describing the parameters of a command. */
#ifndef UL_CONTROL_PARAMS_H
#define UL_CONTROL_PARAMS_H

#include <jansson.h>
#include <stdbool.h>
#include <ulnet/control.h>

/* Whether every parameter that @command declares has a known type. */
bool ul_params_are_known(const struct ulnet_command *command);

/* 0 if the object @params suits @command, otherwise -EINVAL with the error text. */
int ul_params_check(const struct ulnet_command *command, json_t *params);

/* An array with the name and type of each parameter, or NULL if memory is short. */
json_t *ul_params_describe(const struct ulnet_command *command);

#endif
