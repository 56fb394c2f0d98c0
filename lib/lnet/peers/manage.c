/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that define, discover and list peers. */
#include <unistd.h>

#include "lnet/peers/node.h"
#include "util/sized.h"

#define KNOWN_FLAGS (2U * ULNET_PEER_FORCE - 1)

struct change {
	struct ul_runtime *runtime;
	uint32_t flags;
	uint32_t count; /* of nids, which has the primary NID first and no NID twice */
	uint64_t nids[ULNET_MAX_PEER_NIDS];
	bool names_primary; /* the primary NID was among the further NIDs too */
};

static int
read_nid(const struct ul_runtime *runtime, const struct ulnet_nid *nid, uint64_t *key)
{
	const char *problem = nid != NULL ? ul_nid_check(nid) : "it is missing";

	if (problem != NULL)
		return UL_FAIL(-EINVAL, "a peer's NID is malformed: %s", problem);
	*key = ul_nid_pack(nid);
	if (!ul_net_type_is_ip(nid->type))
		return UL_FAIL(-EINVAL, "%s cannot be a rail of a peer: use tcp or o2ib",
			       UL_NID_TEXT(*key));
	UL_NI_FOREACH(ni, ul_links_of(runtime))
		if (ni->nid == *key)
			return UL_FAIL(-EINVAL, "%s is this node's own NID", UL_NID_TEXT(*key));
	return 0;
}

static int
too_many(void)
{
	return UL_FAIL(-E2BIG, "a peer has at most %d NIDs", ULNET_MAX_PEER_NIDS);
}

static int
read_change(struct change *change, struct ulnet_engine *engine, const struct ulnet_node_opts *given)
{
	struct ulnet_node_opts opts;
	int rc = ul_sized_read(&opts, sizeof(opts), given,
			       UL_SIZE_THROUGH(struct ulnet_node_opts, reserved));

	if (engine == NULL || rc != 0 || (opts.flags & ~KNOWN_FLAGS) != 0 || opts.reserved != 0 ||
	    (opts.count != 0 && opts.nids == NULL))
		return UL_FAIL(-EINVAL,
			       "the engine is missing, or the peer's options are malformed");
	if (opts.count > ULNET_MAX_PEER_NIDS)
		return too_many();
	*change =
		(struct change){.runtime = ul_runtime_of(engine), .flags = opts.flags, .count = 1};
	rc = read_nid(change->runtime, &opts.primary, &change->nids[0]);
	for (uint32_t i = 0; i < opts.count && rc == 0; i++) {
		uint64_t key = 0;
		uint32_t at = 0;

		rc = read_nid(change->runtime, &opts.nids[i], &key);
		while (at < change->count && change->nids[at] != key)
			at++;
		change->names_primary |= at == 0;
		if (at == ULNET_MAX_PEER_NIDS)
			return too_many();
		if (at == change->count)
			change->nids[change->count++] = key;
	}
	return rc;
}

/* @node is the peer that was defined by hand with this primary NID, or NULL. */
static int
check_addition(const struct change *change, const struct ul_peer_node *node)
{
	uint32_t count = node != NULL ? node->count : 0;

	for (uint32_t i = 0; i < change->count; i++) {
		const struct ul_peer_nid *nid = ul_peer_nid_find(change->runtime, change->nids[i]);

		if (nid != NULL && nid->node != node && (nid->node->flags & ULNET_PEER_BY_HAND))
			return UL_FAIL(-EEXIST, "%s belongs to the peer %s: remove it there first",
				       UL_NID_TEXT(nid->nid), UL_NID_TEXT(nid->node->primary->nid));
		count += nid == NULL || nid->node != node;
	}
	if (node != NULL && ((node->flags ^ change->flags) & ULNET_PEER_MULTI_RAIL))
		return UL_FAIL(-EPERM, "the peer %s exists, and is %sMulti-Rail: remove it first",
			       UL_NID_TEXT(change->nids[0]),
			       node->flags & ULNET_PEER_MULTI_RAIL ? "" : "not ");
	if (count > 1 && !(change->flags & ULNET_PEER_MULTI_RAIL))
		return UL_FAIL(-EPERM, "a peer that is not Multi-Rail has only one NID");
	return count > ULNET_MAX_PEER_NIDS ? too_many() : 0;
}

/* Take @nid from the node that discovery has found for it. */
static void
take_away(struct ul_peer_nid *nid)
{
	struct ul_peer_node *node = nid->node;

	if (nid == node->primary) {
		ul_peer_node_delete(node);
	} else {
		ul_peer_nid_delete(nid);
		ul_peer_node_update(node);
	}
}

/* A peer that discovery has found under the same primary NID keeps the state of its pairs. */
static void
define(struct ul_peer_node *node, const struct change *change)
{
	UL_NID_FOREACH(nid, node) {
		bool given = node->flags & ULNET_PEER_BY_HAND;
		struct ul_peer_nid *known = ul_peer_nid_find(node->runtime, nid->nid);

		for (uint32_t i = 0; i < change->count; i++)
			given |= change->nids[i] == nid->nid;
		if (given && known != NULL && known != nid)
			take_away(known);
		if (given && !nid->proven)
			ul_peer_nid_prove(nid);
		nid->listed = true;
		if (!given)
			ul_peer_nid_delete(nid);
	}
	node->flags = ULNET_PEER_BY_HAND | (node->flags & ULNET_PEER_LOCKED) |
		      (change->flags & (ULNET_PEER_MULTI_RAIL | ULNET_PEER_LOCKED));
	ul_peer_node_update(node);
}

static int
add_peer(void *arg)
{
	const struct change *change = arg;
	struct ul_peer_nid *primary = ul_peer_nid_find(change->runtime, change->nids[0]);
	struct ul_peer_node *node = primary != NULL ? primary->node : NULL;
	uint64_t newest = ul_peers_of(change->runtime)->last_serial;
	bool defined =
		node != NULL && (node->flags & ULNET_PEER_BY_HAND) && node->primary == primary;
	int rc = check_addition(change, defined ? node : NULL);

	if (rc != 0)
		return rc;
	primary = ul_peers_meet(change->runtime, change->nids[0]);
	for (uint32_t i = 1; primary != NULL && rc == 0 && i < change->count; i++)
		if (ul_peer_node_nid(primary->node, change->nids[i]) == NULL &&
		    ul_peer_nid_claim(primary->node, change->nids[i]) == NULL)
			rc = -ENOMEM;
	if (primary != NULL && rc == 0) {
		primary->node->primary = primary;
		define(primary->node, change);
		return 0;
	}
	if (primary != NULL && node == NULL)
		ul_peer_node_delete(primary->node);
	else if (node != NULL)
		UL_NID_FOREACH(nid, node)
			if (nid->serial > newest)
				ul_peer_nid_delete(nid);
	return UL_FAIL(-ENOMEM,
		       "out of memory for a peer, or the engine knows %u peer NIDs already",
		       UL_MAX_PEER_RECORDS);
}

int
ulnet_node_add(struct ulnet_engine *engine, const struct ulnet_node_opts *opts)
{
	struct change change;
	int rc = read_change(&change, engine, opts);

	return rc != 0 ? rc : ul_exec_run(&change.runtime->control, add_peer, &change);
}

/*
 * A peer that is connected goes on sending from all its NIDs, and those messages need its name. So
 * its record stays for a moment, in which discovery can join the NIDs again.
 */
static void
remove_node(struct ul_peer_node *node)
{
	if (!node->connected || node->count == 1 || !ul_peers_of(node->runtime)->discovery) {
		ul_peer_node_delete(node);
		return;
	}
	ul_peer_node_wind_down(node);
	node->flags = 0;
	UL_NID_FOREACH(nid, node) {
		nid->restarted = nid != node->primary; /* it must list the others itself */
		for (unsigned i = 0; i < UL_MAX_NIS; i++)
			ul_pair_reset(&nid->pairs[i]);
	}
	ul_peer_node_update(node);
}

static int
remove_peer(void *arg)
{
	const struct change *change = arg;
	const struct ul_peer_nid *primary = ul_peer_nid_find(change->runtime, change->nids[0]);
	struct ul_peer_node *node = primary != NULL ? primary->node : NULL;

	if (node == NULL || node->primary != primary)
		return UL_FAIL(-ENOENT, "no peer has the primary NID %s",
			       UL_NID_TEXT(change->nids[0]));
	if (change->names_primary)
		return UL_FAIL(-EBUSY, "%s is the peer's primary NID: remove the whole peer",
			       UL_NID_TEXT(primary->nid));
	if (change->count == 1 && (node->flags & ULNET_PEER_LOCKED) &&
	    !(change->flags & ULNET_PEER_FORCE))
		return UL_FAIL(-EBUSY, "the peer %s is locked: remove it by force",
			       UL_NID_TEXT(primary->nid));
	for (uint32_t i = 1; i < change->count; i++) {
		const struct ul_peer_nid *nid = ul_peer_node_nid(node, change->nids[i]);

		if (nid == NULL || !nid->proven)
			return UL_FAIL(-ENOENT, "the peer %s has no NID %s",
				       UL_NID_TEXT(primary->nid), UL_NID_TEXT(change->nids[i]));
	}
	for (uint32_t i = 1; i < change->count; i++)
		ul_peer_nid_delete(ul_peer_node_nid(node, change->nids[i]));
	if (change->count == 1)
		remove_node(node);
	else
		ul_peer_node_update(node);
	return 0;
}

int
ulnet_node_remove(struct ulnet_engine *engine, const struct ulnet_node_opts *opts)
{
	struct change change;
	int rc = read_change(&change, engine, opts);

	return rc != 0 ? rc : ul_exec_run(&change.runtime->control, remove_peer, &change);
}

struct search {
	struct ul_runtime *runtime;
	uint64_t nid;
	bool waits;
	struct ul_discovery discovery;
};

static int
begin_discovery(void *arg)
{
	struct search *search = arg;
	struct ul_runtime *runtime = search->runtime;
	struct ul_peer_nid *nid;
	struct ul_peer_node *node;

	if (ul_path_first_ni(runtime, NULL, search->nid, NULL) == NULL &&
	    !ul_route_exists(runtime, search->nid, NULL))
		return UL_FAIL(-EHOSTUNREACH, "no net or route reaches %s",
			       UL_NID_TEXT(search->nid));
	nid = ul_peers_meet(runtime, search->nid);
	if (nid == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a peer");
	node = nid->node;
	node->dialled = true;
	node->sought = search->nid;
	node->push_misses = 0;
	if (node->pushed != 0)
		node->pushed = ul_links_of(runtime)->ni_changes + 1;
	UL_NID_FOREACH(other, node) {
		for (unsigned i = 0; i < UL_MAX_NIS; i++) {
			other->pairs[i].answered = false;
			other->pairs[i].misses = 0;
		}
	}
	if (search->waits)
		ul_list_append(&node->discoveries, &search->discovery.link);
	ul_peer_node_update(node);
	return 0;
}

/* A node that has answered is discovered, though one of its other NIDs may stay silent. */
static int
stop_waiting(void *arg)
{
	struct search *search = arg;
	const struct ul_peer_nid *nid = ul_peer_nid_find(search->runtime, search->nid);
	int status = search->discovery.status;

	if (status == -EINPROGRESS) {
		ul_list_remove(&search->discovery.link);
		status = nid != NULL && ul_peer_node_has_answered(nid->node) ? 0 : -ETIMEDOUT;
	}
	return status == 0 ? 0
			   : UL_FAIL(status, "cannot discover %s: %s", UL_NID_TEXT(search->nid),
				     strerror(-status));
}

int
ulnet_node_discover(struct ulnet_engine *engine, const struct ulnet_nid *nid, uint32_t timeout_ms)
{
	struct search search = {.runtime = ul_runtime_of(engine), .waits = timeout_ms != 0};
	uint64_t deadline;
	int rc;

	if (engine == NULL)
		return UL_FAIL(-EINVAL, "ulnet_node_discover() needs an engine");
	search.discovery.status = -EINPROGRESS;
	rc = read_nid(search.runtime, nid, &search.nid);
	if (rc == 0)
		rc = ul_exec_run(&search.runtime->control, begin_discovery, &search);
	if (rc != 0 || !search.waits)
		return rc;
	deadline = ul_now(search.runtime) + timeout_ms * UL_MS;
	while (search.discovery.status == -EINPROGRESS && search.runtime->threaded &&
	       ul_now(search.runtime) < deadline)
		usleep(1000);
	return ul_exec_run(&search.runtime->control, stop_waiting, &search);
}

struct health_change {
	struct ul_runtime *runtime;
	uint64_t nid; /* 0 for all */
	uint32_t value;
};

static void
set_nid_health(struct ul_peer_nid *nid, uint32_t value)
{
	for (unsigned i = 0; i < UL_MAX_NIS; i++) {
		nid->pairs[i].health = value;
		nid->pairs[i].misses = 0;
		/* The value can be seen, and have its effect, for a recovery_interval. */
		nid->pairs[i].pinged_at =
			nid->runtime->control.now +
			UL_MS * 1000 * ul_lnet_of(nid->runtime)->settings.recovery_interval;
	}
}

static int
set_health(void *arg)
{
	const struct health_change *change = arg;
	struct ul_peer_nid *found = ul_peer_nid_find(change->runtime, change->nid);

	if (change->nid != 0 && found == NULL)
		return UL_FAIL(-ENOENT, "no peer has the NID %s", UL_NID_TEXT(change->nid));
	UL_LIST_FOREACH(link, &ul_peers_of(change->runtime)->nodes) {
		struct ul_peer_node *node = UL_CONTAINER(link, struct ul_peer_node, link);

		if (found != NULL && found->node != node)
			continue;
		UL_NID_FOREACH(nid, node)
			if (found != NULL ? nid == found : nid->proven)
				set_nid_health(nid, change->value);
		ul_peer_node_update(node);
	}
	return 0;
}

int
ulnet_node_set_health(struct ulnet_engine *engine, const struct ulnet_nid *nid, uint32_t value)
{
	struct health_change change = {.runtime = ul_runtime_of(engine), .value = value};
	int rc;

	if (engine == NULL)
		return UL_FAIL(-EINVAL, "ulnet_node_set_health() needs an engine");
	if (value > ULNET_MAX_HEALTH)
		return UL_FAIL(-ERANGE, "health cannot be %u: it is 0 to %d", value,
			       ULNET_MAX_HEALTH);
	rc = nid != NULL ? read_nid(change.runtime, nid, &change.nid) : 0;
	return rc != 0 ? rc : ul_exec_run(&change.runtime->control, set_health, &change);
}
