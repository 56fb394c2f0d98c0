/* SPDX-License-Identifier: BSD-3-Clause */
/* The telemetry commands. DPDK cannot unregister them, so each finds the engine under a lock. */
#include "engine/telemetry/telemetry.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "engine/telemetry/commands.h"
#include "link/nid.h"
#include "util/ranges.h"

struct command {
	const char *name;
	int (*show)(struct ulnet_engine *engine, const struct ul_request *request);
	const char *help;
};

static const struct command commands[] = {
	{"/ulnet/nids", ul_telemetry_nids, "Lists the NIDs of this process. Takes no parameters"},
	{"/ulnet/net", ul_telemetry_net, "Describes a net and its tunables. Parameters: NID"},
	{"/ulnet/allow", ul_telemetry_allow,
	 "Returns a range of a net's allow list. Parameters: NID,INDEX"},
	{"/ulnet/peers", ul_telemetry_peers,
	 "Lists the next 64 peers. Parameters: none, or the last NID of the page before"},
	{"/ulnet/stats", ul_telemetry_stats, "Returns the counters. Parameters: none, or a NID"},
	{"/ulnet/ping", NULL, "Pings a node. Parameters: NID[,MILLISECONDS]"},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ulnet_engine *attached;
static size_t registered; /* how many commands are registered */

struct ulnet_engine *
ul_telemetry_enter(void)
{
	pthread_mutex_lock(&lock);
	return attached;
}

void
ul_telemetry_leave(void)
{
	pthread_mutex_unlock(&lock);
}

static bool
read_params(const char *params, struct ul_request *request)
{
	char text[ULNET_NID_STRLEN];
	struct ulnet_nid nid;
	const char *end;
	size_t length;

	if (params == NULL)
		return true;
	length = strcspn(params, ",");
	if (length >= sizeof(text))
		return false;
	snprintf(text, sizeof(text), "%.*s", (int)length, params);
	if (ulnet_nid_parse(text, &nid) != 0)
		return false;
	request->has_nid = true;
	request->nid = ul_nid_pack(&nid);
	if (params[length] == '\0')
		return true;
	request->has_number = true;
	end = ul_number_parse(params + length + 1, UINT32_MAX, &request->number);
	return end != NULL && *end == '\0';
}

static int
run(const struct command *command, const struct ul_request *request)
{
	struct ulnet_engine *engine;
	int rc;

	if (command->show == NULL)
		return ul_telemetry_ping(request);
	engine = ul_telemetry_enter();
	rc = engine != NULL ? command->show(engine, request) : -ESHUTDOWN;
	ul_telemetry_leave();
	return rc;
}

static int
answer(const char *name, const char *params, struct rte_tel_data *reply)
{
	struct ul_request request = {.reply = reply};
	sigset_t all;

	/* Block SIGPIPE: DPDK writes the reply on this thread, and the client may have left. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (size_t i = 0; i < UL_COUNT(commands); i++)
		if (strcmp(name, commands[i].name) == 0 && read_params(params, &request))
			return run(&commands[i], &request);
	return -EINVAL;
}

static int
register_commands(void)
{
	for (; registered < UL_COUNT(commands); registered++)
		if (rte_telemetry_register_cmd(commands[registered].name, answer,
					       commands[registered].help) != 0)
			return UL_FAIL(-ENOMEM, "out of memory for the telemetry commands");
	return 0;
}

int
ul_telemetry_attach(struct ulnet_engine *engine)
{
	int rc;

	if (ul_telemetry_enter() != NULL)
		rc = UL_FAIL(-EBUSY, "another engine of this process serves telemetry: leave out "
				     "ULNET_ENGINE_TELEMETRY");
	else
		rc = register_commands();
	if (rc == 0)
		attached = engine;
	ul_telemetry_leave();
	return rc;
}

void
ul_telemetry_detach(const struct ulnet_engine *engine)
{
	if (ul_telemetry_enter() == engine)
		attached = NULL;
	ul_telemetry_leave();
}
