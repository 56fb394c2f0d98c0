/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a run's servers and clients, and checking each call's and I/O's callback. */
#include "sim/services/app.h"

#include "sim/heap.h"

#define FIRST_ID (MAX_OPS + MAX_TARGETS + 1000)
/* Each client's watch PUT takes a descriptor, and a core may have only four. */
#define MAX_CLIENTS_ON_CORE 2
#define REOPEN_NS (50 * UL_MS)
/* The longest back-off and a dead connection, as for operations, and then a slow disk. */
#define SERVED_NS (150 * SECOND)
#define CLOSE_NS (15 * SECOND)

bool
faults_allowed(const struct run *run)
{
	return run->mode == MODE_FAULTS && !run->services->recovering;
}

uint64_t
any_delay(struct run *run, uint32_t calm_us)
{
	uint32_t most_us = ONE_OF(run, 1, calm_us / 10, calm_us);

	if (faults_allowed(run) && chance(run, 10))
		most_us = ONE_OF(run, 20000, 400000, 3000000);
	return below(run, most_us) * UINT64_C(1000);
}

void *
app_add(struct host *host, unsigned core, const struct app_kind *kind, size_t size)
{
	struct services *services = host->run->services;
	struct app *app = sim_heap_alloc(services, size);

	REQUIRE(host->run, services->app_count < MAX_APPS, "too many servers and clients");
	services->apps[services->app_count++] = app;
	app->kind = kind;
	app->run = host->run;
	app->host = host;
	app->core = core;
	return app;
}

void *
app_add_client(struct run *run, const struct app_kind *kind, size_t size)
{
	struct host *host = any_host(run);
	unsigned core = host_net_core(host), clients = 0;

	for (unsigned i = 0; i < run->services->app_count; i++) {
		const struct app *app = run->services->apps[i];

		clients += app->host == host && app->core == core && !app->kind->is_server;
	}
	return clients < MAX_CLIENTS_ON_CORE ? app_add(host, core, kind, size) : NULL;
}

static void
trace(const struct app *app, const char *what)
{
	SIM_TRACE(app->run->world, "the %s on core %u.%u %s", app->kind->name,
		  app->host->node->number, app->core, what);
}

static int
run_as_owner(struct app *app, int (*fn)(struct app *app))
{
	struct memory_owner before = memory_set_owner(
		(struct memory_owner){app->run->world, &app->allocations, fn == app->kind->open});
	int rc = fn(app);

	memory_set_owner(before);
	return rc;
}

static void
set_closed(struct app *app)
{
	struct run *run = app->run;

	REQUIRE(run, app->allocations.count == 0, "leak: the %s on core %u.%u leaves %zu bytes",
		app->kind->name, app->host->node->number, app->core,
		app->allocations.blocks[0].size);
	app->state = APP_CLOSED;
	app->open_at = run->world->now + any_delay(run, 1000);
}

static void
try_open(struct app *app)
{
	int rc = run_as_owner(app, app->kind->open);

	if (rc == 0) {
		trace(app, "opens");
		app->state = APP_OPEN;
		return;
	}
	REQUIRE(app->run,
		(rc == -EAGAIN || (rc == -EHOSTUNREACH && app->run->kind != KIND_PLAIN)) &&
			!app->run->undisturbed,
		"the %s does not open: %d", app->kind->name, rc);
	set_closed(app);
	app->open_at += REOPEN_NS;
}

void
app_begin_close(struct app *app)
{
	if (app->state != APP_OPEN)
		return;
	trace(app, "begins to close");
	app->state = APP_CLOSING;
}

static bool
try_close(struct app *app)
{
	if (run_as_owner(app, app->kind->close) != 0)
		return false;
	trace(app, "has closed");
	set_closed(app);
	return true;
}

static uint64_t
step_app(struct app *app)
{
	const struct sim_world *world = app->run->world;

	if (!host_can_call(app->host, app->core))
		return UINT64_MAX;
	if (app->state == APP_CLOSING)
		try_close(app);
	if (app->state == APP_CLOSED) {
		if (app->run->services->retired ||
		    app->host->node->execs[app->core].state != SIM_RUNNING)
			return UINT64_MAX;
		if (app->open_at <= world->now)
			try_open(app);
	}
	if (app->state == APP_CLOSED)
		return app->open_at;
	return app->kind->poll != NULL ? app->kind->poll(app) : UINT64_MAX;
}

uint64_t
services_step(struct run *run, uint64_t limit)
{
	for (unsigned i = 0; i < run->services->app_count; i++) {
		uint64_t due = step_app(run->services->apps[i]);

		limit = UL_MIN(limit, due);
	}
	return limit;
}

void
services_plan(struct run *run)
{
	run->services = sim_heap_alloc(run, sizeof(*run->services));
	run->services->next_id = FIRST_ID;
	run->services->percent = ONE_OF(run, 30, 60, 100);
	if (chance(run, 20))
		calls_plan(run);
	if (chance(run, 20))
		volumes_plan(run);
}

void
services_act(struct run *run)
{
	const struct services *services = run->services;
	struct app *app;

	if (services->app_count == 0 || !chance(run, services->percent))
		return;
	services_step(run, 0);
	app = services->apps[below(run, services->app_count)];
	if (app->state != APP_OPEN || !host_can_call(app->host, app->core))
		return;
	if (faults_allowed(run) && chance(run, 3))
		app_begin_close(app);
	else if (app->kind->act != NULL)
		app->kind->act(app);
}

void
services_core_stopped(struct host *host, unsigned core)
{
	const struct services *services = host->run->services;

	for (unsigned i = 0; i < services->app_count; i++) {
		struct app *app = services->apps[i];

		if (app->host != host || app->core != core || app->state == APP_CLOSED)
			continue;
		app_begin_close(app);
		REQUIRE(host->run, try_close(app),
			"stop: the %s on core %u.%u cannot be destroyed, though that has stopped",
			app->kind->name, host->node->number, core);
	}
}

void
services_crashed(struct host *host, enum sim_crash how)
{
	const struct services *services = host->run->services;

	for (unsigned i = 0; i < services->app_count; i++) {
		struct app *app = services->apps[i];

		if (app->host != host)
			continue;
		if (app->kind->crashed != NULL)
			app->kind->crashed(app, how);
		memory_free_all(&app->allocations);
		set_closed(app);
	}
}

void
app_ended(struct app *app, struct pending *pending, int status)
{
	struct run *run = app->run;

	SIM_TRACE(run->world, "#%u: callback, status %d", pending->id, status);
	sim_note(run->world, (uint64_t)pending->id << 32 | (uint32_t)status);
	REQUIRE(run, !ul_list_empty(&pending->link),
		"one callback: #%u gets a second one, or one though it was refused", pending->id);
	REQUIRE(run, !run->in_call && run->world->current == &app->host->node->execs[app->core],
		"one callback: that of #%u does not come from its core's ulnet_poll()",
		pending->id);
	REQUIRE(run, run->world->now <= pending->limit,
		"deadline: the callback of #%u is over a second late", pending->id);
	rails_check_prompt(pending);
	ul_list_remove(&pending->link);
}

void
app_cancelled(struct pending *pending)
{
	SIM_TRACE(pending->host->run->world, "#%u: cancel", pending->id);
	pending->cancelled = true;
	pending->limit = UL_MIN(pending->limit, host_stall_end(pending->host) + SECOND);
}

/* A client that has yet to be served, or NULL. */
static const struct app *
probe_clients(struct run *run)
{
	const struct app *unserved = NULL;

	for (unsigned i = 0; i < run->services->app_count; i++) {
		struct app *app = run->services->apps[i];

		if (app->kind->probe != NULL && (app->state != APP_OPEN || !app->kind->probe(app)))
			unserved = app;
	}
	return unserved;
}

static void
finish_calls(struct run *run)
{
	while (!ul_list_empty(&run->open_calls))
		run_step(run, UINT64_MAX);
}

static void
recover(struct run *run)
{
	uint64_t limit = run->world->now + SERVED_NS;
	const struct app *app;

	for (uint64_t wait = UL_MS; (app = probe_clients(run)) != NULL; wait += wait / 2) {
		REQUIRE(run, run->world->now < limit,
			"recovery: the %s on core %u.%u is not served", app->kind->name,
			app->host->node->number, app->core);
		run_pass_time(run, UL_MIN(wait, 5 * SECOND));
	}
}

static void
close_all(struct run *run, bool servers)
{
	uint64_t limit = run->world->now + CLOSE_NS;

	for (unsigned i = 0; i < run->services->app_count; i++) {
		struct app *app = run->services->apps[i];

		if (app->kind->is_server != servers)
			continue;
		app_begin_close(app);
		while (app->state != APP_CLOSED) {
			REQUIRE(run, run->world->now < limit,
				"stop: the %s on core %u.%u is never destroyed", app->kind->name,
				app->host->node->number, app->core);
			run_step(run, run->world->now + UL_MS);
		}
	}
}

static void
retire(struct run *run)
{
	finish_calls(run);
	run->services->retired = true;
	close_all(run, false);
	close_all(run, true);
	for (unsigned i = 0; i < run->services->app_count; i++)
		if (run->services->apps[i]->kind->retire != NULL)
			run->services->apps[i]->kind->retire(run->services->apps[i]);
	run->services->app_count = 0;
}

void
services_faults_ended(struct run *run)
{
	run->services->recovering = true;
	/* With so low a max_exposed, the apps would leave no room for the recovery checks. */
	for (unsigned i = 0; i < run->host_count; i++)
		if (run->hosts[i].node->config.max_exposed == FEW_EXPOSED)
			retire(run);
}

void
services_finish(struct run *run)
{
	SIM_TRACE(run->world, "PHASE the services recover");
	finish_calls(run);
	recover(run);
	retire(run);
}
