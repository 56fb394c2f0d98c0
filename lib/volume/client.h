/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume client's state, and what its files ask of each other. */
#ifndef UL_VOLUME_CLIENT_H
#define UL_VOLUME_CLIENT_H

#include <ulnet/timer.h>

#include "util/list.h"
#include "volume/session.h"

enum ul_vol_state {
	UL_VOL_DOWN,    /* no session: reopens once one is needed and @reopen_at has come */
	UL_VOL_OPENING, /* awaits the target's answer */
	UL_VOL_UP,
};

struct ul_vol_io {
	struct ul_list link;
	struct ulnet_volume *volume;
	struct ulnet_volume_io args;
	struct ulnet_pi pi;
	ulnet_handle_t handle; /* a serial number times VOL_SLOTS, plus the index in @ios; or 0 */
	uint64_t submitted;
	uint64_t deadline;    /* 0 once the I/O is cancelled */
	uint64_t first_epoch; /* volume->epoch at the first send; 0 before that */
	uint64_t epoch;       /* volume->epoch at the latest send */
	uint64_t changes;     /* volume->session.changes at submission */
	char *bounce;         /* whole blocks that stand in for the memory of @args, or NULL */
	uint32_t first_run;   /* the target's run at the first send */
	uint32_t span;        /* the length of the call's bulk */
	bool prepared; /* it has been checked against the volume's limits, and has its bounce */
	ulnet_handle_t call;
};

struct ulnet_volume {
	struct ulnet_core *core;
	struct ulnet_client *client; /* NULL once ulnet_volume_close() has destroyed the client */
	struct ulnet_volume_opts opts;
	enum ul_vol_state state;
	bool reported; /* opts.fn has run */
	int ended;     /* the errno with which the volume was closed, or 0 */
	int lost;      /* what opts.changed_fn was told last */
	uint32_t busy; /* I/Os, and callbacks that are running */
	uint64_t serial, epoch, reopen_at;
	uint64_t report_by; /* with opts.sibling: when opts.fn must hear that the target is down */
	struct ul_vol_session session;
	struct ul_list free, waiting, sent;
	struct ulnet_timer *tick;    /* runs while I/Os wait, or opts.fn does */
	struct ulnet_timer *refresh; /* runs for opts.changed_fn */
	bool ticking;
	bool closing;           /* a VOL_CLOSE is under way */
	uint64_t refresh_epoch; /* of the periodic refresh that is under way, or 0 */
	struct vol_open open;
	uint32_t open_length;
	struct ul_vol_io ios[];
};

/* client.c */
void ul_vol_tick_in(struct ulnet_volume *volume, uint32_t ms);

/* A call of @epoch has ended so that only a new session can be trusted. */
void ul_vol_give_up_session(struct ulnet_volume *volume, uint64_t epoch,
			    const struct ulnet_call_result *cause);

/* Take the answer to a ULNET_VOLUME_REFRESH. Returns its status. */
int ul_vol_take_refresh(struct ulnet_volume *volume, const struct ulnet_call_result *result);

/* Tell opts.changed_fn if @status, from the target, says that the volume is out of service. */
void ul_vol_note_refusal(struct ulnet_volume *volume, int status);

/* A message of the current session, which lacks its range and its CRC. */
static inline struct vol_io
ul_vol_message(const struct ulnet_volume *volume, uint32_t op)
{
	return (struct vol_io){
		.head = {.version = VOL_VERSION, .op = (uint8_t)op},
		.token = volume->session.opened.token,
		.session = volume->session.opened.session,
		.client = volume->open.client,
	};
}

/* io.c */

/* Fail the waiting I/Os whose deadline is at or before @time. Callbacks may submit new I/Os. */
void ul_vol_fail_waiting(struct ulnet_volume *volume, uint64_t time, int status);
void ul_vol_send_waiting(struct ulnet_volume *volume, uint64_t now);
void ul_vol_cancel_sent(struct ulnet_volume *volume);

/* bounce.c */

/* Give a read or a write a bounce buffer, if its own memory cannot be the call's bulk. */
int ul_vol_bounce_get(struct ul_vol_io *io);

/* Free the bounce buffer, if any. After a successful read, first copy the data out of it. */
void ul_vol_bounce_put(struct ul_vol_io *io, bool success);

#endif
