/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks of o2ib's credits. A tap counts the credits of each connection from the messages that are
 * posted. After every step, the engine's counters must agree with that count and add up to the
 * queue depth.
 */
#include <stdlib.h>

#include "link/o2ib/xfer.h"
#include "sim/random/run.h"

/* Running totals over the messages of one direction. */
struct totals {
	uint32_t spent, returned, noops;
};

struct ledger {
	struct totals *after; /* after[n] covers the first n messages */
	uint32_t posted, delivered, room;
};

static void *
resize(void *block, size_t old_size, size_t size)
{
	block = realloc(block, size);
	if (block == NULL)
		abort();
	memset((char *)block + old_size, 0, size - old_size);
	return block;
}

static void
make_room(struct ledger *ledger)
{
	uint32_t room = 2 * ledger->room + 32;

	if (ledger->posted + 1 < ledger->room)
		return;
	ledger->after = resize(ledger->after, ledger->room * sizeof(*ledger->after),
			       room * sizeof(*ledger->after));
	ledger->room = room;
}

/* The two ledgers of a connection, indexed by sender, each with room for one more message. */
static struct ledger *
ledgers_of(struct run *run, unsigned conn)
{
	unsigned first = 2 * conn;

	if (first + 1 >= run->ledger_count) {
		unsigned count = 2 * first + 32;

		run->ledgers = resize(run->ledgers, run->ledger_count * sizeof(*run->ledgers),
				      count * sizeof(*run->ledgers));
		run->ledger_count = count;
	}
	make_room(&run->ledgers[first]);
	make_room(&run->ledgers[first + 1]);
	return &run->ledgers[first];
}

void
credits_forget(struct run *run)
{
	for (unsigned i = 0; i < run->ledger_count; i++)
		free(run->ledgers[i].after);
	free(run->ledgers);
}

/* Mark an operation as posted. Where the target ignores bits, they hold the operation's number. */
static void
record_request(struct run *run, const uint8_t *data, bool compact)
{
	uint8_t type = data[compact ? 2 : O2IB_HEAD_SIZE + 24];
	uint64_t bits = ul_get64(data + (compact ? 16 : O2IB_HEAD_SIZE + 48));
	uint16_t id = (uint16_t)bits;

	if ((type == UL_HDR_PUT || type == UL_HDR_GET) && id < run->op_count &&
	    run->ops[id]->request.match_bits == bits)
		run->ops[id]->posted = true;
}

static void
record_key(struct run *run, const struct sim_tap *tap, const struct o2ib_conn *conn, bool get)
{
	uint32_t rkey =
		ul_get32(tap->data + o2ib_prefix_size(&conn->params.format, get) + (get ? 8 : 16));

	run->bulk_began = true;
	REQUIRE(run, sim_key_told(tap->qp, rkey), "conn %u offers a key that does not exist",
		tap->conn);
}

static void
record_post(struct run *run, const struct sim_tap *tap, const struct o2ib_conn *conn)
{
	struct ledger *ledger = &ledgers_of(run, tap->conn)[tap->side];
	struct totals *totals = &ledger->after[++ledger->posted];
	const uint8_t *head = tap->data + (conn->params.format.compact ? 0 : 6);
	bool costs =
		head[0] == O2IB_IMMEDIATE || head[0] == O2IB_PUT_REQ || head[0] == O2IB_GET_REQ;

	*totals = totals[-1];
	totals->spent += costs;
	totals->returned += head[1];
	totals->noops += head[0] == O2IB_NOOP;
	if (costs)
		record_request(run, tap->data, conn->params.format.compact);
	if (head[0] == O2IB_PUT_ACK || head[0] == O2IB_GET_REQ)
		record_key(run, tap, conn, head[0] == O2IB_GET_REQ);
}

/* Messages other than NOOPs must never need more than 2 * depth receives. */
static void
record_arrival(struct run *run, const struct sim_tap *tap, const struct o2ib_conn *conn)
{
	struct ledger *ledger = &ledgers_of(run, tap->conn)[tap->side];
	uint32_t waiting = sim_qp_info(sim_qp_info(tap->qp).peer).unreleased + 1;
	const struct totals *last = &ledger->after[ledger->delivered + 1];

	REQUIRE(run, waiting - (last->noops - (last - waiting)->noops) <= 2 * conn->params.depth,
		"credits: conn %u needs more than 2Q receives", tap->conn);
	REQUIRE(run, tap->type != SIM_TAP_RNR || !run->undisturbed,
		"credits: conn %u finds no receive", tap->conn);
	ledger->delivered += tap->type == SIM_TAP_SEND;
}

void
credits_tap(struct sim_tap *tap, void *arg)
{
	if (tap->type == SIM_TAP_POST)
		record_post(arg, tap, tap->qp->user);
	else if (tap->type == SIM_TAP_SEND || tap->type == SIM_TAP_RNR)
		record_arrival(arg, tap, tap->qp->user);
}

/* Count the peer's credits that PUT_REQs hold, and our own that are set aside for an answer. */
static void
count_transfers(const struct o2ib_conn *conn, uint32_t *held, uint32_t *reserving)
{
	UL_LIST_FOREACH(node, &conn->xfers) {
		const struct o2ib_xfer *xfer = O2IB_XFER_OF(node);
		bool open = xfer->state == O2IB_XFER_WAIT_DONE;

		*held += xfer->owed_msg == O2IB_PUT_NAK || (open && !o2ib_xfer_is_own(xfer));
		*reserving +=
			xfer->state == O2IB_XFER_SEND_PUT_REQ ||
			xfer->state == O2IB_XFER_SEND_GET_REQ ||
			xfer->state == O2IB_XFER_WAIT_PUT_ACK ||
			(xfer->kind == O2IB_OWN_GET && (open || xfer->state == O2IB_XFER_MAPPING));
	}
}

static void
check_account(struct run *run, const struct o2ib_conn *conn)
{
	struct sim_qp_info info = sim_qp_info(conn->qp);
	const struct ledger *both = ledgers_of(run, info.conn);
	const struct ledger *out = &both[info.side], *in = &both[!info.side];
	const struct totals *sent = &out->after[out->posted], *seen = &in->after[conn->rx_seq];
	uint32_t held = 0, reserving = 0, depth = conn->params.depth;

	count_transfers(conn, &held, &reserving);
	run->tally->credit_checks++;
	REQUIRE(run,
		conn->credits.send == depth - sent->spent + seen->returned &&
			conn->credits.send <= depth,
		"credits: conn %u has %u to send with, after spending %u of %u and regaining %u",
		info.conn, conn->credits.send, sent->spent, depth, seen->returned);
	REQUIRE(run,
		conn->credits.owed + conn->credits.earned + held == seen->spent - sent->returned,
		"credits: conn %u owes %u and holds %u, after taking %u and returning %u",
		info.conn, conn->credits.owed + conn->credits.earned, held, seen->spent,
		sent->returned);
	REQUIRE(run,
		conn->credits.granted + conn->credits.owed + conn->credits.earned + held == depth,
		"credits: conn %u believes that its peer has %u", info.conn, conn->credits.granted);
	REQUIRE(run, conn->credits.reserved + reserving == depth,
		"credits: conn %u has %u reserved and %u in use, of %u", info.conn,
		conn->credits.reserved, reserving, depth);
}

void
credits_check(struct run *run, const struct host *host, unsigned core)
{
	FOR_EACH_NI(rail, host) {
		struct ul_ni_core *ni_core = rail_ni(rail)->cores[core];

		if (ni_core == NULL || is_tcp(rail))
			continue;
		UL_LIST_FOREACH(link, &o2ib_ni_core_of(ni_core)->conns) {
			const struct o2ib_conn *conn =
				UL_CONTAINER(link, struct o2ib_conn, ni_core_link);

			if (!o2ib_is_live(conn))
				continue;
			check_account(run, conn);
			conn_check(run, conn);
		}
	}
}
