/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a writable volume that its next run depends on. */
#ifndef UL_TARGET_RUN_H
#define UL_TARGET_RUN_H

#include <ulnet/target.h>

#include "target/gate.h"
#include "target/resends.h"

/* Of the record and of the saved table. Both are in the host's byte order. */
#define TG_STATE_VERSION 1U

/* What one run leaves for the next, on stable storage. */
struct tg_record {
	uint32_t version;
	uint32_t dirty;   /* acknowledged changes may not be durable */
	uint64_t storage; /* as given to ulnet_run_begin() */
	uint64_t history; /* identifies the series of runs that @losses counts; never 0 */
	uint32_t losses;  /* runs that ended dirty */
	uint32_t run;     /* the number of the latest run, from 1 */
	/* The latest run that has not saved its table of resends: at first, every run itself. */
	uint32_t unsaved_run;
	uint32_t reserved;
};

enum tg_record_state {
	TG_RECORD_NONE,    /* no record is written during the run */
	TG_RECORD_CLEAN,   /* after a failed write of the record, the disk may say dirty */
	TG_RECORD_WRITING, /* the core that set this state is writing the record */
	TG_RECORD_DIRTY,
};

/* All zero is a run without a record that nothing has preceded. */
struct ulnet_run {
	struct tg_record record; /* as written when this run began; its @dirty is always 0 */
	uint32_t unsaved_before; /* record.unsaved_run as this run found it */
	bool records_end;        /* ULNET_RUN_RECORD_END */
	atomic_int record_state;
	bool writing_dirty; /* in TG_RECORD_WRITING: what the record is to say */
	/* The errno of the first failed sync. Data may be lost, so all later syncs fail too. */
	atomic_int sync_error;
	atomic_bool gone; /* the back end has said -ENOMEDIUM */

	UL_ALIGNED struct tg_gate gate; /* for @resends, and the volume's ranges */
	/* @changes counts the changes that need a sync; a sync has covered the first @synced. */
	_Atomic uint64_t changes, synced;
	struct tg_resends resends;
};

static inline bool
tg_run_is_synced(const struct ulnet_run *run)
{
	return run->synced == run->changes && run->sync_error == 0;
}

/* Fill @value with a random number. On failure it sets the error text. */
int tg_random(uint64_t *value);

#endif
