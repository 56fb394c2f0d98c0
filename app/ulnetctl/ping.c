/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl ping: sent by the process that owns the local NID, or else by an engine of our own. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "output.h"
#include "search.h"

#define FEATURE_MULTI_RAIL 8
#define IDLE_SLEEP_US 100
#define DEFAULT_TIMEOUT_MS 5000

/* A ping by our own engine. @answer has errno, features and nids. */
struct own_ping {
	const struct options *options;
	json_t *answer;
};

static void
on_reply(const struct ulnet_event *event, void *arg)
{
	struct own_ping *ping = arg;
	json_t *nids = json_array();

	for (uint32_t i = 0; event->status == 0 && i < event->ping->count; i++)
		json_array_append_new(nids, json_string(NID_TEXT(&event->ping->entries[i].nid)));
	ping->answer = json_pack("{si si so}", "errno", event->status, "features",
				 event->status == 0 ? (int)event->ping->features : 0, "nids", nids);
}

static int
ping_on(struct ulnet_core *core, struct own_ping *ping)
{
	uint64_t deadline = app_now_ns() + ping->options->timeout_ms * APP_MS;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = ping->options->peer,
		.fn = on_reply,
		.arg = ping,
		.timeout_ms = ping->options->timeout_ms,
	};
	int rc;

	while ((rc = ulnet_ping(core, &op, NULL)) == -EAGAIN && app_now_ns() < deadline)
		if (ulnet_poll(core) == 0)
			app_sleep_us(IDLE_SLEEP_US);
	while (rc == 0 && ping->answer == NULL)
		if (app_stopping())
			ulnet_core_drain(core);
		else if (ulnet_poll(core) == 0)
			app_sleep_us(IDLE_SLEEP_US);
	return rc;
}

static int
ping_alone(const struct options *options, json_t **answer)
{
	struct app_node_opts opts = options->node;
	struct own_ping ping = {.options = options};
	struct ulnet_core *core;
	struct app_node node;
	int rc;

	/* A process that only dials can ping the owner of its own address, such as a kernel. */
	if (ulnet_nid_equal(&opts.nid, &options->peer))
		opts.nid = (struct ulnet_nid){0};
	opts.brief = true;
	app_hold_log();
	rc = app_node_start(&opts, &options->peer, NULL, &node);
	if (rc != 0)
		return rc;
	rc = ulnet_core_attach(node.engine, 0, &core);
	if (rc == 0) {
		rc = ping_on(core, &ping);
		ulnet_core_detach(core);
	}
	ulnet_engine_destroy(node.engine);
	*answer = rc == 0 ? ping.answer : json_pack("{si}", "errno", rc);
	return 0;
}

static int
ping_through(const struct options *options, const struct process *owner, json_t **answer)
{
	json_t *response, *error;

	if (options->node.settings[0] != NULL)
		app_error(0, "warning: process %d sends the ping, with its own port and tunables",
			  owner->pid);
	response = process_exchange(owner, "ping",
				    json_pack("{ss si}", "nid", NID_TEXT(&options->peer),
					      "timeout_ms", options->timeout_ms),
				    options->timeout_ms);
	error = json_object_get(response, "error");
	*answer = error != NULL ? json_pack("{sI}", "errno", process_errno(error))
				: json_incref(json_object_get(response, "result"));
	json_decref(response);
	return *answer != NULL ? 0 : APP_EXIT_FAILURE;
}

/* The local NID that reaches @peer, or the wildcard if any will do. No packet is sent. */
static struct ulnet_nid
nid_toward(const struct ulnet_nid *peer)
{
	struct sockaddr_in addr = {AF_INET, htons(1), {htonl(peer->addr[0])}, {0}};
	struct ulnet_nid own = {0};
	socklen_t size = sizeof(addr);
	int fd;

	if ((peer->type != ULNET_NET_TCP && peer->type != ULNET_NET_O2IB) ||
	    peer->addr[0] >> 24 == IN_LOOPBACKNET)
		return own;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return own;
	if (connect(fd, (struct sockaddr *)&addr, size) == 0 &&
	    getsockname(fd, (struct sockaddr *)&addr, &size) == 0) {
		own = *peer;
		own.addr[0] = ntohl(addr.sin_addr.s_addr);
	}
	close(fd);
	return own;
}

static const char *
fix_for(int error)
{
	switch (-error) {
	case EHOSTUNREACH:
		return "give a --nid on its net";
	case EHOSTDOWN:
		return "an earlier dial failed, so try again in a while";
	case EAGAIN:
		return "no data core of the sending process took it, so see whether that polls";
	case ECANCELED:
	case ESHUTDOWN:
		return "the sending process was told to stop";
	default:
		return "check that it runs, on the same port, and admits this node";
	}
}

static int
print_failure(const struct options *options, int error)
{
	char descr[APP_LINE_SIZE];

	snprintf(descr, sizeof(descr), "failed to ping %s: %s", NID_TEXT(&options->peer),
		 strerror(-error));
	output(options, INDENT_PING,
	       json_pack("{s[{sn si ss}]}", "manage", "ping", "errno", error, "descr", descr));
	return app_error(APP_EXIT_FAILURE, "%s: %s", descr, fix_for(error));
}

static int
print_answer(const struct options *options, const json_t *answer)
{
	const json_t *nids = json_object_get(answer, "nids");
	json_t *list, *primary;

	if (number_at(answer, "errno") != 0)
		return print_failure(options, (int)number_at(answer, "errno"));
	list = json_array();
	for (size_t i = 0; i < json_array_size(nids); i++)
		json_array_append_new(list, json_pack("{sO}", "nid", json_array_get(nids, i)));
	primary = json_array_size(nids) > 0 ? json_incref(json_array_get(nids, 0))
					    : json_string(NID_TEXT(&options->peer));
	return output(options, INDENT_PING,
		      json_pack("{s[{so sb so}]}", "ping", "primary nid", primary, "Multi-Rail",
				(number_at(answer, "features") & FEATURE_MULTI_RAIL) != 0,
				"peer_ni", list));
}

static int
ping_and_print(const struct options *options)
{
	struct ulnet_nid own = options->node.nid;
	struct process owner = {.fd = -1};
	json_t *answer = NULL;
	int rc = 0;

	if (own.type == ULNET_NET_ANY && !names_a_process(options))
		own = nid_toward(&options->peer);
	if (own.type != ULNET_NET_ANY || names_a_process(options))
		rc = process_find_owner(options, &own, &owner);
	if (rc != 0)
		return rc;
	if (owner.nids != NULL)
		rc = ping_through(options, &owner, &answer);
	else if (options->peer.type == ULNET_NET_LO ||
		 (own.type == ULNET_NET_SHM && ulnet_nid_equal(&own, &options->peer)))
		rc = app_error(APP_EXIT_FAILURE,
			       "ulnetctl would only answer itself, since it finds no process that "
			       "owns %s: start one, or ping from another --nid",
			       NID_TEXT(&options->peer));
	else
		rc = ping_alone(options, &answer);
	process_close(&owner);
	if (rc == 0)
		rc = print_answer(options, answer);
	json_decref(answer);
	return rc;
}

int
run_ping(const struct options *options)
{
	struct options timed = *options;

	if (timed.timeout_ms == 0)
		timed.timeout_ms = DEFAULT_TIMEOUT_MS;
	return ping_and_print(&timed);
}
