/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting on Soft-RoCE and siw, where requests may have to wait. Thread: the core.
 *
 * When Soft-RoCE retransmits, it carries out the binds behind the lost packet a second time, which
 * fails and can hang the QP. So a bind, and all that follows it, waits here until the requests
 * before it have completed. On siw, all of an acceptor's requests wait for the dialler's first
 * message: the dialler would treat data right after the MPA reply as a protocol error.
 */
#include "verbs/verbs.h"

/* Take the first @count requests off the list. */
static void
drop_posted(struct ul_verbs_qp *qp, uint32_t count)
{
	uint32_t sges = count < qp->wr_count ? (uint32_t)(qp->wrs[count].sg_list - qp->sges)
					     : qp->sge_count;

	qp->wr_count -= count;
	qp->sge_count -= sges;
	qp->signalled = NULL;
	memmove(qp->sges, qp->sges + sges, qp->sge_count * sizeof(*qp->sges));
	for (uint32_t i = 0; i < qp->wr_count; i++) {
		qp->wrs[i] = qp->wrs[i + count];
		qp->wrs[i].next = &qp->wrs[i + 1];
		qp->wrs[i].sg_list -= sges;
	}
}

void
ul_verbs_post_fenced(struct ul_verbs_qp *qp)
{
	const struct ul_qp *base = &qp->conn.base;
	struct ibv_send_wr *first = qp->wrs;
	uint32_t count = 1;

	if (qp->awaits_dialler)
		return;
	if (first->opcode == IBV_WR_BIND_MW) {
		uint32_t rkey = first->bind_mw.rkey;

		if (base->completed != base->posted - qp->wr_count)
			return;
		/* Restore the key that this bind replaces; a later bind may have changed it. */
		first->bind_mw.mw->rkey = (rkey & ~0xffU) | ((rkey - 1) & 0xffU);
	}
	while (count < qp->wr_count && first[count].opcode != IBV_WR_BIND_MW)
		count++;
	/* Signal the last request, as its completion releases the next bind. */
	first[count - 1].send_flags |= IBV_SEND_SIGNALED;
	first[count - 1].next = NULL;
	ul_verbs_post_list(qp, first);
	drop_posted(qp, count);
}
