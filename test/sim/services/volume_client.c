/* SPDX-License-Identifier: BSD-3-Clause */
/* Clients of the volume: their random I/Os, whose results go into its history. */
#include "sim/heap.h"
#include "sim/services/volume.h"

#define PROBE_RESERVE 400 /* changes reserved for the recovery checks */
#define HOT_CELLS 12      /* most I/Os fall in these cells, so that they overlap */

struct client {
	struct app app;
	struct volume *volume;
	struct ulnet_volume *handle;
	struct opening opening;
	unsigned swaps; /* volume->swaps when the open began */
	uint32_t timeout_ms;
	uint64_t capacity;  /* at the latest change */
	struct ul_list ios; /* under way, the latest last */
	/* The recovery's next operation, or 0 once a write, a flush and a read have succeeded. */
	enum ulnet_volume_op probe;
};

struct io {
	struct pending base;
	struct ul_list link;
	struct client *client;
	struct ulnet_volume_io args;
	struct cell_range cells;
	uint32_t submitted;
	struct change_record *change; /* NULL for a read or a flush */
	struct ulnet_volume_extents *extents;
	bool is_probe;
};

static void submit_any(struct client *client);

static void
check_read(struct io *io)
{
	const struct buffer *buffer = &io->base.buffer;
	uint8_t data[VOLUME_SIZE], *at = data;

	for (unsigned i = 0; i < buffer->span_count; i++)
		at = mempcpy(at, buffer->spans[i].iov_base, buffer->spans[i].iov_len);
	history_check_read(&io->client->volume->history, io->base.id, io->submitted, io->cells,
			   data);
	io->client->app.run->tally->volume_reads_checked++;
}

/* What is said to read as zero must be allowed to. */
static void
check_extents(struct io *io)
{
	static const uint8_t zeroes[VOLUME_SIZE];
	uint32_t at = (uint32_t)io->args.offset;

	for (uint32_t i = 0; i < io->extents->count; i++) {
		const struct ulnet_volume_extent *extent = &io->extents->extents[i];
		struct cell_range cells = {UL_DIV_UP(at, CELL), (at + extent->length) / CELL};

		if (extent->flags & ULNET_VOLUME_ZERO)
			history_check_read(&io->client->volume->history, io->base.id, io->submitted,
					   cells, zeroes);
		at += extent->length;
	}
}

static void
check_success(struct io *io)
{
	struct client *client = io->client;
	struct volume *volume = client->volume;

	if (io->args.op == ULNET_VOLUME_READ) {
		check_read(io);
	} else if (io->args.op == ULNET_VOLUME_EXTENTS) {
		check_extents(io);
	} else if (io->args.op == ULNET_VOLUME_FLUSH) {
		history_check_flush(&volume->history, io->base.id, client->opening, io->submitted,
				    volume->durable);
		client->app.run->tally->volume_flushes++;
	} else if (io->args.flags & ULNET_VOLUME_FUA) {
		history_check_fua(&volume->history, io->change, volume->durable);
	}
}

/* A volume whose writes may have been lost fails every flush, and has to be opened anew. */
static void
continue_probe(struct client *client, int status)
{
	if (status == -EIO)
		app_begin_close(&client->app);
	else if (status == 0 && client->probe == ULNET_VOLUME_WRITE)
		client->probe = ULNET_VOLUME_FLUSH;
	else if (status == 0)
		client->probe = client->probe == ULNET_VOLUME_FLUSH ? ULNET_VOLUME_READ : 0;
}

static void
on_io(int status, void *arg)
{
	struct io *io = arg;
	struct client *client = io->client;
	struct run *run = client->app.run;

	app_ended(&client->app, &io->base, status);
	ul_list_remove(&io->link);
	REQUIRE(run,
		status == 0 || (status < 0 && !run->undisturbed) ||
			(status == -ENOTSUP && (io->args.flags & ULNET_VOLUME_FAST_ZERO)),
		"no fault: #%u fails with %d", io->base.id, status);
	if (io->change != NULL)
		history_end(&client->volume->history, io->change, status == 0);
	if (status == 0)
		check_success(io);
	buffer_release(&io->base.buffer, io->base.core);
	if (io->is_probe)
		continue_probe(client, status);
	if (run->busy && client->app.state == APP_OPEN && chance(run, 40))
		submit_any(client);
}

static struct cell_range
any_cells(struct run *run)
{
	unsigned first = below(run, chance(run, 70) ? HOT_CELLS : CELLS);
	unsigned count = between(run, 1, ONE_OF(run, 1, 4, 8, 8, 48));
	unsigned unit = chance(run, 50) ? 512 / CELL : 1;

	first -= first % unit;
	return (struct cell_range){first, UL_MIN(first + UL_ROUND_UP(count, unit), CELLS)};
}

static void
give_memory(struct io *io, const uint8_t *contents)
{
	struct buffer *buffer = &io->base.buffer;

	buffer_create(buffer, io->base.host, io->base.core, io->args.length, &(struct ulnet_pi){0},
		      contents);
	if (buffer->span_count == 1) {
		io->args.addr = buffer->spans[0].iov_base;
	} else {
		io->args.iov = buffer->spans;
		io->args.iov_count = buffer->span_count;
	}
}

static struct io *
create_io(struct client *client, enum ulnet_volume_op op)
{
	struct run *run = client->app.run;
	struct history *history = &client->volume->history;
	struct io *io = sim_heap_alloc(client, sizeof(*io));
	uint8_t data[VOLUME_SIZE];

	pending_init(&io->base, client->app.host, client->app.core, run->services->next_id++);
	io->client = client;
	io->args = (struct ulnet_volume_io){
		.size = sizeof(io->args), .op = op, .fn = on_io, .arg = io};
	io->submitted = history_tick(history);
	if (op == ULNET_VOLUME_FLUSH || op == ULNET_VOLUME_REFRESH)
		return io;
	io->cells = any_cells(run);
	io->args.offset = (uint64_t)io->cells.first * CELL;
	io->args.length = (io->cells.end - io->cells.first) * CELL;
	if (op == ULNET_VOLUME_READ) {
		give_memory(io, pattern(io->base.id));
		return io;
	}
	if (op == ULNET_VOLUME_EXTENTS) {
		io->args.addr = io->extents = sim_heap_alloc(client, sizeof(*io->extents));
		return io;
	}
	io->args.flags = chance(run, 15) ? ULNET_VOLUME_FUA : 0;
	if (op == ULNET_VOLUME_WRITE_ZEROES && chance(run, 50))
		io->args.flags |= ULNET_VOLUME_MAY_TRIM;
	if (op == ULNET_VOLUME_WRITE_ZEROES && chance(run, 30))
		io->args.flags |= ULNET_VOLUME_FAST_ZERO;
	io->change = history_add(
		history,
		(struct change_record){
			.id = io->base.id, .op = op, .cells = io->cells, .by = client->opening},
		data);
	if (op == ULNET_VOLUME_WRITE)
		give_memory(io, data);
	return io;
}

static void
submit(struct client *client, enum ulnet_volume_op op, bool is_probe)
{
	struct run *run = client->app.run;
	struct history *history = &client->volume->history;
	struct io *io;
	int rc;

	if ((client->opening.confirmed == NOT_YET && op != ULNET_VOLUME_READ) ||
	    history->count >= MAX_CHANGES - (is_probe ? 0 : PROBE_RESERVE))
		return;
	io = create_io(client, op);
	io->is_probe = is_probe;
	run->in_call = true;
	rc = ulnet_volume_submit(client->handle, &io->args, &io->base.handle);
	run->in_call = false;
	SIM_TRACE(run->world, "#%u: volume op %d, flags %u, cells %u to %u, from core %u.%u: %d",
		  io->base.id, op, io->args.flags, io->cells.first, io->cells.end,
		  client->app.host->node->number, client->app.core, rc);
	if (rc != 0) {
		REQUIRE(run,
			rc == -EAGAIN ||
				((rc == -ESHUTDOWN || rc == -ENOTCONN) && !run->undisturbed),
			"#%u is refused with %d", io->base.id, rc);
		history->count -= io->change != NULL;
		buffer_release(&io->base.buffer, io->base.core);
		return;
	}
	run->tally->volume_ios++;
	ul_list_append(&client->ios, &io->link);
	pending_begin(&io->base, &run->open_calls, client->timeout_ms);
}

static void
submit_any(struct client *client)
{
	uint32_t kind = below(client->app.run, 100);
	enum ulnet_volume_op op = kind < 50   ? ULNET_VOLUME_WRITE
				  : kind < 74 ? ULNET_VOLUME_READ
				  : kind < 78 ? ULNET_VOLUME_EXTENTS
				  : kind < 80 ? ULNET_VOLUME_REFRESH
				  : kind < 92 ? ULNET_VOLUME_FLUSH
				  : kind < 97 ? ULNET_VOLUME_WRITE_ZEROES
					      : ULNET_VOLUME_DISCARD;

	submit(client, op, false);
}

static void
cancel(struct io *io)
{
	struct client *client = io->client;
	int rc = ulnet_volume_cancel(client->handle, io->base.handle);

	REQUIRE(client->app.run, rc == 0, "cancelling #%u returns %d", io->base.id, rc);
	app_cancelled(&io->base);
}

static void
client_act(struct app *app)
{
	struct client *client = (struct client *)app;

	if (!ul_list_empty(&client->ios) && faults_allowed(app->run) && chance(app->run, 8))
		cancel(UL_CONTAINER(client->ios.prev, struct io, link));
	else
		for (unsigned count = ONE_OF(app->run, 1, 1, 3); count != 0; count--)
			submit_any(client);
}

static bool
client_probe(struct app *app)
{
	struct client *client = (struct client *)app;

	if (client->probe != 0 && ul_list_empty(&client->ios))
		submit(client, client->probe, true);
	return client->probe == 0;
}

/* Close a volume that may have opened the other disk: it could rightly go on using that disk. */
static void
on_opened(int status, void *arg)
{
	struct client *client = arg;
	struct run *run = client->app.run;

	SIM_TRACE(run->world, "the volume opens with %d", status);
	REQUIRE(run, client->opening.confirmed == NOT_YET, "one callback: a volume opens twice");
	REQUIRE(run, status == 0 || !run->undisturbed, "no fault: a volume does not open: %d",
		status);
	if (status == 0 && client->swaps == client->volume->swaps && client->swaps % 2 == 0) {
		client->opening.confirmed = history_tick(&client->volume->history);
		return;
	}
	UL_LIST_FOREACH(link, &client->ios)
		cancel(UL_CONTAINER(link, struct io, link));
	app_begin_close(&client->app);
}

static void
on_changed(int status, void *arg)
{
	struct client *client = arg;
	struct run *run = client->app.run;
	struct ulnet_volume_info info = {.size = sizeof(info)};

	ulnet_volume_get_info(client->handle, &info);
	REQUIRE(run, !run->undisturbed || (status == 0 && info.capacity > client->capacity),
		"no fault: a volume that has not grown is said to have changed: %d", status);
	client->capacity = info.capacity;
}

static int
client_open(struct app *app)
{
	struct client *client = (struct client *)app;
	struct volume *volume = client->volume;
	struct run *run = app->run;
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.depth = ONE_OF(run, 1, 4, 12),
		.target = rail_nid(volume->address),
		.name = VOLUME_NAME,
		.timeout_ms = run->undisturbed ? CALM_TIMEOUT_MS : ONE_OF(run, 300, 3000, 8000),
		.resend_ms = run->undisturbed ? 0 : ONE_OF(run, 100, 100, 1000),
		.fn = on_opened,
		.arg = client,
		.changed_fn = chance(run, 30) ? on_changed : NULL,
	};

	client->opening = (struct opening){history_tick(&volume->history), NOT_YET};
	client->swaps = volume->swaps;
	client->capacity = VOLUME_SIZE;
	client->timeout_ms = opts.timeout_ms;
	return ulnet_volume_open(app_core(app), &opts, &client->handle);
}

static int
client_close(struct app *app)
{
	struct client *client = (struct client *)app;
	struct ulnet_volume_info info = {.size = sizeof(info)};
	int rc;

	ulnet_volume_get_info(client->handle, &info);
	rc = ulnet_volume_close(client->handle);
	if (rc == 0)
		app->run->tally->volume_reconnects += info.reconnects;
	return rc;
}

static void
client_crashed(struct app *app, enum sim_crash how)
{
	struct client *client = (struct client *)app;

	(void)how;
	UL_LIST_FOREACH(link, &client->ios) {
		struct io *io = UL_CONTAINER(link, struct io, link);

		if (io->change != NULL)
			history_end(&client->volume->history, io->change, false);
	}
	ul_list_init(&client->ios);
}

void
volumes_plan(struct run *run)
{
	static const struct app_kind kind = {
		.name = "volume client",
		.open = client_open,
		.close = client_close,
		.crashed = client_crashed,
		.act = client_act,
		.probe = client_probe,
	};
	struct volume *volume = sim_heap_alloc(run, sizeof(*volume));

	volume->server = any_listener(run);
	volume->address = any_service_address(volume->server);
	volume->history.run = run;
	volume_target_add(volume);
	for (unsigned count = between(run, 1, 3); count != 0; count--) {
		struct client *client = app_add_client(run, &kind, sizeof(*client));

		if (client == NULL)
			continue;
		client->volume = volume;
		client->probe = ULNET_VOLUME_WRITE;
		ul_list_init(&client->ios);
	}
}
