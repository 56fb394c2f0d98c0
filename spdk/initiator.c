/* SPDX-License-Identifier: BSD-3-Clause */
/* The node that dials one target. */
#include "initiator.h"

#include "rpc.h"

#define MIN_DEFAULT_THREADS 32U
#define MAX_DEFAULT_THREADS 128U /* the most cores that an engine can have */

static LIST_HEAD(, initiator_user) users;

static bool
same_string(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
same_params(const struct initiator_params *a, const struct initiator_params *b)
{
	size_t count = rpc_count_strings(a->net.tunables);

	if (count != rpc_count_strings(b->net.tunables))
		return false;
	for (size_t i = 0; i < count; i++)
		if (strcmp(a->net.tunables[i], b->net.tunables[i]) != 0)
			return false;
	return same_string(a->target, b->target) && same_string(a->nid, b->nid) &&
	       a->net.port == b->net.port && a->max_threads == b->max_threads;
}

static const struct initiator_user *
find_user(const struct initiator_params *params)
{
	const struct initiator_user *user;

	LIST_FOREACH(user, &users, link)
		if (same_params(&user->params, params))
			break;
	return user;
}

static int
create_node(struct job *job)
{
	struct initiator_user *user = SPDK_CONTAINEROF(job, struct initiator_user, job);
	const struct initiator_params *params = &user->params;
	uint32_t cores = spdk_min(spdk_max(2 * spdk_env_get_core_count(), MIN_DEFAULT_THREADS),
				  MAX_DEFAULT_THREADS);
	char target[ULNET_NID_STRLEN];
	const char *allow[] = {target, NULL};
	struct ulnet_net_opts net = {
		.flags = params->nid != NULL ? ULNET_NET_DIAL_ONLY : ULNET_NET_TOWARD,
		.allow = allow,
	};
	int rc = ulnet_nid_parse(params->target, &user->target);

	if (rc == 0)
		rc = ulnet_nid_parse(params->nid != NULL ? params->nid : params->target, &net.nid);
	if (rc == 0)
		rc = node_create(job, 0, params->max_threads != 0 ? params->max_threads : cores,
				 &user->node);
	if (rc != 0)
		return rc;
	ulnet_nid_format(&user->target, target, sizeof(target));
	rc = node_add_net(job, user->node, &net, &params->net);
	if (rc != 0) {
		node_discard(user->node);
		user->node = NULL;
	}
	return rc;
}

static void
on_created(struct job *job)
{
	struct initiator_user *user = SPDK_CONTAINEROF(job, struct initiator_user, job);

	if (job->status == 0) {
		node_open(user->node);
		LIST_INSERT_HEAD(&users, user, link);
	}
	user->ready(user);
}

void
initiator_get(struct initiator_user *user, void (*ready)(struct initiator_user *user))
{
	const struct initiator_user *other = find_user(&user->params);

	user->ready = ready;
	if (other == NULL) {
		worker_submit(&user->job, create_node, on_created);
		return;
	}
	user->node = other->node;
	user->target = other->target;
	LIST_INSERT_HEAD(&users, user, link);
	ready(user);
}

void
initiator_put(struct initiator_user *user, spdk_msg_fn done, void *arg)
{
	const struct initiator_user *other;

	LIST_REMOVE(user, link);
	LIST_FOREACH(other, &users, link) {
		if (other->node == user->node) {
			done(arg);
			return;
		}
	}
	node_close(user->node, done, arg);
}
