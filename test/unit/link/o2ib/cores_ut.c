/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that arrive on another core than their buffer's. The rig checks where events run. */
#include "kernel.h"

static struct sim_node *node;
static struct kconn *own, *other; /* to core 0, which has the buffers, and to core 1 */

static uint64_t
on_core(int core, const char *name)
{
	uint64_t value;

	CHECK_EQ(ulnet_counter_read(node->engine, NULL, core, name, &value), 0);
	return value;
}

static void
begin(void)
{
	rig_begin_sim(1);
	node = add_node_with("", (struct sim_node_config){.cores = 2});
	own = kernel_dial(add_kernel(), node, 8);
	other = kernel_dial(own->kernel, node, 8);
}

static void
end(uint64_t messages)
{
	CHECK(!kconn_wait(own, 10) && !kconn_wait(other, 10) && world->warnings == 0);
	CHECK(on_core(0, "recv_count") == 0 && on_core(1, "recv_count") == messages);
	rig_end();
}

TEST(an_ack_reaches_its_put_on_another_core)
{
	struct packet sent;
	struct op *put;

	begin();
	put = PUT(node, own->kernel->node, .length = 100, .flags = ULNET_PUT_ACK);
	sent = kconn_next(own, IMMEDIATE);
	kconn_send(other,
		   make_immediate(&other->out, LNET(ACK, .handle = HANDLE_OF(&sent), .length = 60),
				  NULL));
	CHECK(outcome(put) == 0 && put->length == 60);
	end(1);
}

TEST(an_ack_for_more_than_was_put_closes_the_connection_it_came_on)
{
	struct packet sent;
	struct op *put;

	begin();
	put = PUT(node, own->kernel->node, .length = 100, .flags = ULNET_PUT_ACK);
	sent = kconn_next(own, IMMEDIATE);
	kconn_send(other,
		   make_immediate(&other->out, LNET(ACK, .handle = HANDLE_OF(&sent), .length = 101),
				  NULL));
	CHECK_EQ(outcome(put), -EPROTO);
	AWAIT(kconn_is_closed(other), 10);
	CHECK(!kconn_is_closed(own) && world->warnings == 1);
	CHECK_EQ(on_core(1, "protocol_errors"), 1);
	rig_end();
}

TEST(small_and_large_replies_reach_a_get_on_another_core)
{
	begin();
	for (uint32_t length = 256; length <= BULK; length *= 256) {
		struct op *get = GET(node, own->kernel->node, .length = BULK, .pieces = 3);

		kconn_reply(own, other, length);
		CHECK(outcome(get) == 0 && get->length == length);
		CHECK(received(get, some_bytes(), length));
	}
	end(2);
}

TEST(small_and_large_puts_reach_a_buffer_on_another_core)
{
	struct lnet put = LNET(PUT, .handle = {1, 2}, .portal = 1, .payload_length = 3976);
	struct lnet ack = LNET(ACK, .handle = {1, 2}, .length = 3976);
	struct op *sink;

	begin();
	sink = EXPOSE(node, .length = BULK, .flags = OPEN);
	kconn_send(other, make_immediate(&other->out, put, some_bytes() + 1));
	kconn_expect(other, make_immediate(&other->in, ack, NULL));
	CHECK(sink->requests == 1 && received(sink, some_bytes() + 1, 3976));
	put.payload_length = ack.length = BULK;
	kconn_put_bulk(other, put);
	kconn_expect(other, make_immediate(&other->in, ack, NULL));
	CHECK(sink->requests == 2 && received(sink, some_bytes(), BULK));
	end(2);
}

TEST(each_kind_of_get_reads_a_buffer_on_another_core)
{
	struct lnet get = LNET(GET, .portal = 1, .length = 100);
	struct packet request;
	struct op *source;
	struct sink sink;

	begin();
	source = EXPOSE(node, .length = BULK, .flags = OPEN);
	kconn_send(other, make_immediate(&other->out, get, NULL));
	kconn_expect(other, make_immediate(&other->in, LNET(REPLY, .payload_length = 100),
					   source->original));
	get.length = BULK;
	sink = kernel_sink(own->kernel, BULK, 200);
	kconn_send(other, make_get_req(&other->out, get, 5, sink));
	kconn_expect(other, make_status(&other->in, GET_DONE, 5, BULK));
	CHECK(kernel_holds(sink, source->original, BULK));

	sink = kernel_sink(own->kernel, BULK, 1);
	kconn_send(other, make_immediate(&other->out, get, NULL));
	request = kconn_next(other, PUT_REQ);
	kconn_send(other, make_put_ack(&other->out, request_cookie(&request), 6, sink));
	kconn_expect(other, make_status(&other->in, PUT_DONE, 6, BULK));
	CHECK(kernel_holds(sink, source->original, BULK));
	AWAIT(source->requests == 3, 10);
	end(3);
}

TEST(a_cancel_reaches_a_transfer_on_the_other_core)
{
	struct packet sent;
	struct op *get;

	begin();
	get = GET(node, own->kernel->node, .length = BULK);
	sent = kconn_next(own, IMMEDIATE);
	kconn_send(other,
		   make_put_req(&other->out,
				LNET(REPLY, .handle = HANDLE_OF(&sent), .payload_length = BULK),
				1));
	kconn_next(other, PUT_ACK);
	cancel(get);
	AWAIT(get->ended, 1000);
	sim_run_idle(world);
	CHECK(get->status == -ECANCELED && kconn_is_closed(other) && !kconn_is_closed(own));
	rig_end();
}

TEST(a_put_fails_if_its_connection_dies_during_a_cross_core_match)
{
	struct op *sink;

	begin();
	sink = EXPOSE(node, .length = BULK, .flags = OPEN);
	node->execs[0].frozen = true;
	kconn_send(other,
		   make_put_req(&other->out, LNET(PUT, .portal = 1, .payload_length = BULK), 1));
	sim_run_idle(world);
	sim_raw_close(other->kernel->raw, other->qp);
	AWAIT(counter(node, "conns") == 1, 100);
	node->execs[0].frozen = false;
	AWAIT(sink->failed_requests == 1, 10);
	CHECK_EQ(sink->latest.status, -ECONNRESET);
	rig_end();
}

TEST(a_portal_that_both_cores_serve_keeps_its_requests)
{
	struct op *sinks[2];

	begin();
	for (unsigned core = 0; core < 2; core++)
		sinks[core] = EXPOSE(node, .length = 8, .flags = OPEN, .core = core);
	kconn_send(other,
		   make_immediate(&other->out, LNET(PUT, .handle = NO_ACK, .portal = 1), NULL));
	AWAIT(sinks[1]->requests == 1, 10);
	CHECK_COUNTER(node, "forwarded", 0);
	end(1);
}

TEST(floods_between_many_cores_lose_nothing)
{
	for (unsigned form = 0; form < FORMS; form++) {
		rig_begin_sim(form);
		a = add_node_with(forms[form], (struct sim_node_config){.cores = 3});
		b = add_node_with("cores=1-2", (struct sim_node_config){.cores = 4});
		CHECK_EQ(
			flood_finish(flood_start(a, b, 300, (struct op_args){.length = NOT_EAGER})),
			0);
		CHECK(counter(b, "forwarded") > 0 && counter(b, "conns") == 3);
		check_at_rest(a, b);
		rig_end();
	}
}
