/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The server's side of the tests `request` and `volume`. A request can arrive on any core, so it
 * says all that its answer needs.
 */
#include "services.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "protocol.h"

struct call {
	struct services_core *owner;
	struct iovec piece;
	struct buffer buffer;
	uint64_t key;
	bool verify; /* then @piece is a pool buffer */
};

static void
release(struct ulnet_request *request, int status, void *arg)
{
	struct call *call = arg;

	(void)request;
	(void)status;
	if (call->verify)
		ulnet_buf_put(call->owner->core, call->piece.iov_base);
}

static void
answer(struct ulnet_request *request, int status)
{
	ulnet_request_reply(request, &(struct ulnet_reply){.size = sizeof(struct ulnet_reply),
							   .status = status});
}

static void
on_pulled(struct ulnet_request *request, int status, void *arg)
{
	struct call *call = arg;

	if (status == 0 && call->verify && !pattern_holds(&call->buffer, call->key))
		status = STATUS_WRONG;
	release(request, status, call);
	answer(request, status);
}

static int
reply_with_data(struct ulnet_request *request, struct call *call)
{
	struct ulnet_reply reply = {.size = sizeof(reply), .data = call->buffer.buf, .arg = call};

	if (call->verify) {
		pattern_fill(&call->buffer, call->key);
		reply.fn = release;
	}
	return ulnet_request_reply(request, &reply);
}

static void
on_call(struct ulnet_request *request, void *arg)
{
	const struct call_message *message = request->message;
	bool reads = request->access == ULNET_BULK_PUSH;
	uint32_t size = request->bulk_length;
	struct call *call = request->context;
	struct services_core *self = arg;
	void *data = reads ? self->source : self->sink;
	int rc;

	if (request->length != sizeof(*message) || size > ULNET_MAX_PAYLOAD || size == 0) {
		answer(request, size == 0 ? 0 : -EPROTO);
		return;
	}
	call->owner = self;
	call->key = le64toh(message->key);
	call->verify = le64toh(message->flags) & FLAG_VERIFY;
	if (call->verify && ulnet_buf_get(self->core, size, &data) != 0) {
		ulnet_request_defer(request);
		return;
	}
	call->piece = (struct iovec){data, size};
	call->buffer = (struct buffer){
		.buf = {.addr = data, .length = size},
		.pieces = &call->piece,
		.piece_count = 1,
	};
	if (le64toh(message->flags) & FLAG_PI)
		call->buffer.buf.pi = &protocol_pi;
	rc = reads ? reply_with_data(request, call)
		   : ulnet_request_pull(request, 0, &call->buffer.buf, on_pulled, call);
	if (rc != 0)
		on_pulled(request, rc, call);
}

static int
serve_requests(struct services_core *self)
{
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = PORTAL_SERVICE,
		.context_size = sizeof(struct call),
		.fn = on_call,
		.arg = self,
	};
	int rc = 0;

	if (self->source == NULL)
		rc = ulnet_mem_alloc(engine_of(self->core), 2 * (size_t)ULNET_MAX_PAYLOAD,
				     ULNET_NODE_ANY, &self->source);
	if (rc != 0 || self->service != NULL)
		return rc;
	self->sink = (char *)memset(self->source, 1, ULNET_MAX_PAYLOAD) + ULNET_MAX_PAYLOAD;
	return ulnet_service_create(self->core, &opts, &self->service);
}

static int
serve_volumes(struct services_core *self)
{
	struct services *shared = self->shared;
	int rc = 0;

	pthread_mutex_lock(&shared->lock);
	if (shared->target == NULL)
		rc = ulnet_target_create(engine_of(self->core), &shared->target);
	pthread_mutex_unlock(&shared->lock);
	if (rc == 0 && !self->serves_volumes)
		rc = ulnet_target_start(shared->target, self->core);
	self->serves_volumes = rc == 0;
	return rc;
}

int
services_start(struct services_core *self, enum test test)
{
	self->shared->wanted |= 1U << test;
	self->tried |= 1U << test;
	return test == TEST_REQUEST ? serve_requests(self) : serve_volumes(self);
}

/* If a core cannot start a service, the cores that have it serve that core's requests too. */
void
services_follow(struct services_core *self)
{
	unsigned missing = self->shared->wanted & ~self->tried;

	if (UNLIKELY(missing != 0))
		services_start(self, (enum test)__builtin_ctz(missing));
}

void
services_stop(struct services_core *self)
{
	while (self->service != NULL && ulnet_service_destroy(self->service) == -EAGAIN)
		ulnet_poll(self->core);
	while (self->serves_volumes &&
	       ulnet_target_stop(self->shared->target, self->core) == -EAGAIN)
		ulnet_poll(self->core);
}

void
services_destroy(struct services *services)
{
	if (services->target != NULL)
		ulnet_target_destroy(services->target);
}

static void
copy_in_memory(void *memory, struct ulnet_backend_io *io)
{
	int status = 0;

	if (io->op == ULNET_BACKEND_READ)
		memcpy(io->buf, (char *)memory + io->offset, io->length);
	else if (io->op == ULNET_BACKEND_WRITE)
		memcpy((char *)memory + io->offset, io->buf, io->length);
	else if (io->op != ULNET_BACKEND_FLUSH)
		status = -ENOTSUP;
	ulnet_backend_complete(io, status);
}

int
services_add_volume(struct services_core *self, uint64_t id, const struct workload *work)
{
	static const struct ulnet_backend backend = {
		.size = sizeof(backend),
		.kind = "memory",
		.submit = copy_in_memory,
		.close = free,
	};
	char name[VOLUME_NAME_SIZE];
	struct ulnet_target_volume_opts opts = {
		.size = sizeof(opts),
		.flags = ULNET_TARGET_NO_CACHE | (work->pi ? ULNET_VOLUME_PI : 0U),
		.name = volume_name(id, name),
		.capacity = work->working_set - (work->pi ? work->working_set % PI_BLOCK : 0),
		.backend = &backend,
		.arg = malloc(work->working_set),
	};
	int rc;

	if (opts.arg == NULL)
		return -ENOMEM;
	memset(opts.arg, 1, work->working_set);
	rc = ulnet_target_add_volume(self->shared->target, &opts);
	if (rc != 0)
		free(opts.arg);
	return rc;
}

void
services_remove_volume(struct services_core *self, uint64_t id)
{
	char name[VOLUME_NAME_SIZE];

	ulnet_target_remove_volume(self->shared->target, volume_name(id, name));
}
