/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls and their bulk data across routers. */
#include "../request/held_service.h"
#include "site.h"

static void
call_with_bulk(void)
{
	uint8_t *near = rig_memory(MIB, 1), *far = rig_memory(MIB, 2), *pulled = rig_memory(MIB, 0);
	const uint8_t *sent = rig_memory(MIB, 1);
	static struct outcome result, done;
	struct ulnet_request *request;

	result.count = done.count = 0;
	pair = (struct pair){.a = client, .b = server};
	service_start(0);
	pair.client = client_start(client, 0);
	call_on(pair.client,
		(struct ulnet_call){.access = ULNET_BULK_PULL | ULNET_BULK_PUSH,
				    .bulk = flat(near, MIB)},
		&result);
	request = next_request();
	CHECK(ulnet_nid_equal(&request->peer, &client->nid));
	CHECK_EQ(ulnet_request_pull(request, 0, BUF(pulled, MIB), note_done, &done), 0);
	UNTIL(done.count == 1);
	CHECK(done.status == 0 && memcmp(pulled, sent, MIB) == 0);
	CHECK_EQ(ulnet_request_reply(request,
				     REPLY(.data = flat(far, MIB), .fn = note_done, .arg = &done)),
		 0);
	UNTIL(result.count == 1 && done.count == 2);
	CHECK(result.status == 0 && memcmp(near, far, MIB) == 0);
	pair_stop();
}

TEST(a_call_pulls_and_pushes_across_one_router_or_two)
{
	FOR_EACH_SITE(site) {
		site_begin(site);
		site_add_router(site, 0);
		call_with_bulk();
	}
	chain_begin("tcp1");
	call_with_bulk();
}

/* The router then names the server's other NID, from which the service answers. */
TEST(a_client_with_one_rail_is_served_after_a_kernel_router_has_changed_the_servers_nid)
{
	site_begin(&(struct site){"o2ib", "tcp tcp", "o2ib tcp tcp", "extensions=0"});
	sim_run_for(world, 1000);
	exchange(client, server, 10);
	sim_run_for(world, 1000);
	sim_rail_cut(server, 0, SIM_RAIL_LINK_DOWN);
	sim_run_for(world, 1000);
	call_with_bulk();
}
