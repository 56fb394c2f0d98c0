/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Commands on the control socket, which an engine with ULNET_ENGINE_TELEMETRY opens. The socket
 * speaks JSON-RPC 2.0, and doc/control.md lists ulnet's own commands. A host adds more with these
 * calls; their parameters and results are jansson's values.
 * Thread: any but a data core; these calls may block.
 */
#ifndef ULNET_CONTROL_H
#define ULNET_CONTROL_H

#include <stdint.h>
#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

struct json_t;

enum ulnet_param_type {
	ULNET_PARAM_TEXT = 0,   /**< a string that is not empty */
	ULNET_PARAM_TEXTS = 1,  /**< an array of such strings */
	ULNET_PARAM_PATH = 2,   /**< a string that starts with / */
	ULNET_PARAM_NID = 3,    /**< a string that ulnet_nid_parse() takes */
	ULNET_PARAM_FLAG = 4,   /**< true or false */
	ULNET_PARAM_NUMBER = 5, /**< an integer from 0 to 4,294,967,295 */
	ULNET_PARAM_BYTES = 6,  /**< an integer above 0 */
};

struct ulnet_param {
	const char *name;
	uint32_t type;     /**< enum ulnet_param_type */
	uint32_t required; /**< 1 or 0 */
};

/**
 * Carry out a command. @p params is an object with the required parameters and no unknown ones,
 * each of its type. Store a new reference in @p result, or leave it alone to answer `true`.
 *
 * Thread: one for each caller, so commands run side by side and may block.
 * @return 0, or what ulnet_command_fail() returns, or the negative errno of a call that has set
 * ulnet_last_error(). -EINVAL tells the caller that its parameters were wrong.
 */
typedef int ulnet_command_fn(const struct json_t *params, struct json_t **result, void *arg);

struct ulnet_command {
	uint32_t size;
	uint32_t reserved;
	const char *name;                 /**< NOUN_VERB, such as "volume_add" */
	const char *help;                 /**< one sentence */
	const struct ulnet_param *params; /**< ending with a NULL name; may be NULL */
	ulnet_command_fn *fn;
};

/**
 * Offer a command until it is removed or the engine is destroyed. What @p command points to must
 * stay valid for as long.
 *
 * @retval -ENOTCONN The engine was created without ULNET_ENGINE_TELEMETRY.
 * @retval -EEXIST   A command has that name.
 */
int ulnet_command_add(struct ulnet_engine *engine, const struct ulnet_command *command, void *arg);

/**
 * Withdraw a command, and wait until it runs no more. A command must not remove itself.
 *
 * @retval -ENOENT The engine has no such command.
 */
int ulnet_command_remove(struct ulnet_engine *engine, const char *name);

/** Set the message of the running command's error, and return @p error, a negative errno. */
int ulnet_command_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
