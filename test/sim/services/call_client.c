/* SPDX-License-Identifier: BSD-3-Clause */
/* Clients of the request layer: their random calls, and the checks of each result. */
#include "sim/heap.h"
#include "sim/services/call.h"

#define PI_BLOCK 512
#define PROBE_RESERVE 400 /* calls reserved for the recovery checks */

struct client {
	struct app app;
	struct calls *calls;
	struct ulnet_client *client;
	struct call *latest;
	bool served; /* since the faults ended */
};

static void start_call(struct client *client);

static struct slice
any_slice(struct run *run, const struct call *call)
{
	uint32_t unit = UL_MAX(call->pi.block_size, 1U), units = call->bulk_length / unit;
	uint32_t first = chance(run, 50) ? 0 : below(run, units);

	return (struct slice){first * unit, between(run, 1, units - first) * unit};
}

static void
choose_work(struct run *run, struct call *call)
{
	uint32_t asked = workload_size(run), answered = workload_size(run);

	call->message_length = UL_MIN(asked, ULNET_MAX_MESSAGE - (uint32_t)sizeof(uint32_t));
	call->reply_length = UL_MIN(answered, ULNET_MAX_MESSAGE);
	call->reply_status = -(int)ONE_OF(run, 0, 0, 0, ENOSPC, 4095);
	if (chance(run, 30))
		return;
	call->bulk_length = chance(run, 30) ? between(run, 8192, MAX_BULK)
					    : between(run, 1, chance(run, 50) ? 600 : MAX_BULK);
	if (chance(run, 20)) {
		call->pi = (struct ulnet_pi){.size = sizeof(call->pi),
					     .block_size = PI_BLOCK,
					     .ref_tag = below(run, 1000)};
		call->bulk_length = UL_ROUND_UP(call->bulk_length, PI_BLOCK);
	}
	call->access = chance(run, 50) ? ULNET_BULK_PULL : ULNET_BULK_PULL | ULNET_BULK_PUSH;
	if (call->access == ULNET_BULK_PULL) {
		/* Such a bulk travels with its request, or behind it if the service pulls it whole.
		 */
		call->pull = chance(run, 80) ? (struct slice){0, call->bulk_length}
					     : any_slice(run, call);
		return;
	}
	if (chance(run, 50))
		call->pull = any_slice(run, call);
	if (chance(run, 30))
		call->push = any_slice(run, call);
	if (chance(run, 40))
		call->reply_data = any_slice(run, call).length;
	if (call->reply_data != 0 && chance(run, 50))
		call->reply_length = 0;
}

static void
check_bulk(struct run *run, const struct call *call, const struct ulnet_call_result *result)
{
	const uint8_t *sent = pattern(call->base.id + 1);
	uint8_t expected[MAX_BULK];

	memcpy(expected, pattern(call->base.id), call->bulk_length);
	memcpy(expected + call->push.offset, sent + call->push.offset, call->push.length);
	memcpy(expected, sent, call->reply_data);
	REQUIRE(run,
		result->pushed == call->push.length + call->reply_data &&
			buffer_holds(&call->base.buffer, 0, expected, call->bulk_length),
		"data: the bulk buffer of #%u is not as its service left it", call->base.id);
	run->tally->bytes_checked += call->bulk_length;
}

static void
check_reply(struct run *run, const struct call *call, const struct ulnet_call_result *result)
{
	int status = call->transfer_status != 0 ? call->transfer_status : call->reply_status;

	if (!call->ran) {
		REQUIRE(run, result->status == -ESHUTDOWN && !run->undisturbed,
			"data: #%u has the reply %d, but was not run", call->base.id,
			result->status);
		return;
	}
	if (call->aborted && result->status == -ECANCELED)
		return;
	REQUIRE(run, call->replied && result->status == status,
		"data: #%u has the reply %d, which its service did not give", call->base.id,
		result->status);
	REQUIRE(run,
		result->length == call->reply_length &&
			memcmp(result->message, pattern(call->base.id + 1), result->length) == 0,
		"data: the reply to #%u has the wrong message", call->base.id);
	if (call->transfer_status == 0)
		check_bulk(run, call, result);
}

static void
on_result(const struct ulnet_call_result *result, void *arg)
{
	struct call *call = arg;
	struct client *client = (struct client *)call->client;
	struct run *run = client->app.run;

	app_ended(&client->app, &call->base, result->status);
	if (result->replied)
		check_reply(run, call, result);
	else
		REQUIRE(run, result->status < 0 && !run->undisturbed,
			"no fault: #%u ends with %d and no reply", call->base.id, result->status);
	buffer_release(&call->base.buffer, call->base.core);
	run->tally->calls_answered += result->replied;
	client->served |= result->replied && call->ran && run->services->recovering;
	if (run->busy && client->app.state == APP_OPEN && chance(run, 20))
		start_call(client);
}

static struct call *
create_call(struct client *client)
{
	struct app *app = &client->app;
	struct call *call = sim_heap_alloc(client, sizeof(*call));

	pending_init(&call->base, app->host, app->core, app->run->services->next_id);
	/* Three patterns: for its bulk buffer, its reply, and a pull's sink. */
	app->run->services->next_id += 3;
	call->client = app;
	call->from = names_of(app->host, client->calls->address);
	choose_work(app->run, call);
	if (call->bulk_length != 0)
		buffer_create(&call->base.buffer, app->host, app->core, call->bulk_length,
			      &call->pi, pattern(call->base.id));
	return call;
}

static void
start_call(struct client *client)
{
	struct run *run = client->app.run;
	uint32_t index = client->calls->count;
	uint8_t message[ULNET_MAX_MESSAGE];
	struct ulnet_call args = {.size = sizeof(args), .message = message, .fn = on_result};
	struct call *call;
	int rc;

	if (index >= MAX_CALLS - (run->services->recovering ? 0 : PROBE_RESERVE))
		return;
	args.arg = call = create_call(client);
	memcpy(message, &index, sizeof(index));
	memcpy(message + sizeof(index), pattern(call->base.id), call->message_length);
	args.length = (uint32_t)sizeof(index) + call->message_length;
	args.timeout_ms = run->undisturbed      ? CALM_TIMEOUT_MS
			  : faults_allowed(run) ? ONE_OF(run, 3, 100, 1000, 5000)
						: 3000;
	if (call->bulk_length != 0) {
		args.access = call->access;
		args.bulk = call->base.buffer.buf;
	}
	run->in_call = true;
	rc = ulnet_call_start(client->client, &args, &call->base.handle);
	run->in_call = false;
	SIM_TRACE(run->world, "#%u: call from core %u.%u, bulk %u, %u ms: %d", call->base.id,
		  client->app.host->node->number, client->app.core, call->bulk_length,
		  args.timeout_ms, rc);
	if (rc != 0) {
		REQUIRE(run, rc == -EAGAIN || (rc == -ESHUTDOWN && !run->undisturbed),
			"#%u is refused with %d", call->base.id, rc);
		buffer_release(&call->base.buffer, call->base.core);
		return;
	}
	client->latest = client->calls->all[client->calls->count++] = call;
	run->tally->calls++;
	pending_begin(&call->base, &run->open_calls, args.timeout_ms);
}

static void
cancel_latest(struct client *client)
{
	struct pending *pending = &client->latest->base;
	bool open = !ul_list_empty(&pending->link);
	int rc = ulnet_call_cancel(client->client, pending->handle);

	REQUIRE(client->app.run, rc == (open ? 0 : -ENOENT), "cancelling #%u returns %d",
		pending->id, rc);
	if (open)
		app_cancelled(pending);
}

static void
client_act(struct app *app)
{
	struct client *client = (struct client *)app;

	if (client->latest != NULL && faults_allowed(app->run) && chance(app->run, 10))
		cancel_latest(client);
	else
		for (unsigned count = ONE_OF(app->run, 1, 1, 1, 4); count != 0; count--)
			start_call(client);
}

static bool
client_probe(struct app *app)
{
	struct client *client = (struct client *)app;

	if (!client->served &&
	    (client->latest == NULL || ul_list_empty(&client->latest->base.link)))
		start_call(client);
	return client->served;
}

static int
client_open(struct app *app)
{
	struct client *client = (struct client *)app;
	struct ulnet_client_opts opts = {
		.size = sizeof(opts),
		.portal = CALL_PORTAL,
		.server = rail_nid(client->calls->address),
		.calls = ONE_OF(app->run, 1, 4, 12),
	};

	client->latest = NULL;
	return ulnet_client_create(app_core(app), &opts, &client->client);
}

static int
client_close(struct app *app)
{
	return ulnet_client_destroy(((struct client *)app)->client);
}

void
calls_plan(struct run *run)
{
	static const struct app_kind kind = {
		.name = "client",
		.open = client_open,
		.close = client_close,
		.act = client_act,
		.probe = client_probe,
	};
	struct calls *calls = sim_heap_alloc(run, sizeof(*calls));

	calls->server = any_listener(run);
	calls->address = any_service_address(calls->server);
	for (unsigned count = between(run, 1, 3); count != 0; count--)
		call_service_add(calls, host_net_core(calls->server));
	for (unsigned count = between(run, 1, 3); count != 0; count--) {
		struct client *client = app_add_client(run, &kind, sizeof(*client));

		if (client == NULL)
			continue;
		client->calls = calls;
	}
}
