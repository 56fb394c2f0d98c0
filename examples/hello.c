/* SPDX-License-Identifier: BSD-3-Clause */
/* Expose a buffer and PUT a greeting into it. Another process would use the same NID and bits. */
#include <stdio.h>
#include <string.h>
#include <ulnet/ulnet.h>

enum {
	PORTAL = 40,
	MATCH_BITS = 0x1234,
	WAITING = 1
};

static char greeting[] = "hello, world";
static char inbox[64];
static int status = WAITING;

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	if (event->type == ULNET_EVENT_PUT && event->status == 0)
		printf("received \"%.*s\"\n", (int)event->length, inbox + event->offset);
	if (event->type == ULNET_EVENT_PUT_DONE)
		status = event->status;
}

/* Runs on a data core. Callbacks run inside ulnet_poll(). */
static int
run(struct ulnet_core *core, void *arg)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT,
		.portal = PORTAL,
		.match_bits = MATCH_BITS,
		.buf = {.addr = inbox, .length = sizeof(inbox)},
		.fn = on_event,
	};
	struct ulnet_op put = {
		.size = sizeof(put),
		.flags = ULNET_PUT_ACK,
		.peer = *(const struct ulnet_nid *)arg,
		.portal = PORTAL,
		.match_bits = MATCH_BITS,
		.buf = {.addr = greeting, .length = sizeof(greeting) - 1},
		.fn = on_event,
	};
	ulnet_handle_t exposed;
	int rc = ulnet_expose(core, &exposure, &exposed);

	if (rc == 0)
		rc = ulnet_put(core, &put, NULL);
	while (rc == 0 && status == WAITING)
		ulnet_poll(core);
	return rc != 0 ? rc : status;
}

int
main(void)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_engine *engine;
	struct ulnet_net *net;
	int rc;

	/* The defaults: one data core, and a free NID on shared memory. */
	if (ulnet_engine_create(NULL, &engine) != 0 || ulnet_net_add(engine, NULL, &net) != 0) {
		fprintf(stderr, "hello: %s\n", ulnet_last_error());
		return 1;
	}
	ulnet_net_get_info(net, &info);
	rc = ulnet_launch(engine, run, &info.nid);
	if (rc != 0)
		fprintf(stderr, "hello: %s\n", strerror(-rc));
	ulnet_engine_destroy(engine);
	return rc != 0;
}
