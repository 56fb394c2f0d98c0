/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks on a caller that do not depend on the link's protocol. */
#include "link/admit.h"

#include "link/allow.h"

/* One host's processes may hold this many times the connections that max_conns leaves free. */
#define HOST_SHARE 8

const char *
ul_admit_nids(const struct ulnet_net *ni, uint64_t from, uint64_t to)
{
	if (to != ul_nid_host(ni->nid))
		return "it asks for another NID";
	if (!(ul_nid_key_is_valid(from) || ul_nid_is_large(from)) ||
	    ul_nid_net(from) != ul_nid_net(ni->nid) || from == ni->nid || from == to)
		return "it claims our own NID, or one on another net";
	return NULL;
}

const char *
ul_admit_address(const struct ulnet_net *ni, uint32_t address, uint32_t port)
{
	if (!ul_allow_admits(ni->allow, ul_ni_nid_at(ni, address)))
		return "it is not on the allow list";
	if (ni->tunables.require_privileged_port && port >= UL_PRIVILEGED_PORTS)
		return "its port is not privileged; see require_privileged_port";
	return NULL;
}

const char *
ul_admit_process(const struct ulnet_net *ni, uint32_t address, uint32_t port)
{
	const char *problem = ul_admit_address(ni, address, 0);

	if (problem == NULL && ni->tunables.require_privileged_client &&
	    port >= UL_PRIVILEGED_PORTS)
		return "its port is not privileged; see require_privileged_client";
	return problem;
}

void
ul_admit_refused(struct ulnet_net *ni, uint32_t address, enum ulnet_log_level level,
		 const char *why)
{
	UL_CONTROL_COUNT(ni, rejects_sent, 1);
	UL_CONTROL_LOG(ni, level, "refused a connection from %s: %s",
		       UL_NID_TEXT(ul_ni_nid_at(ni, address)), why);
}

static unsigned
host_index(uint64_t peer)
{
	return ul_hash((uint32_t)peer, UL_HASH_BITS);
}

void
ul_admit_count_conn(struct ulnet_net *ni, struct ul_host_conns *hosts, uint64_t peer, int change)
{
	ni->conn_count += (uint32_t)change;
	if (ul_nid_process(peer) != 0)
		hosts->counts[host_index(peer)] += (uint32_t)change;
}

bool
ul_admit_host_has_room(const struct ulnet_net *ni, const struct ul_host_conns *hosts, uint64_t peer)
{
	return ul_nid_process(peer) == 0 ||
	       hosts->counts[host_index(peer)] / HOST_SHARE + ni->conn_count <
		       ni->tunables.max_conns;
}

struct ul_ni_core *
ul_admit_choose_core(const struct ulnet_net *ni, int numa_node, const uint16_t *peer_conns)
{
	struct ul_ni_core *best = NULL;
	uint64_t least = UINT64_MAX;

	for (unsigned i = 0; i < ni->runtime->core_count; i++) {
		const struct ulnet_core *core = ni->runtime->cores[i];
		bool far = numa_node >= 0 && core->node != numa_node;
		uint64_t cost;

		if (ni->cores[i] == NULL || core->state != UL_CORE_ATTACHED)
			continue;
		cost = (uint64_t)far << 48 | (uint64_t)peer_conns[i] << 32 | ni->cores[i]->load;
		if (cost < least) {
			least = cost;
			best = ni->cores[i];
		}
	}
	return best;
}
