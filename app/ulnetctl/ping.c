/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ulnetctl ping and discover. A ping is sent by the process that owns the local NID, or else by an
 * engine of our own.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/config.h"
#include "output.h"
#include "search.h"

#define FEATURE_MULTI_RAIL 8
#define IDLE_SLEEP_US 100
#define DEFAULT_TIMEOUT_MS 5000

/* A ping by our own engine. @answer has errno, features and nids. */
struct own_ping {
	const struct options *options;
	const struct ulnet_nid *peer;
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
		.peer = *ping->peer,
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
ping_alone(const struct options *options, const struct ulnet_nid *peer, json_t **answer)
{
	struct app_node_opts opts = options->node;
	struct own_ping ping = {.options = options, .peer = peer};
	struct ulnet_core *core;
	struct app_node node;
	int rc;

	/* A process that only dials can ping the owner of its own address, such as a kernel. */
	if (ulnet_nid_equal(&opts.nid, peer))
		opts.nid = (struct ulnet_nid){0};
	opts.brief = true;
	app_hold_log();
	rc = app_node_start(&opts, peer, NULL, &node);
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

/* Have @process ping or discover @peer. */
static int
ask(const struct options *options, const struct process *process, const struct ulnet_nid *peer,
    json_t **answer)
{
	json_t *params =
		json_pack("{ss si sO*}", "nid", NID_TEXT(peer), "timeout_ms", options->timeout_ms,
			  "source", json_object_get(options->params, "source"));
	json_t *response =
		process_exchange(process, options->command->noun, params, options->timeout_ms);
	const json_t *error = json_object_get(response, "error");

	*answer = error != NULL ? json_pack("{sI}", "errno", process_errno(error))
				: json_incref(json_object_get(response, "result"));
	json_decref(response);
	return *answer != NULL ? 0 : APP_EXIT_FAILURE;
}

/* The address from which the host routes to @to, or "". No packet is sent. */
static void
address_toward(const struct addrinfo *to, char *text, socklen_t room)
{
	int fd = socket(to->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_storage own;
	socklen_t size = sizeof(own);

	if (fd < 0)
		return;
	if (connect(fd, to->ai_addr, to->ai_addrlen) == 0 &&
	    getsockname(fd, (struct sockaddr *)&own, &size) == 0)
		getnameinfo((struct sockaddr *)&own, size, text, room, NULL, 0, NI_NUMERICHOST);
	close(fd);
}

/* The local NID that reaches @peer, or the wildcard if any will do. */
static struct ulnet_nid
nid_toward(const struct ulnet_nid *peer)
{
	struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM}, *to;
	char text[ULNET_NID_STRLEN], address[INET6_ADDRSTRLEN] = "";
	struct ulnet_nid host = *peer, own = {0};

	if ((peer->type != ULNET_NET_TCP && peer->type != ULNET_NET_O2IB) ||
	    (!ulnet_nid_is_ipv6(peer) && peer->addr[0] >> 24 == IN_LOOPBACKNET))
		return own;
	host.process = 0;
	ulnet_nid_format(&host, text, sizeof(text));
	text[strcspn(text, "@")] = '\0';
	if (getaddrinfo(text, "1", &numeric, &to) != 0)
		return own;
	address_toward(to, address, sizeof(address));
	freeaddrinfo(to);
	if (ulnet_nid_parse(address, &own) != 0)
		return (struct ulnet_nid){0};
	own.type = peer->type;
	own.number = peer->number;
	return own;
}

/* Open the only running process, if it has a route to the net of @peer. */
static void
find_by_route(const struct options *options, const struct ulnet_nid *peer, struct process *process)
{
	json_t *response;

	if (!process_try_node(options, process))
		return;
	response = process_exchange(process, "route_list",
				    json_pack("{ss}", "net", net_of(NID_TEXT(peer))), 0);
	if (json_array_size(json_object_get(response, "result")) == 0)
		process_close(process);
	json_decref(response);
}

/* Open the process that should ping @peer, if there is one. Returns the exit status. */
static int
find_sender(const struct options *options, const struct ulnet_nid *peer, struct process *sender)
{
	struct ulnet_nid own = options->node.nid;
	int status = 0;

	if (own.type != ULNET_NET_ANY || names_a_process(options))
		return process_find_owner(options, &own, sender);
	own = nid_toward(peer);
	if (own.type != ULNET_NET_ANY)
		status = process_find_owner(options, &own, sender);
	if (status == 0 && sender->nids == NULL && options->node.files[0] == NULL)
		find_by_route(options, peer, sender);
	return status;
}

static int
ping_one(const struct options *given, const struct ulnet_nid *peer, json_t **answer)
{
	struct options options = *given;
	const struct ulnet_nid *own = &options.node.nid;
	struct process sender = {.fd = -1};
	int status;

	if (own->type == ULNET_NET_ANY && is_given(&options, "source") && !options.as_lnetctl)
		ulnet_nid_parse(text_at(options.params, "source"), &options.node.nid);
	if (!names_a_process(&options))
		app_config_take_nid(&options.node, peer);
	status = options.as_lnetctl ? process_choose_node(&options, &sender)
				    : find_sender(&options, peer, &sender);
	if (status != 0)
		return status;
	if (sender.nids != NULL && options.node.settings[0] != NULL)
		app_error(0, "warning: process %d sends the ping, with its own port and tunables",
			  sender.pid);
	if (sender.nids != NULL)
		status = ask(&options, &sender, peer, answer);
	else if (peer->type == ULNET_NET_LO ||
		 (own->type == ULNET_NET_SHM && ulnet_nid_equal(own, peer)))
		status = app_error(
			APP_EXIT_FAILURE,
			"ulnetctl would only answer itself, since it finds no process that "
			"owns %s: start one, or ping from another --nid",
			NID_TEXT(peer));
	else if (is_given(&options, "source") &&
		 strcmp(text_at(options.params, "source"), NID_TEXT(own)) != 0)
		status = app_error(APP_EXIT_USAGE, "no process owns the --nid, so --source cannot "
						   "be another NID: give one of them");
	else
		status = ping_alone(&options, peer, answer);
	process_close(&sender);
	return status;
}

static int
discover_one(const struct options *options, const struct ulnet_nid *peer, json_t **answer)
{
	struct process process;
	int status = process_choose_node(options, &process);

	if (status == 0)
		status = ask(options, &process, peer, answer);
	process_close(&process);
	return status;
}

static const char *
fix_for(int error)
{
	switch (-error) {
	case EHOSTUNREACH:
		return "give a --nid on its net, or add a route";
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

static void
add_failure(json_t *tree, const char *verb, const char *peer, int error)
{
	char descr[APP_LINE_SIZE];

	snprintf(descr, sizeof(descr), "failed to %s %s: %s", verb, peer, strerror(-error));
	json_array_append_new(member_of(tree, "manage", json_array),
			      json_pack("{sn si ss}", verb, "errno", error, "descr", descr));
	app_error(0, "%s: %s", descr, fix_for(error));
}

static void
add_answer(json_t *tree, const char *verb, json_t *peer, const json_t *answer)
{
	const json_t *nids = json_object_get(answer, "nids");
	bool multi_rail = (number_at(answer, "features") & FEATURE_MULTI_RAIL) != 0 ||
			  json_is_true(json_object_get(answer, "multi_rail"));
	json_t *list = json_array();

	for (size_t i = 0; i < json_array_size(nids); i++)
		json_array_append_new(list, json_pack("{sO}", "nid", json_array_get(nids, i)));
	json_array_append_new(member_of(tree, verb, json_array),
			      json_pack("{sO sb so}", "primary nid",
					json_array_size(nids) > 0 ? json_array_get(nids, 0) : peer,
					"Multi-Rail", multi_rail, "peer_ni", list));
}

typedef int reach_fn(const struct options *options, const struct ulnet_nid *peer, json_t **answer);

/* A peer that does not answer is only noted. Any other failure ends the list. */
static int
reach_all(const struct options *options, const json_t *peers, reach_fn *reach, json_t *tree)
{
	const char *verb = options->command->noun;
	int status = 0;

	for (size_t i = 0; status == 0 && i < json_array_size(peers); i++) {
		json_t *text = json_array_get(peers, i), *answer = NULL;
		struct ulnet_nid peer;

		if (i > 0 && app_stopping())
			return app_error(APP_EXIT_FAILURE, "interrupted");
		ulnet_nid_parse(json_string_value(text), &peer);
		status = reach(options, &peer, &answer);
		if (status == 0 && number_at(answer, "errno") != 0)
			add_failure(tree, verb, json_string_value(text),
				    (int)number_at(answer, "errno"));
		else if (status == 0)
			add_answer(tree, verb, text, answer);
		json_decref(answer);
	}
	return status;
}

static int
reach_and_print(const struct options *given, reach_fn *reach)
{
	static json_t *peers; /* still reachable if a wrong NID ends the program */
	int silent = given->as_lnetctl ? LNETCTL_EXIT_NO_ANSWER : APP_EXIT_FAILURE, status, printed;
	struct options options = *given;
	json_t *tree;

	if (options.operands[0] == NULL)
		app_usage_error("%s needs a NID, such as 192.0.2.1@o2ib", options.command->noun);
	if (options.timeout_ms == 0)
		options.timeout_ms = DEFAULT_TIMEOUT_MS;
	peers = json_array();
	for (const char *const *list = options.operands; *list != NULL; list++)
		options_add_nids(peers, options.command->noun, *list);
	tree = json_object();
	status = reach_all(&options, peers, reach, tree);
	json_decref(peers);
	if (status == 0 && json_object_get(tree, "manage") != NULL)
		status = silent;
	printed = json_object_size(tree) > 0 ? output_sections(&options, json_incref(tree)) : 0;
	json_decref(tree);
	return status != 0 ? status : printed;
}

int
run_ping(const struct options *options)
{
	if (options->verbose != 0)
		ulnet_log_set_level(ULNET_LOG_INFO);
	return reach_and_print(options, ping_one);
}

int
run_discover(const struct options *options)
{
	if (options->as_lnetctl && options->operands[0] == NULL)
		app_set_usage_status(LNETCTL_EXIT_NO_ANSWER);
	return reach_and_print(options, discover_one);
}
