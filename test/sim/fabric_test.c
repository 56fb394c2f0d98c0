/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated driver is as awkward and as strict as other tests rely on it to be. */
#include <setjmp.h>
#include <stdio.h>

#include "rig/cases.h"
#include "sim/raw.h"

static const struct ul_driver *const ops = &sim_driver;
static struct sim_world *world;
static struct sim_raw *a, *b;
static struct ul_qp *qa, *qb;
static uint8_t source[8192], sink[8192];
static jmp_buf escape;
static char complaint[256];

static void
await(struct sim_raw *raw, enum ul_cm_type type, struct ul_cm_event *event)
{
	CHECK(sim_raw_event(raw, event, 100));
	CHECK_EQ(event->type, type);
}

/* Connect two raw nodes with 4 sends and 2 receives each. */
static void
set_up(void)
{
	struct ul_qp_attr attr = {.send_depth = 4, .recv_depth = 2};
	struct ul_cm_event event;

	world = sim_world_create(1);
	a = sim_raw_add(world);
	b = sim_raw_add(world);
	CHECK_EQ(ops->dial(a->dev, b->node->hca->addr, &qa), 0);
	await(a, UL_CM_RESOLVED, &event);
	CHECK_EQ(ops->qp_setup(qa, a->cq, &attr), 0);
	CHECK_EQ(ops->connect(qa, "hello", 5), 0);
	await(b, UL_CM_REQUEST, &event);
	CHECK(event.length == UL_CONNECT_DATA && memcmp(event.data, "hello", 6) == 0);
	qb = event.qp;
	CHECK_EQ(ops->qp_setup(qb, b->cq, &attr), 0);
	CHECK_EQ(ops->accept(qb, "", 0), 0);
	await(a, UL_CM_ESTABLISHED, &event);
	await(b, UL_CM_ESTABLISHED, &event);
	ops->qp_attach(qa);
	ops->qp_attach(qb);
	memset(source, 1, sizeof(source));
	memset(sink, 0, sizeof(sink));
}

static struct ul_mr *
register_with(struct sim_raw *raw, uint8_t *addr, unsigned access)
{
	struct ul_mr_attr attr = {.addr = addr, .length = sizeof(sink), .access = access, .fd = -1};
	struct ul_mr *mr;

	CHECK_EQ(ops->mr_reg(raw->dev, &attr, &mr), 0);
	return mr;
}

static struct ul_mr *
post_write(uint64_t addr, uint32_t rkey, uint32_t length)
{
	struct ul_mr *mr = register_with(a, source, 0);

	ops->write(qa, &(struct ul_sge){(uintptr_t)source, length, mr->lkey}, 1, addr, rkey, 0);
	ops->doorbell(qa);
	return mr;
}

/* Open the first 100 bytes of the sink to node a. */
static struct ul_key *
bind_window(struct ul_mr **mr)
{
	struct ul_key *window;

	*mr = register_with(b, sink, UL_ACCESS_LOCAL_WRITE | UL_ACCESS_BIND);
	CHECK_EQ(ops->window_create(qb, &window), 0);
	ops->bind(qb, window, *mr, sink, 100);
	sim_raw_send(b, qb, "go", 2, 0);
	sim_run_idle(world);
	return window;
}

static void
note_complaint(const char *message)
{
	snprintf(complaint, sizeof(complaint), "%s", message);
	longjmp(escape, 1);
}

#define CHECK_REFUSED(call, words)                                                                 \
	do {                                                                                       \
		complaint[0] = '\0';                                                               \
		world->on_failure = note_complaint;                                                \
		if (setjmp(escape) == 0)                                                           \
			(call);                                                                    \
		world->on_failure = NULL;                                                          \
		CHECK_HAS(complaint, words);                                                       \
	} while (0)

TEST(nothing_leaves_before_the_doorbell)
{
	struct sim_raw_msg msg;

	set_up();
	memcpy(qa->slot, "abc", 3);
	ops->send(qa, 3, 7, UL_POST_IMM);
	CHECK(!sim_raw_recv(b, &msg, 100));
	ops->doorbell(qa);
	CHECK(sim_raw_recv(b, &msg, 100));
	CHECK(msg.length == 3 && msg.imm == 7 && memcmp(msg.data, "abc", 3) == 0);
	CHECK(!sim_raw_recv(a, &msg, 100));
	CHECK_EQ(qa->completed, 0);
	sim_world_destroy(world);
}

TEST(a_write_reads_its_source_late_and_lands_in_parts)
{
	set_up();
	post_write((uintptr_t)sink, sim_raw_expose(b, sink, sizeof(sink)), sizeof(sink));
	CHECK(SIM_RUN_UNTIL(world, sink[0] == 1, 10));
	CHECK_EQ(sink[sizeof(sink) - 1], 0);
	memset(source, 2, sizeof(source));
	sim_run_idle(world);
	CHECK_EQ(sink[sizeof(sink) - 1], 2);
	CHECK_EQ(sim_reach(a->node->hca, source, 1), SIM_REACH_REQUEST);
	sim_world_destroy(world);
}

TEST(keys_bounds_and_rights_are_enforced)
{
	for (unsigned wrong = 0; wrong <= 4; wrong++) {
		struct ul_mr *mr;
		struct ul_key *window;

		set_up();
		window = bind_window(&mr);
		CHECK_EQ(sim_reach(b->node->hca, sink + 99, 1), SIM_REACH_WINDOW);
		CHECK_EQ(sim_reach(b->node->hca, sink + 100, 1), 0);
		if (wrong == 1) {
			CHECK(!ops->invalidate(qb, window));
			ops->doorbell(qb);
			sim_run_idle(world);
		}
		post_write(window->addr, wrong == 2 ? mr->rkey : window->rkey ^ (wrong == 3),
			   wrong == 4 ? 101 : 100);
		sim_run_idle(world);
		CHECK_EQ(sink[0], wrong == 0);
		CHECK_EQ(sim_qp_info(qa).broken, wrong != 0);
		sim_world_destroy(world);
	}
}

TEST(a_send_without_a_receive_waits_and_is_counted)
{
	struct sim_raw_msg msg;

	set_up();
	for (uint32_t i = 1; i <= 3; i++)
		sim_raw_send(a, qa, "x", 1, i);
	sim_run_idle(world);
	CHECK_EQ(b->node->hca->stats.rnr, 1);
	for (uint32_t i = 1; i <= 3; i++)
		CHECK(sim_raw_recv(b, &msg, 100) && msg.imm == i);
	sim_world_destroy(world);
}

TEST(a_crash_disconnects_unless_the_host_goes_too)
{
	struct sim_raw_msg msg;
	struct ul_cm_event event;

	set_up();
	sim_node_crash(b->node, SIM_CRASH_PROCESS);
	await(a, UL_CM_DISCONNECTED, &event);
	set_up();
	sim_node_crash(b->node, SIM_CRASH_HOST);
	CHECK(!sim_raw_event(a, &event, 10000));
	sim_raw_send(a, qa, "x", 1, 0);
	CHECK(!sim_raw_recv(a, &msg, 1000));
	CHECK_EQ(a->error, -ETIMEDOUT);
	sim_world_destroy(world);
}

TEST(broken_rules_end_the_run)
{
	struct ul_mr *mr;
	struct ul_key *window;
	struct ul_wc wc;

	set_up();
	window = bind_window(&mr);
	CHECK_REFUSED(ops->mr_dereg(b->dev, mr), "bound to it");
	CHECK_REFUSED(ops->bind(qb, window, mr, sink, 1), "still bound");
	ops->invalidate(qb, window);
	CHECK_REFUSED(ops->send(qb, 1, 0, 0), "no slot");
	CHECK_EQ(ops->cq_poll(b->cq, &wc, 1), 1);
	CHECK_REFUSED(ops->qp_detach(qb), "between cq_poll and cq_release");
	CHECK_REFUSED(ops->cq_poll(b->cq, &wc, 1), "cq_release is owed");
	ops->cq_release(b->cq);
	CHECK_REFUSED(ops->invalidate(qb, window), "one invalidation");
	mr = post_write(0, 0, 1);
	CHECK_REFUSED(ops->mr_dereg(a->dev, mr), "uncompleted request");
	CHECK_REFUSED(ops->qp_destroy(qa), "attached");
	CHECK_REFUSED(ops->cq_destroy(a->cq), "still has queue pairs");
	CHECK_REFUSED(ops->close(a->dev), "is left");
	sim_world_destroy(world);
}
