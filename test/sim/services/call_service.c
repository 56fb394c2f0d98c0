/* SPDX-License-Identifier: BSD-3-Clause */
/* A service that checks each request, delays it, and moves the bulk data that the call asks for. */
#include "sim/services/call.h"

#define MAX_HELD 16

enum stage {
	STAGE_PULL,
	STAGE_PUSH,
	STAGE_REPLY,
};

struct service {
	struct app app;
	struct calls *calls;
	struct ulnet_service *service;
	struct ul_list idle; /* jobs that have no transfer under way */
};

/* The context of a request. */
struct job {
	struct ul_list link;
	struct service *service;
	struct ulnet_request *request;
	struct call *call;
	enum stage stage; /* the next stage */
	uint64_t due;
	struct buffer buffer;
};

static void
pause_job(struct job *job)
{
	struct run *run = job->service->app.run;

	job->due = run->world->now + any_delay(run, 2000);
	ul_list_append(&job->service->idle, &job->link);
}

static const struct ulnet_buf *
take_buffer(struct job *job, struct slice slice, unsigned contents)
{
	struct app *app = &job->service->app;
	struct ulnet_pi pi = job->call->pi;

	if (pi.block_size != 0)
		pi.ref_tag += slice.offset / pi.block_size;
	buffer_create(&job->buffer, app->host, app->core, slice.length, &pi,
		      pattern(contents) + slice.offset);
	return &job->buffer.buf;
}

static void
end_transfer(struct job *job, int status)
{
	struct app *app = &job->service->app;

	REQUIRE(app->run, status == 0 || !app->run->undisturbed,
		"no fault: a transfer of #%u fails with %d", job->call->base.id, status);
	buffer_release(&job->buffer, app->core);
	job->call->transfer_status = status;
	job->stage = status != 0 ? STAGE_REPLY : job->stage + 1;
	pause_job(job);
}

static void
on_transferred(struct ulnet_request *request, int status, void *arg)
{
	struct job *job = arg;
	const struct call *call = job->call;
	struct run *run = job->service->app.run;

	REQUIRE(run, request == job->request && job->buffer.host != NULL,
		"one callback: a transfer of #%u gets another", call->base.id);
	if (status == 0 && job->stage == STAGE_PULL) {
		REQUIRE(run,
			buffer_holds(&job->buffer, 0, pattern(call->base.id) + call->pull.offset,
				     call->pull.length),
			"data: a pull of #%u has the wrong bytes", call->base.id);
		run->tally->bytes_checked += call->pull.length;
	}
	end_transfer(job, status);
}

static void
on_replied(struct ulnet_request *request, int status, void *arg)
{
	struct job *job = arg;

	(void)request;
	(void)status;
	buffer_release(&job->buffer, job->service->app.core);
}

static void
reply(struct job *job)
{
	struct call *call = job->call;
	struct ulnet_reply reply = {
		.size = sizeof(reply),
		.status = call->transfer_status != 0 ? call->transfer_status : call->reply_status,
		.message = pattern(call->base.id + 1),
		.length = call->reply_length,
		.fn = on_replied,
		.arg = job,
	};
	int rc;

	if (call->transfer_status == 0 && call->reply_data != 0)
		reply.data =
			*take_buffer(job, (struct slice){0, call->reply_data}, call->base.id + 1);
	SIM_TRACE(job->service->app.run->world, "#%u: reply %d", call->base.id, reply.status);
	call->replied = true;
	rc = ulnet_request_reply(job->request, &reply);
	REQUIRE(job->service->app.run, rc == 0, "the reply to #%u is refused: %d", call->base.id,
		rc);
}

static void
advance(struct job *job)
{
	const struct app *app = &job->service->app;
	struct call *call = job->call;
	int rc = 0;

	/* A detached core gives out no buffers. */
	if (app->host->node->execs[app->core].state == SIM_STOPPED) {
		call->transfer_status = -ESHUTDOWN;
		job->stage = STAGE_REPLY;
	}
	if (job->stage == STAGE_PULL && call->pull.length == 0)
		job->stage = STAGE_PUSH;
	if (job->stage == STAGE_PUSH && call->push.length == 0)
		job->stage = STAGE_REPLY;
	if (job->stage == STAGE_PULL)
		rc = ulnet_request_pull(job->request, call->pull.offset,
					take_buffer(job, call->pull, call->base.id + 2),
					on_transferred, job);
	else if (job->stage == STAGE_PUSH)
		rc = ulnet_request_push(job->request, call->push.offset,
					take_buffer(job, call->push, call->base.id + 1),
					on_transferred, job);
	else
		reply(job);
	if (rc != 0)
		end_transfer(job, rc);
	else if (job->buffer.host != NULL && faults_allowed(app->run) && chance(app->run, 3))
		call->aborted = ulnet_request_abort(job->request) == 0;
}

static struct call *
check_request(const struct service *service, const struct ulnet_request *request)
{
	struct run *run = service->app.run;
	const uint8_t *message = request->message;
	struct call *call;
	uint32_t index;

	memcpy(&index, message, sizeof(index));
	REQUIRE(run, request->length >= sizeof(index) && index < service->calls->count,
		"data: a request that nobody has sent");
	call = service->calls->all[index];
	SIM_TRACE(run->world, "#%u: request", call->base.id);
	REQUIRE(run, !call->ran, "at most once: #%u is run again", call->base.id);
	REQUIRE(run,
		request->length == sizeof(index) + call->message_length &&
			memcmp(message + sizeof(index), pattern(call->base.id),
			       call->message_length) == 0 &&
			request->bulk_length == call->bulk_length &&
			names_include(&call->from, &request->peer),
		"data: the request of #%u is not what was sent", call->base.id);
	REQUIRE(run, request->deadline_ns >= call->base.deadline,
		"deadline: the service gives up on #%u before its client", call->base.id);
	return call;
}

static void
on_request(struct ulnet_request *request, void *arg)
{
	struct service *service = arg;
	struct job *job = request->context;

	*job = (struct job){
		.service = service,
		.request = request,
		.call = check_request(service, request),
	};
	if (chance(service->app.run, 5)) {
		REQUIRE(service->app.run, ulnet_request_defer(request) == 0,
			"#%u cannot be deferred", job->call->base.id);
		return;
	}
	job->call->ran = true;
	service->app.run->tally->requests_run++;
	if (chance(service->app.run, 70))
		advance(job);
	else
		pause_job(job);
}

/* Advance the jobs that are due by @time, and return when the next one is. */
static uint64_t
advance_due(struct service *service, uint64_t time)
{
	uint64_t next = UINT64_MAX;

	for (struct ul_list *link = service->idle.next; link != &service->idle;) {
		struct job *job = UL_CONTAINER(link, struct job, link);

		if (job->due > time) {
			next = UL_MIN(next, job->due);
			link = link->next;
			continue;
		}
		ul_list_remove(link);
		advance(job);
		link = service->idle.next;
	}
	return next;
}

static uint64_t
service_poll(struct app *app)
{
	return advance_due((struct service *)app, app->run->world->now);
}

static int
service_open(struct app *app)
{
	struct service *service = (struct service *)app;
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = CALL_PORTAL,
		.requests = ONE_OF(app->run, 1, 2, 5, MAX_HELD),
		.window = ONE_OF(app->run, 0, 0, 2),
		.context_size = sizeof(struct job),
		.fn = on_request,
		.arg = service,
	};

	ul_list_init(&service->idle);
	return ulnet_service_create(app_core(app), &opts, &service->service);
}

static int
service_close(struct app *app)
{
	struct service *service = (struct service *)app;

	if (ulnet_service_destroy(service->service) == 0)
		return 0;
	advance_due(service, UINT64_MAX);
	return ulnet_service_destroy(service->service);
}

void
call_service_add(struct calls *calls, unsigned core)
{
	static const struct app_kind kind = {
		.name = "service",
		.is_server = true,
		.open = service_open,
		.close = service_close,
		.poll = service_poll,
	};
	struct service *service = app_add(calls->server, core, &kind, sizeof(*service));

	service->calls = calls;
}
