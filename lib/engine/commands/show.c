/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that describe nets and counters. */
#include <netinet/in.h>
#include <stdio.h>

#include "engine/commands/commands.h"
#include "link/allow.h"
#include "link/nid.h"

#define VALUE_SIZE 512

static pthread_mutex_t reset_lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *at_reset; /* the counters at the latest stats_reset, or NULL */

/* Find the interface that the parameter "nid" names. *@ni is NULL if that was left out. */
static int
find_ni(const struct ulnet_engine *engine, const json_t *params, struct ulnet_net **ni)
{
	struct ulnet_nid given = ul_command_nid(params, "nid");
	uint64_t nid = ul_nid_pack(&given);

	*ni = ul_ni_find(&engine->links, nid);
	if (ul_command_has(params, "nid") && (*ni == NULL || (*ni)->nid != nid))
		return UL_FAIL(-ENOENT, "%s is not a NID of this process: nid_list has them",
			       ul_json_param(params, "nid"));
	return 0;
}

int
ul_command_nid_list(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_net *nis[UL_MAX_NIS];
	struct ulnet_nid net;
	json_t *nids;
	int rc = ul_command_net(params, &net), count = ulnet_net_list(engine, nis, UL_MAX_NIS);

	if (rc != 0)
		return rc;
	nids = net.type == ULNET_NET_LO ? json_pack("[s]", UL_NID_TEXT(UL_NID_LO)) : json_array();
	for (int i = 0; i < count; i++)
		if (net.type == ULNET_NET_ANY || ul_nid_net(nis[i]->nid) == ul_net_of(&net))
			ul_json_append(&nids, json_string(UL_NID_TEXT(nis[i]->nid)));
	if (nids == NULL || json_array_size(nids) > 0 || net.type == ULNET_NET_ANY)
		return ul_json_result(result, nids);
	json_decref(nids);
	return UL_FAIL(-ENETDOWN, "this process has no net %s", ul_json_param(params, "net"));
}

/* An export that named lo for any 127.x.x.x would read back as 127.0.0.1. */
static void
add_interface(json_t **net, const struct ulnet_net_info *info)
{
	uint32_t addr = info->nid.addr[0];
	bool implied = !ul_nid_is_ipv6(&info->nid) && addr >> 24 == IN_LOOPBACKNET &&
		       addr != INADDR_LOOPBACK;

	if (info->interface[0] != '\0' && !implied)
		ul_json_set(net, "interface", ul_json_text(info->interface));
}

static json_t *
list_tunables(struct ulnet_net *ni)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	json_t *tunables = json_object();
	char value[VALUE_SIZE];

	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		if (strcmp(info.name, "cores") != 0 &&
		    ulnet_net_get_tunable(ni, info.name, value, sizeof(value)) == 0)
			ul_json_set(&tunables, info.name, ul_json_text(value));
	return tunables;
}

/* The cores go in an array, because as text the list could exceed DPDK's limit on a string. */
static json_t *
list_cores(const struct ulnet_net *ni)
{
	json_t *cores = json_array();

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ul_core_set_has(&ni->tunables.cores, i))
			ul_json_append(&cores, json_integer(i));
	return cores;
}

struct ranges {
	const struct ulnet_net *ni;
	json_t *texts;
};

/* Runs on the control thread, which owns the allow list. */
static int
list_ranges(void *arg)
{
	struct ranges *ranges = arg;
	const struct ul_nid_ranges *rest = ranges->ni->allow;

	ranges->texts = json_array();
	for (const char *text; (text = ul_allow_next_text(&rest)) != NULL;)
		ul_json_append(&ranges->texts, ul_json_text(text));
	return 0;
}

static json_t *
priority_of(uint32_t priority)
{
	return json_integer(priority != ULNET_NO_PRIORITY ? (json_int_t)priority : -1);
}

static void
add_counts(json_t **to, const char *prefix, const struct ulnet_message_counts *counts)
{
	const struct {
		const char *suffix;
		uint64_t count;
	} all[] = {
		{"count", counts->put + counts->get + counts->reply + counts->ack},
		{"put", counts->put},
		{"get", counts->get},
		{"reply", counts->reply},
		{"ack", counts->ack},
	};

	for (size_t i = 0; i < UL_COUNT(all); i++) {
		char name[16];

		snprintf(name, sizeof(name), "%s_%s", prefix, all[i].suffix);
		ul_json_set(to, name, ul_json_count(all[i].count));
	}
}

void
ul_command_add_health(json_t **to, const struct ulnet_health *health)
{
	const struct {
		const char *name;
		uint32_t value;
	} numbers[] = {
		{"health", health->value},
		{"ping_count", health->ping_count},
		{"next_ping_ms", health->next_ping_ms},
		{"dropped", health->dropped},
		{"timeouts", health->timeouts},
		{"errors", health->errors},
		{"network_timeouts", health->network_timeouts},
		{"interrupts", health->interrupts},
		{"aborted", health->aborted},
		{"no_route", health->no_route},
	};

	for (size_t i = 0; i < UL_COUNT(numbers); i++)
		ul_json_set(to, numbers[i].name, json_integer(numbers[i].value));
	ul_json_set(to, "net_priority", priority_of(health->net_priority));
	ul_json_set(to, "nid_priority", priority_of(health->priority));
	add_counts(to, "send", &health->sent);
	add_counts(to, "recv", &health->received);
	add_counts(to, "drop", &health->discarded);
}

int
ul_command_net_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_health health = UL_COMMAND_FULL_HEALTH;
	struct ranges ranges = {0};
	struct ulnet_net *ni;
	json_t *net;
	int rc = find_ni(engine, params, &ni);

	if (rc != 0)
		return rc;
	ranges.ni = ni;
	rc = ul_ni_run(ni, list_ranges, &ranges);
	if (rc != 0)
		return rc;
	ulnet_net_get_info(ni, &info);
	net = json_pack("{ss ss so so so si so so}", "nid", UL_NID_TEXT(ni->nid), "status",
			info.up ? "up" : "down", "driver", ul_json_text(info.driver), "device",
			ul_json_text(info.device), "allow", ranges.texts, "engine_cores",
			ni->runtime->core_count, "cores", list_cores(ni), "tunables",
			list_tunables(ni));
	add_interface(&net, &info);
	ul_json_set(&net, "numa_node", json_integer(info.numa_node));
	ulnet_net_get_health(ni, &health);
	ul_command_add_health(&net, &health);
	return ul_json_result(result, net);
}

static json_t *
read_counters(struct ulnet_engine *engine, const struct ulnet_net *ni)
{
	json_t *counters = json_object();

	for (uint32_t i = 0; ulnet_counter_name(i) != NULL; i++) {
		uint64_t value = 0;

		ulnet_counter_read(engine, ni, ULNET_ALL_CORES, ulnet_counter_name(i), &value);
		ul_json_set(&counters, ulnet_counter_name(i), ul_json_count(value));
	}
	return counters;
}

int
ul_command_stats_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_net *ni;
	int rc = find_ni(engine, params, &ni);

	if (rc != 0)
		return rc;
	if (!ul_command_flag(params, "at_reset"))
		return ul_json_result(result, read_counters(engine, ni));
	if (ni != NULL)
		return UL_FAIL(-EINVAL, "at_reset is for all nets together: leave out the nid");
	pthread_mutex_lock(&reset_lock);
	rc = ul_json_result(result, at_reset != NULL ? json_deep_copy(at_reset) : json_object());
	pthread_mutex_unlock(&reset_lock);
	return rc;
}

static void
note_reset(json_t *counters)
{
	pthread_mutex_lock(&reset_lock);
	json_decref(at_reset);
	at_reset = counters;
	pthread_mutex_unlock(&reset_lock);
}

/* The counters themselves go on: each has one writer, and Prometheus wants them only to rise. */
int
ul_command_stats_reset(const json_t *params, json_t **result, void *engine)
{
	json_t *counters;
	int rc = ul_json_result(&counters, read_counters(engine, NULL));

	(void)params;
	(void)result;
	if (rc == 0)
		note_reset(counters);
	return rc;
}

void
ul_command_forget_reset(void)
{
	note_reset(NULL);
}

int
ul_command_latency_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_latency latency;
	struct ulnet_net *ni;
	int rc = find_ni(engine, params, &ni);

	if (rc == 0)
		rc = ulnet_net_get_latency(ni, &latency);
	return rc != 0 ? rc : ul_json_result(result, ul_json_latency(&latency));
}
