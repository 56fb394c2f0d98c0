/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying a client. */
#include "request/client.h"

#include <stdlib.h>
#include <sys/random.h>
#include <ulnet/net.h>

#include "util/log.h"
#include "util/sized.h"

#define DEFAULT_CALLS 128
#define DEFAULT_TIMEOUT_MS 30000

static void
free_client(struct ulnet_client *client)
{
	for (uint32_t i = 0; client->calls != NULL && i < client->opts.calls; i++)
		ulnet_timer_destroy(client->calls[i].timer);
	ulnet_timer_destroy(client->retry);
	ulnet_timer_destroy(client->idle);
	ulnet_timer_destroy(client->backoff);
	free(client->messages);
	free(client->calls);
	free(client);
}

static int
allocate_calls(struct ulnet_client *client)
{
	int rc = 0;

	ul_list_init(&client->free);
	ul_list_init(&client->queued);
	ul_list_init(&client->deferred);
	client->messages = malloc(client->opts.calls * sizeof(*client->messages));
	client->calls = calloc(client->opts.calls, sizeof(*client->calls));
	if (client->calls == NULL || client->messages == NULL ||
	    ulnet_timer_create(client->core, rq_on_retry, client, &client->retry) != 0 ||
	    ulnet_timer_create(client->core, rq_on_idle, client, &client->idle) != 0 ||
	    ulnet_timer_create(client->core, rq_on_backoff, client, &client->backoff) != 0)
		rc = -ENOMEM;
	for (uint32_t i = 0; rc == 0 && i < client->opts.calls; i++) {
		struct rq_call *call = &client->calls[i];

		call->client = client;
		call->id = i;
		call->messages = &client->messages[i];
		ul_list_append(&client->free, &call->link);
		rc = ulnet_timer_create(client->core, rq_on_deadline, call, &call->timer);
	}
	return rc != 0 ? UL_FAIL(rc, "no memory for %u calls: ask for fewer", client->opts.calls)
		       : 0;
}

static int
expose_replies(struct ulnet_client *client)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.peer = client->opts.server,
		.portal = ULNET_REPLY_PORTAL,
		.max_size = sizeof(struct rq_reply),
		.fn = rq_on_reply,
		.arg = client,
	};
	int rc;

	/* The id is random, so that replies to an earlier process with this NID do not match. */
	if (getrandom(&client->id, sizeof(client->id), 0) != sizeof(client->id))
		return UL_FAIL(-EIO, "getrandom() failed: allow that system call");
	exposure.match_bits = client->id;
	rc = ulnet_expose(client->core, &exposure, &client->replies);
	return rc != 0 ? UL_FAIL(rc, "cannot take replies on this core: %s", strerror(-rc)) : 0;
}

static int
read_opts(struct ulnet_core *core, const struct ulnet_client_opts *given,
	  struct ulnet_client_opts *opts)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	char nid[ULNET_NID_STRLEN];
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_client_opts, gone_arg));

	if (rc != 0)
		return UL_FAIL(rc, "the client's options have the wrong size");
	if (!rq_is_service_portal(opts->portal) || opts->calls > RQ_MAX_CALLS)
		return UL_FAIL(-EINVAL, "a client takes a portal from 1 to 62, and up to %u calls",
			       RQ_MAX_CALLS);
	ulnet_core_get_info(core, &info);
	rc = ulnet_nid_distance(info.engine, &opts->server);
	if (rc < 0)
		return UL_FAIL(rc, "no net or route reaches %s: add one",
			       ulnet_nid_format(&opts->server, nid, sizeof(nid)));
	if (opts->calls == 0)
		opts->calls = DEFAULT_CALLS;
	if (opts->timeout_ms == 0)
		opts->timeout_ms = DEFAULT_TIMEOUT_MS;
	return 0;
}

int
ulnet_client_create(struct ulnet_core *core, const struct ulnet_client_opts *opts,
		    struct ulnet_client **created)
{
	struct ulnet_client *client;
	int rc;

	if (core == NULL || created == NULL)
		return UL_FAIL(-EINVAL, "a client needs a core");
	client = calloc(1, sizeof(*client));
	if (client == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a client: free some");
	client->core = core;
	client->window = 1;
	client->backoff_ms = 1;
	rc = read_opts(core, opts, &client->opts);
	if (rc == 0)
		rc = allocate_calls(client);
	if (rc == 0)
		rc = expose_replies(client);
	if (rc != 0) {
		free_client(client);
		return rc;
	}
	*created = client;
	return 0;
}

int
ulnet_client_destroy(struct ulnet_client *client)
{
	if (client == NULL)
		return -EINVAL;
	if (!client->stopping) {
		client->stopping = true;
		for (uint32_t i = 0; i < client->opts.calls; i++)
			rq_abort_call(&client->calls[i], -ECANCELED);
		ulnet_cancel(client->core, client->replies);
		ulnet_cancel(client->core, client->watch);
	}
	if (client->busy != 0 || client->replies != 0)
		return -EAGAIN;
	free_client(client);
	return 0;
}
