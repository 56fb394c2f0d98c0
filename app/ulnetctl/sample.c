/* SPDX-License-Identifier: BSD-3-Clause */
/* A process's counts at one moment. */
#include "sample.h"

static bool
add_net(const struct process *process, json_t *nets, json_t *nid)
{
	static const char *const parts[][2] = {{"statistics", "stats_get"},
					       {"latency", "latency_get"}};
	json_t *net = process_ask(process, "net_get", json_pack("{sO}", "nid", nid));
	bool ok = json_array_append_new(nets, net) == 0;

	for (size_t i = 0; ok && i < sizeof(parts) / sizeof(*parts); i++)
		ok = json_object_set_new(
			     net, parts[i][0],
			     process_ask(process, parts[i][1], json_pack("{sO}", "nid", nid))) == 0;
	return ok;
}

bool
sample_take(const struct process *process, struct sample *sample)
{
	*sample = (struct sample){.taken_ns = app_now_ns(), .nets = json_array()};
	for (size_t i = 0; i < json_array_size(process->nids); i++)
		if (!add_net(process, sample->nets, json_array_get(process->nids, i)))
			return false;
	if (process_command(process, "volume_list") == NULL)
		return true;
	sample->volumes = process_ask(process, "volume_list",
				      json_pack("{sb sb}", "statistics", true, "latency", true));
	if (sample->volumes == NULL)
		return false;
	sample->clients =
		process_ask(process, "client_list", json_pack("{sb}", "statistics", true));
	return sample->clients != NULL;
}

void
sample_clear(struct sample *sample)
{
	json_decref(sample->nets);
	json_decref(sample->volumes);
	json_decref(sample->clients);
	*sample = (struct sample){0};
}
