/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ulnet-target in a random run. It serves on each core that has the net. Its disk is slow, fails,
 * loses its cache with the host, or is swapped for another while the target restarts.
 */
#include "sim/heap.h"
#include "sim/services/process.h"
#include "sim/services/volume.h"

struct server {
	struct volume *volume;
	struct process *process;
	struct app *cores[MAX_CORES]; /* NULL without the net */
	bool stopping;
};

struct server_core {
	struct app app;
	struct server *server;
	bool is_first;
	uint64_t due; /* when its disk next ends operations, or 0 */
};

static bool
is_swapped(const struct server *server)
{
	return server->volume->swaps % 2 != 0;
}

/* As in ulnet-target, the cores stop together. */
static void
begin_stop(struct server *server)
{
	server->stopping = true;
	for (unsigned i = 0; i < MAX_CORES; i++)
		if (server->cores[i] != NULL)
			app_begin_close(server->cores[i]);
}

static void
poll_disk(struct server *server, unsigned core)
{
	struct history *history = &server->volume->history;

	REQUIRE(history->run, !is_swapped(server) || !process_has_io(server->process, core),
		"volume identity: a client reaches the other disk behind the name");
	if (process_poll_disk(server->process, core))
		history_lose_cache(history, process_cached(server->process));
	else
		history_check_disk(history, process_cached(server->process));
}

/* Finish all disk work now. The real target waits for that, but a simulated stop cannot. */
static void
drain_disks(struct server *server)
{
	for (bool busy = true; busy;) {
		busy = false;
		for (unsigned i = 0; i < MAX_CORES; i++) {
			busy |= process_hurry_core(server->process, i);
			if (process_has_disk_work(server->process, i)) {
				poll_disk(server, i);
				busy = true;
			}
		}
	}
}

static uint64_t
core_poll(struct app *app)
{
	struct server_core *core = (struct server_core *)app;
	struct server *server = core->server;
	struct run *run = app->run;

	if (app->host->node->execs[app->core].state != SIM_RUNNING) {
		begin_stop(server);
		drain_disks(server);
	}
	if (run->services->recovering &&
	    (is_swapped(server) || process_needs_restart(server->process)))
		begin_stop(server);
	if (run->services->recovering && !server->stopping)
		process_restore_volume(server->process);
	if (core->due != 0 && core->due <= run->world->now) {
		core->due = 0;
		if (process_has_disk_work(server->process, app->core))
			poll_disk(server, app->core);
	}
	if (!process_has_disk_work(server->process, app->core))
		return UINT64_MAX;
	if (core->due == 0)
		core->due = run->world->now + any_delay(run, 300);
	return core->due;
}

static void
core_act(struct app *app)
{
	struct server *server = ((struct server_core *)app)->server;

	if (chance(app->run, 3))
		process_grow(server->process);
	if (chance(app->run, 3))
		process_reset_access(server->process);
	if (!faults_allowed(app->run) || !process_restore_volume(server->process))
		return;
	if (chance(app->run, is_swapped(server) ? 30 : 2))
		begin_stop(server);
	else if (chance(app->run, 2))
		faults_crash(app->host);
	else if (chance(app->run, 5))
		process_plan_disk_error(server->process);
	else if (chance(app->run, 3))
		process_remove_volume(server->process);
	else if (chance(app->run, 50))
		process_withhold_buffers(server->process,
					 ONE_OF(app->run, 5, 50, 500, 900) * UL_MS);
}

static int
core_open(struct app *app)
{
	struct server *server = ((struct server_core *)app)->server;
	struct run *run = app->run;

	if (!process_runs(server->process)) {
		bool had_clients = server->volume->history.count != 0;

		if (is_swapped(server) || (faults_allowed(run) && had_clients && chance(run, 25)))
			server->volume->swaps++;
		run->tally->disk_swaps += is_swapped(server);
		if (process_start(server->process, is_swapped(server)) != 0)
			return -EAGAIN;
		server->stopping = false;
	}
	return server->stopping ? -EAGAIN : process_add_core(server->process, app->core);
}

static int
core_close(struct app *app)
{
	struct server *server = ((struct server_core *)app)->server;

	begin_stop(server);
	if (app->host->node->execs[app->core].state == SIM_STOPPED)
		drain_disks(server);
	return process_remove_core(server->process, app->core);
}

/* Only the first core ends the process, as the other cores' memory is not freed yet. */
static void
core_crashed(struct app *app, enum sim_crash how)
{
	struct server_core *core = (struct server_core *)app;
	struct process *process = core->server->process;
	struct history *history = &core->server->volume->history;

	if (!core->is_first)
		return;
	process_crash(process, how);
	if (how == SIM_CRASH_HOST) {
		history_lose_cache(history, process_cached(process));
		app->run->tally->power_losses++;
	} else {
		history_check_disk(history, process_cached(process));
	}
}

static void
core_retire(struct app *app)
{
	struct server_core *core = (struct server_core *)app;

	if (core->is_first)
		process_destroy(core->server->process);
}

void
volume_target_add(struct volume *volume)
{
	static const struct app_kind kind = {
		.name = "target",
		.is_server = true,
		.open = core_open,
		.close = core_close,
		.crashed = core_crashed,
		.act = core_act,
		.poll = core_poll,
		.retire = core_retire,
	};
	struct host *host = volume->server;
	struct server *server = sim_heap_alloc(volume, sizeof(*server));

	server->volume = volume;
	server->process = process_create(host->node, VOLUME_NAME, VOLUME_SIZE);
	volume->durable = process_durable(server->process);
	for (unsigned i = 0; i < MAX_CORES; i++) {
		struct server_core *core;

		if (!(host->net_cores >> i & 1))
			continue;
		core = app_add(host, i, &kind, sizeof(*core));
		core->server = server;
		core->is_first = host->net_cores % (1U << i) == 0;
		server->cores[i] = &core->app;
	}
}
