/* SPDX-License-Identifier: BSD-3-Clause */
#include "scripted.h"

#include "engine/engine.h"
#include "util/bytes.h"

struct script script;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(ul_ping_write) __real_ul_ping_write, __wrap_ul_ping_write;

uint32_t
__wrap_ul_ping_write(const struct ulnet_net *asked, bool processes, uint8_t *buffer)
{
	if (script.node == NULL || ul_runtime_of(script.node->engine) != asked->runtime)
		return __real_ul_ping_write(asked, processes, buffer);
	memcpy(buffer, script.bytes, script.length);
	return script.length;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void
script_list(struct sim_node *node, uint32_t features, uint32_t sequence,
	    const struct ulnet_nid *nids)
{
	script = (struct script){.node = node, .length = 32};
	ul_put32(script.bytes, 0x70696e67);
	ul_put32(script.bytes + 4, features);
	ul_put32(script.bytes + 8, ULNET_PID);
	ul_put64(script.bytes + 16, UL_NID_LO);
	ul_put32(script.bytes + 24, sequence);
	for (; nids->type != 0; nids++, script.length += 16) {
		CHECK(script.length < sizeof(script.bytes));
		ul_put64(script.bytes + script.length, ul_nid_pack(nids));
		ul_put32(script.bytes + script.length + 8, 0x15aac0de);
	}
	ul_put32(script.bytes + 12, script.length / 16 - 1);
}

struct op *
script_push(struct sim_node *to, unsigned rail)
{
	struct op *op = op_new();

	op->core = script.node->cores[0];
	op->started = 1;
	op->began = rig_now();
	CHECK_EQ(ulnet_put(op->core,
			   &(struct ulnet_op){
				   .size = sizeof(struct ulnet_op),
				   .flags = ULNET_PUT_ACK,
				   .peer = to->nids[rail < to->config.nets ? rail : 0],
				   .source = script.node->nids[rail],
				   .match_bits = UL_PING_BITS,
				   .buf = {.addr = memcpy(rig_memory(sizeof(script.bytes), 0),
							  script.bytes, script.length),
					   .length = script.length},
				   .fn = op_record,
				   .arg = op,
			   },
			   &op->handle),
		 0);
	return op;
}
