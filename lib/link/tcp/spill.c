/* SPDX-License-Identifier: BSD-3-Clause */
/* Spills: heap copies of payloads. Data cores never allocate, so the control thread does it. */
#include "link/tcp/conn.h"

static void
free_spill(struct ul_call *call)
{
	struct tcp_spill *spill = UL_CONTAINER(call, struct tcp_spill, call);

	ul_free(spill->runtime, spill, sizeof(*spill) + spill->buf.length);
}

void
ul_tcp_spill_free(const struct tcp_conn *conn, struct tcp_spill *spill)
{
	if (spill != NULL)
		ul_tcp_call_control(conn->fixed.ni_core, &spill->call, free_spill);
}

static void
on_answer(struct ul_call *call)
{
	struct tcp_spill_request *request = UL_CONTAINER(call, struct tcp_spill_request, call);
	struct tcp_conn *conn = request->conn;

	request->pending = false;
	request->done(conn, request->spill);
	ul_tcp_group_core_put(conn->fixed.group_core);
}

/* Thread: the control thread. */
static void
allocate(struct ul_call *call)
{
	struct tcp_spill_request *request = UL_CONTAINER(call, struct tcp_spill_request, call);
	struct ulnet_core *core = request->conn->fixed.ni_core->base.core;
	struct tcp_spill *spill =
		ul_alloc(core->runtime, sizeof(*spill) + request->length, core->node);

	if (spill != NULL) {
		spill->runtime = core->runtime;
		spill->buf = (struct ulnet_buf){.addr = spill->data, .length = request->length};
	}
	request->spill = spill;
	ul_tcp_call_core(request->conn->fixed.ni_core, call, on_answer);
}

void
ul_tcp_spill_request(struct tcp_conn *conn, struct tcp_spill_request *request, uint32_t length,
		     tcp_spill_fn *done)
{
	if (request->pending)
		return;
	*request = (struct tcp_spill_request){
		.conn = conn, .length = length, .done = done, .pending = true};
	conn->fixed.group_core->refs++;
	ul_tcp_call_control(conn->fixed.ni_core, &request->call, allocate);
}
