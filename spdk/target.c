/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Creating, starting and deleting the target. It serves only once it is started: a client that came
 * back before its volume had been added would be told that the volume is gone.
 */
#include "target.h"

#include "node.h"
#include "rpc.h"

#define STOP_POLL_US 500

/* An SPDK thread that serves on one data core. */
struct server {
	struct spdk_thread *thread;
	struct node_core *core; /* NULL if it could not start */
	struct spdk_poller *stopper;
};

struct params {
	char **nids, **allow;
	struct net_params net;
	char *cpumask, *state_dir;
};

static struct {
	enum {
		ABSENT,
		CREATING,
		CREATED,
		STARTING,
		SERVING,
		DELETING
	} state;
	struct params params;
	struct spdk_cpuset cpus;
	struct node *node;
	struct ulnet_target *target;
	struct server *servers;
	uint32_t server_count, awaited; /* servers that have yet to start or stop */
	struct job job;
	struct spdk_jsonrpc_request *request; /* that waits for the change of state */
} self;

static void (*shutdown_done)(void);

static void begin_delete(void);

/* A change of state has ended: answer for it, and carry on with a shutdown that waited. */
static void
settle(void)
{
	rpc_answer(self.request, self.job.status, self.job.error);
	self.request = NULL;
	self.job.status = 0;
	if (self.state == ABSENT) {
		rpc_free_strings(self.params.nids);
		rpc_free_strings(self.params.allow);
		rpc_free_strings(self.params.net.tunables);
		free(self.params.cpumask);
		free(self.params.state_dir);
		free(self.servers);
		memset(&self, 0, sizeof(self));
	}
	if (shutdown_done != NULL && self.state == ABSENT)
		shutdown_done();
	else if (shutdown_done != NULL)
		begin_delete();
}

struct ulnet_target *
target_for(struct spdk_jsonrpc_request *request)
{
	if (self.state == CREATED || self.state == SERVING)
		return self.target;
	if (self.state == ABSENT)
		rpc_fail(request, -ENODEV, "there is no target: call ulnet_target_create first");
	else
		rpc_fail(request, -EBUSY,
			 "the target is being created, started or deleted: try again");
	return NULL;
}

bool
target_is_ending(void)
{
	return self.state == DELETING;
}

const char *
target_state_dir(void)
{
	return self.params.state_dir;
}

static bool
is_open_to_other_hosts(const struct ulnet_nid *nid)
{
	return ulnet_nid_is_external(nid) && rpc_count_strings(self.params.allow) == 0;
}

static int
add_net(struct job *job, const char *nid)
{
	struct ulnet_net_opts net = {.allow = (const char *const *)self.params.allow};
	int rc = ulnet_nid_parse(nid, &net.nid);

	if (rc != 0)
		return job_fail(job, rc, "%s", ulnet_last_error());
	if (is_open_to_other_hosts(&net.nid))
		return job_fail(
			job, -EINVAL,
			"any host that reaches %s could use every volume: name the clients in "
			"'allow', or admit all with '*%s'",
			nid, strchr(nid, '@') != NULL ? strchr(nid, '@') : "@tcp");
	return node_add_net(job, self.node, &net, &self.params.net);
}

static int
create(struct job *job)
{
	int rc =
		node_create(job, ULNET_ENGINE_TELEMETRY, spdk_cpuset_count(&self.cpus), &self.node);

	if (rc != 0)
		return rc;
	for (char **nid = self.params.nids; rc == 0 && *nid != NULL; nid++)
		rc = add_net(job, *nid);
	if (rc == 0 && (rc = ulnet_target_create(self.node->engine, &self.target)) != 0)
		job_fail(job, rc, "%s", ulnet_last_error());
	if (rc != 0)
		node_discard(self.node);
	return rc;
}

static void
on_created(struct job *job)
{
	self.state = job->status == 0 ? CREATED : ABSENT;
	if (job->status == 0)
		node_open(self.node);
	settle();
}

static int
check_params(void)
{
	struct spdk_cpuset reactors = {0}, given;
	uint32_t reactor;

	if (rpc_count_strings(self.params.nids) == 0)
		return job_fail(&self.job, -EINVAL, "'nids' is empty: give at least one NID");
	SPDK_ENV_FOREACH_CORE(reactor)
		spdk_cpuset_set_cpu(&reactors, reactor, true);
	given = reactors;
	if (self.params.cpumask != NULL && spdk_cpuset_parse(&given, self.params.cpumask) != 0)
		spdk_cpuset_zero(&given);
	self.cpus = given;
	spdk_cpuset_and(&self.cpus, &reactors);
	if (spdk_cpuset_count(&given) == 0 || !spdk_cpuset_equal(&given, &self.cpus))
		return job_fail(&self.job, -EINVAL,
				"'cpumask' must name some of SPDK's reactors, 0x%s",
				spdk_cpuset_fmt(&reactors));
	self.servers = calloc(spdk_cpuset_count(&given), sizeof(*self.servers));
	return self.servers != NULL ? 0 : job_fail(&self.job, -ENOMEM, "out of memory");
}

static void
rpc_create(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	static const struct spdk_json_object_decoder decoders[] = {
		RPC_REQUIRED(struct params, nids, rpc_decode_strings),
		RPC_OPTIONAL(struct params, allow, rpc_decode_strings),
		RPC_OPTIONAL_IN(struct params, net, port, spdk_json_decode_uint16),
		RPC_OPTIONAL_IN(struct params, net, tunables, rpc_decode_strings),
		RPC_OPTIONAL(struct params, cpumask, spdk_json_decode_string),
		RPC_OPTIONAL(struct params, state_dir, spdk_json_decode_string),
	};

	if (self.state != ABSENT || shutdown_done != NULL) {
		rpc_fail(request, -EEXIST,
			 "there is a target already: call ulnet_target_delete first");
		return;
	}
	if (rpc_decode(request, params, decoders, SPDK_COUNTOF(decoders), &self.params))
		self.request = request;
	if (self.request == NULL || check_params() != 0) {
		settle();
		return;
	}
	self.state = CREATING;
	worker_submit(&self.job, create, on_created);
}
SPDK_RPC_REGISTER("ulnet_target_create", rpc_create, SPDK_RPC_RUNTIME)

static void stop_servers(void);

static void
fail_to_start(void)
{
	job_fail(&self.job, -ENOMEM, "out of memory for a thread of the target");
}

static void
on_server_started(void *arg)
{
	const struct server *server = arg;

	if (server != NULL && server->core == NULL)
		fail_to_start();
	if (--self.awaited != 0)
		return;
	if (self.job.status != 0) {
		stop_servers();
		return;
	}
	self.state = SERVING;
	settle();
}

static void
start_server(void *arg)
{
	struct server *server = arg;

	server->core = node_get_core(self.node);
	if (server->core != NULL && ulnet_target_start(self.target, server->core->core) != 0) {
		node_put_core(server->core);
		server->core = NULL;
	}
	if (server->core != NULL)
		server->core->active++; /* a request may come at any time */
	spdk_thread_send_msg(spdk_thread_get_app_thread(), on_server_started, server);
}

static void
rpc_start(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	if (!rpc_decode_none(request, params) || target_for(request) == NULL)
		return;
	if (self.state == SERVING) {
		rpc_fail(request, -EALREADY, "the target has started already");
		return;
	}
	self.state = STARTING;
	self.request = request;
	self.awaited = 1;
	while (self.server_count < spdk_cpuset_count(&self.cpus)) {
		struct server *server = &self.servers[self.server_count];
		char name[32];

		snprintf(name, sizeof(name), "ulnet_target_%u", self.server_count);
		server->thread = spdk_thread_create(name, &self.cpus);
		if (server->thread == NULL) {
			fail_to_start();
			break;
		}
		self.server_count++;
		self.awaited++;
		spdk_thread_send_msg(server->thread, start_server, server);
	}
	on_server_started(NULL);
}
SPDK_RPC_REGISTER("ulnet_target_start", rpc_start, SPDK_RPC_RUNTIME)

void
target_volume_gone(void)
{
	if (self.state != DELETING || self.node != NULL || !volumes_are_gone())
		return;
	self.state = ABSENT;
	settle();
}

static void
on_node_closed(void *arg)
{
	(void)arg;
	self.node = NULL;
	target_volume_gone();
}

static int
destroy(struct job *job)
{
	(void)job;
	return ulnet_target_destroy(self.target);
}

static void
on_destroyed(struct job *job)
{
	(void)job;
	node_close(self.node, on_node_closed, NULL);
}

static void
on_server_stopped(void *arg)
{
	(void)arg;
	if (--self.awaited != 0)
		return;
	self.server_count = 0;
	if (self.state == STARTING) {
		self.state = CREATED;
		settle();
		return;
	}
	worker_submit(&self.job, destroy, on_destroyed);
}

static int
ulnet_stop_poller(void *arg)
{
	struct server *server = arg;

	if (server->core != NULL) {
		if (ulnet_target_stop(self.target, server->core->core) == -EAGAIN)
			return SPDK_POLLER_IDLE;
		node_put_core(server->core);
	}
	spdk_poller_unregister(&server->stopper);
	spdk_thread_exit(server->thread);
	spdk_thread_send_msg(spdk_thread_get_app_thread(), on_server_stopped, NULL);
	return SPDK_POLLER_BUSY;
}

static void
stop_server(void *arg)
{
	struct server *server = arg;

	server->stopper = SPDK_POLLER_REGISTER(ulnet_stop_poller, server, STOP_POLL_US);
}

static void
stop_servers(void)
{
	self.awaited = self.server_count + 1;
	for (uint32_t i = 0; i < self.server_count; i++)
		spdk_thread_send_msg(self.servers[i].thread, stop_server, &self.servers[i]);
	on_server_stopped(NULL);
}

static void
begin_delete(void)
{
	self.state = DELETING;
	stop_servers();
}

static void
rpc_delete(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	if (!rpc_decode_none(request, params) || target_for(request) == NULL)
		return;
	self.request = request;
	begin_delete();
}
SPDK_RPC_REGISTER("ulnet_target_delete", rpc_delete, SPDK_RPC_RUNTIME)

void
target_shut_down(void (*done)(void))
{
	shutdown_done = done;
	if (self.request == NULL)
		settle();
}

void
target_write_config(struct spdk_json_write_ctx *w)
{
	const struct params *params = &self.params;

	spdk_json_write_array_begin(w);
	if (self.state != ABSENT && self.state != CREATING && self.state != DELETING) {
		rpc_begin_call(w, "ulnet_target_create");
		rpc_write_strings(w, "nids", (const char *const *)params->nids);
		rpc_write_strings(w, "allow", (const char *const *)params->allow);
		rpc_write_number(w, "port", params->net.port);
		rpc_write_strings(w, "tunables", (const char *const *)params->net.tunables);
		rpc_write_string(w, "cpumask", params->cpumask);
		rpc_write_string(w, "state_dir", params->state_dir);
		rpc_end_call(w);
		volumes_write_config(self.target, w);
	}
	if (self.state == STARTING || self.state == SERVING) {
		rpc_begin_call(w, "ulnet_target_start");
		rpc_end_call(w);
	}
	spdk_json_write_array_end(w);
}
