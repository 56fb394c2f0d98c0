/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's telemetry commands, each a view of a command in the table. They run on threads of DPDK's,
 * and a negative result is sent as null.
 *
 * DPDK silently drops what exceeds 16 KiB in a reply or 127 bytes in a member, and garbles text
 * that is not ASCII. So replies are small, and long lists come in pages.
 */
#include "engine/telemetry/telemetry.h"

#include <signal.h>
#include <stdio.h>

#include "control/json.h"
#include "control/table.h"
#include "util/dpdk.h"
#include "util/ranges.h"

#define PAGE_PEERS 64 /* of under 200 bytes each */

/* The parameters of a telemetry command are [NID[,NUMBER]]. */
struct request {
	json_t *params; /* for the table's command */
	bool has_number;
	uint32_t number;
};

/* Run a command of the table, and return the new reference that is to be sent, or NULL. */
typedef json_t *view_fn(const char *method, const struct request *request);

static json_t *
as_it_is(const char *method, const struct request *request)
{
	json_t *result;

	ul_table_run(method, request->params, &result);
	return result;
}

/* Return the member @part of @whole, and release the rest. */
static json_t *
keep_only(json_t *part, json_t *whole)
{
	json_incref(part);
	json_decref(whole);
	return part;
}

static json_t *
net_without_ranges(const char *method, const struct request *request)
{
	json_t *net = as_it_is(method, request);

	ul_json_set(&net, "allow_count",
		    ul_json_count(json_array_size(json_object_get(net, "allow"))));
	json_object_del(net, "allow");
	return net;
}

static json_t *
one_range(const char *method, const struct request *request)
{
	json_t *net = as_it_is(method, request);

	return keep_only(json_array_get(json_object_get(net, "allow"), request->number), net);
}

static json_t *
socket_path(const char *method, const struct request *request)
{
	json_t *process = as_it_is(method, request);

	return keep_only(json_object_get(process, "socket"), process);
}

/* DPDK 22.11 has no array of objects, so the peers get numbers as keys. */
static json_t *
page_of_peers(const char *method, const struct request *request)
{
	json_t *peers, *page;

	if (json_object_set_new(request->params, "limit", json_integer(PAGE_PEERS)) != 0)
		return NULL;
	peers = as_it_is(method, request);
	page = peers != NULL ? json_object() : NULL;
	for (size_t i = 0; i < json_array_size(peers); i++) {
		char key[24];

		snprintf(key, sizeof(key), "%zu", i);
		ul_json_set(&page, key, json_incref(json_array_get(peers, i)));
	}
	json_decref(peers);
	return page;
}

static json_t *
ping_with_errno(const char *method, const struct request *request)
{
	json_t *result;
	int rc;

	if (request->has_number &&
	    json_object_set_new(request->params, "timeout_ms", json_integer(request->number)) != 0)
		return NULL;
	rc = ul_table_run(method, request->params, &result);
	if (rc == -EINVAL)
		return NULL;
	if (rc != 0)
		result = json_object();
	ul_json_set(&result, "errno", json_integer(rc == UL_NO_SUCH_COMMAND ? -ESHUTDOWN : rc));
	return result;
}

static const struct view {
	const char *name;
	const char *method;
	const char *nid_param; /* the parameter of @method that gets the NID, or NULL */
	view_fn *fn;
	const char *help;
} views[] = {
	{"/ulnet/nids", "nid_list", NULL, as_it_is,
	 "Lists the NIDs of this process. Takes no parameters"},
	{"/ulnet/net", "net_get", "nid", net_without_ranges,
	 "Describes a net and its tunables. Parameters: NID"},
	{"/ulnet/allow", "net_get", "nid", one_range,
	 "Returns a range of a net's allow list. Parameters: NID,INDEX"},
	{"/ulnet/peers", "peer_list", "after", page_of_peers,
	 "Lists the next 64 peers. Parameters: none, or the last NID of the page before"},
	{"/ulnet/stats", "stats_get", "nid", as_it_is,
	 "Returns the counters. Parameters: none, or a NID"},
	{"/ulnet/ping", "ping", "nid", ping_with_errno,
	 "Pings a node. Parameters: NID[,MILLISECONDS]"},
	{"/ulnet/socket", "process_get", NULL, socket_path,
	 "Returns the path of the control socket. Takes no parameters"},
};

static bool
read_params(const struct view *view, const char *params, struct request *request)
{
	size_t length = params != NULL ? strcspn(params, ",") : 0;
	const char *end;

	if (params == NULL || view->nid_param == NULL)
		return true;
	if (json_object_set_new(request->params, view->nid_param, json_stringn(params, length)) !=
	    0)
		return false;
	if (params[length] == '\0')
		return true;
	request->has_number = true;
	end = ul_number_parse(params + length + 1, UINT32_MAX, &request->number);
	return end != NULL && *end == '\0';
}

static void
add_text(struct rte_tel_data *dict, const char *name, const char *text)
{
	char plain[RTE_TEL_MAX_STRING_LEN];

	snprintf(plain, sizeof(plain), "%s", text);
	for (char *c = plain; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
			*c = '?';
	rte_tel_data_add_dict_string(dict, name, plain);
}

static void
convert_array(struct rte_tel_data *to, const json_t *array)
{
	bool numbers = json_is_integer(json_array_get(array, 0));

	rte_tel_data_start_array(to, numbers ? RTE_TEL_INT_VAL : RTE_TEL_STRING_VAL);
	for (size_t i = 0; i < json_array_size(array); i++) {
		const json_t *item = json_array_get(array, i);

		if (numbers)
			rte_tel_data_add_array_int(to, (int)json_integer_value(item));
		else
			rte_tel_data_add_array_string(to, json_string_value(item));
	}
}

static void convert(struct rte_tel_data *to, json_t *value);

static void
add_member(struct rte_tel_data *dict, const char *name, json_t *value)
{
	json_int_t number = json_integer_value(value);
	struct rte_tel_data *inner;

	if (json_is_string(value)) {
		add_text(dict, name, json_string_value(value));
	} else if (number < 0) {
		rte_tel_data_add_dict_int(dict, name, (int)number);
	} else if (json_is_integer(value)) {
		ul_dpdk_dict_add_uint(dict, name, (uint64_t)number);
	} else if ((inner = rte_tel_data_alloc()) != NULL) {
		convert(inner, value);
		if (rte_tel_data_add_dict_container(dict, name, inner, 0) != 0)
			rte_tel_data_free(inner);
	}
}

static void
convert(struct rte_tel_data *to, json_t *value)
{
	if (json_is_string(value)) {
		rte_tel_data_string(to, json_string_value(value));
	} else if (json_is_array(value)) {
		convert_array(to, value);
	} else {
		rte_tel_data_start_dict(to);
		for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
			add_member(to, json_object_iter_key(at), json_object_iter_value(at));
	}
}

static int
answer(const char *name, const char *params, struct rte_tel_data *reply)
{
	struct request request = {.params = json_object()};
	json_t *result = NULL;
	sigset_t all;

	/* Block SIGPIPE: DPDK writes the reply on this thread, and the client may have left. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (const struct view *view = views; view < views + UL_COUNT(views); view++)
		if (strcmp(name, view->name) == 0 && read_params(view, params, &request))
			result = view->fn(view->method, &request);
	json_decref(request.params);
	if (result == NULL)
		return -EINVAL;
	convert(reply, result);
	json_decref(result);
	return 0;
}

int
ul_telemetry_register(void)
{
	static size_t registered; /* DPDK cannot unregister a command */

	for (; registered < UL_COUNT(views); registered++)
		if (rte_telemetry_register_cmd(views[registered].name, answer,
					       views[registered].help) != 0)
			return UL_FAIL(-ENOMEM, "out of memory for the telemetry commands");
	return 0;
}
