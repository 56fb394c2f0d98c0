/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a server's configuration files again, on SIGHUP or the command `reload`. */
#ifndef APP_COMMON_RELOAD_H
#define APP_COMMON_RELOAD_H

#include <jansson.h>

#include "common/server.h"

/*
 * A server's own part of a reload, which comes before that of the nets: apply all of @config or
 * none of it, and say what changed in the object @report. Returns as a command does.
 */
typedef int app_reload_fn(const struct ulnet_config *config, json_t *report, void *arg);

/* Call this right after app_init(). A SIGHUP then waits for app_reload_start(). */
void app_reload_init(void);

/*
 * Start reloading, once the nets are open. @own may be NULL. Returns 0, or the exit status after
 * printing the error.
 */
int app_reload_start(struct app_server *server, struct ulnet_engine *engine, app_reload_fn *own,
		     void *arg);

/* Wait for a reload that is under way, and start no more. Call this after a successful start. */
void app_reload_stop(void);

#endif
