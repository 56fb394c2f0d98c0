/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes and the traffic of the failover tests. */
#include "failover.h"

#include "lnet/md.h"

#define COUNTED 10

const struct layout layouts[LAYOUTS] = {
	{"tcp tcp1", ""},  {"o2ib o2ib1", ""},        {"tcp tcp", ""},
	{"o2ib o2ib", ""}, {"o2ib o2ib1", "cksum=1"}, {"tcp o2ib", ""},
};

struct sim_node *a, *b;

void
warm_up(void)
{
	struct op *sink = EXPOSE(b, .match_bits = 999, .length = 8, .flags = OPEN);

	for (unsigned i = 0; i < 24; i++) {
		struct op *put = PUT(a, b, .core = i / 12 % UL_MAX(a->config.cores, 1U),
				     .match_bits = 999, .flags = ULNET_PUT_ACK);

		CHECK_EQ(outcome(put), 0);
		rig_run_for(5);
	}
	cancel(sink);
	outcome(sink);
	CHECK_EQ(ul_path_count(a->cores[0], ul_nid_pack(&b->nid), true) > 1, true);
}

void
begin_with(uint64_t seed, const struct layout *layout, struct sim_node_config config)
{
	rig_begin_sim(seed);
	config.rails = layout->rails;
	a = add_node_with(layout->settings, config);
	config.dial_only = false;
	b = add_node_with(layout->settings, config);
	/* As long as a RoCE device takes by default, so that it is not the device that notices. */
	for (unsigned rail = 0; rail < 2; rail++)
		a->hcas[rail]->retry_ms = b->hcas[rail]->retry_ms = 1600;
	warm_up();
}

void
begin(const struct layout *layout)
{
	begin_with(1, layout, (struct sim_node_config){0});
}

static bool
is_get(unsigned i)
{
	return i / 2 % 3 == 2;
}

void
start_mix(struct mix *mix)
{
	static const uint32_t lengths[] = {8, 8000, 200000};
	unsigned cores = UL_MAX(a->config.cores, 1U);

	mix->counter = EXPOSE(b, .match_bits = 100, .length = 8, .flags = OPEN);
	mix->counted_puts = op_new();
	for (unsigned i = 0; i < MIXED; i++) {
		struct op_args args = {
			.core = i / 3 % cores, .match_bits = i, .length = lengths[i / 6]};
		struct op_args exposure = args;

		exposure.flags = (is_get(i) ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT) |
				 ULNET_EXPOSE_AUTO_UNLINK;
		exposure.threshold = 1;
		exposure.core = i / 5 % cores;
		mix->buffers[i] = op_expose(b->cores, exposure);
		args.flags = i / 2 % 3 == 1 ? ULNET_PUT_ACK : 0;
		mix->ops[i] = op_start(is_get(i) ? ulnet_get : ulnet_put, a->cores, b->nid, args);
	}
	for (unsigned i = 0; i < COUNTED; i++)
		PUT(a, b, .into = mix->counted_puts, .match_bits = 100, .header_data = 1U << i);
}

bool
has_ended(const struct mix *mix)
{
	for (unsigned i = 0; i < MIXED; i++)
		if (!mix->ops[i]->ended || !mix->buffers[i]->ended)
			return false;
	return mix->counted_puts->finals == COUNTED;
}

void
check_mix(struct mix *mix)
{
	for (unsigned i = 0; i < MIXED; i++) {
		struct op *op = mix->ops[i], *buffer = mix->buffers[i];

		CHECK_EQ(op->status, 0);
		CHECK_EQ(op->length, op->args.length);
		CHECK_EQ(op->final.handle, op->handle);
		CHECK_EQ(buffer->requests, 1);
		CHECK_EQ(buffer->failures, 0);
		CHECK(is_get(i) ? received(op, buffer->original, op->length)
				: received(buffer, op->original, op->length));
	}
	CHECK_EQ(mix->counted_puts->failures, 0);
	CHECK_EQ(mix->counter->requests, COUNTED);
	CHECK_EQ(mix->counter->header_sum, (1U << COUNTED) - 1);
	cancel(mix->counter);
	outcome(mix->counter);
}

void
restore_all(void)
{
	for (unsigned rail = 0; rail < 2; rail++) {
		sim_rail_restore(a, rail);
		sim_rail_restore(b, rail);
	}
}
