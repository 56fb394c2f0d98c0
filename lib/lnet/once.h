/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a numbered request take effect once: the target's side. Thread: a data core. */
#ifndef UL_LNET_ONCE_H
#define UL_LNET_ONCE_H

#include "link/number.h"

struct ul_entry;

struct ul_once_core {
	struct ul_pool_set *pool;
	struct ul_once_tables *tables;
};

/* Call these while the core is not polled. fini is safe even if init failed or never ran. */
int ul_once_init(struct ulnet_core *core);
void ul_once_fini(struct ulnet_core *core);

/* Whether @rx is a numbered PUT or GET. No ping or push is. */
static UL_INLINE bool
ul_rx_is_numbered(const struct ul_rx *rx)
{
	return ul_hdr_is_numbered(&rx->hdr) && rx->takes_failures && rx->hdr.portal != 0 &&
	       (rx->hdr.type == UL_HDR_PUT || rx->hdr.type == UL_HDR_GET);
}

/* Whether ul_once_recall() must see @rx on every core, before @rx may match a buffer. */
static inline bool
ul_rx_is_resend(const struct ul_rx *rx)
{
	return ul_rx_is_numbered(rx) && ul_number_attempt(&rx->hdr) != 0 &&
	       ul_number_kind(&rx->hdr) != UL_NUMBER_RECEIPT;
}

/*
 * If an earlier attempt of @rx has matched on @core, carry on from there. Otherwise see to it that
 * no earlier attempt ever will, and return UL_RX_LATER.
 */
enum ul_verdict ul_once_recall(struct ulnet_core *core, struct ul_rx *rx);

/* Replaces ul_rx_match() for a numbered request. */
enum ul_verdict ul_once_examine(struct ulnet_core *core, struct ul_rx *rx);

/*
 * The PUT @rx may wait on a lazy portal for any time, so its core must not forget that a later
 * attempt has replaced it. Returns false, with an answer in @rx, if there is no room to remember.
 */
bool ul_once_pin(struct ul_rx *rx);
void ul_once_unpin(const struct ul_rx *rx);

/* Replaces the event at the end of a transfer that has rx->record. */
void ul_once_moved(struct ul_rx *rx);

/* @entry has been cancelled or has expired: run the events that were held back. */
void ul_once_release_holds(struct ul_entry *entry);

#endif
