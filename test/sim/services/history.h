/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The history of the changes submitted to a volume, from which its legal contents follow. The
 * volume is divided into cells, smaller than its blocks. Each cell of a write names that write, so
 * a cell's contents tell where they came from. Times count submissions and callbacks.
 */
#ifndef UL_TEST_SIM_SERVICES_HISTORY_H
#define UL_TEST_SIM_SERVICES_HISTORY_H

#include <ulnet/volume.h>

#include "sim/services/app.h"

#define CELL 128U
#define CELLS 128U
#define VOLUME_SIZE (CELL * CELLS)
#define MAX_CHANGES 1024
#define NOT_YET UINT32_MAX

/* When a client called ulnet_volume_open(), and when the open succeeded. */
struct opening {
	uint32_t began, confirmed;
};

struct cell_range {
	unsigned first, end;
};

struct change_record {
	unsigned id; /* in the trace */
	enum ulnet_volume_op op;
	struct cell_range cells;
	struct opening by;
	uint32_t submitted, ended;
	bool succeeded;
	bool over;    /* an I/O that its handle submitted after its end has succeeded */
	bool durable; /* a flush or FUA has made it durable */
	bool at_risk; /* the disk lost its cache before it was durable */
	uint8_t landed[CELLS / 8]; /* a bit for each cell that it has reached */
};

struct history {
	struct run *run;
	uint32_t clock;
	unsigned count;
	struct change_record changes[MAX_CHANGES];
	uint8_t seen[VOLUME_SIZE]; /* the disk's contents when they were last checked */
	uint8_t lost[VOLUME_SIZE]; /* what each cell held when the cache last lost it */
};

static inline uint32_t
history_tick(struct history *history)
{
	return ++history->clock;
}

/* Record a change as it is submitted. For a write, fill @data with its contents. */
struct change_record *history_add(struct history *history, struct change_record change,
				  uint8_t *data);

/* The change has succeeded or failed, or its client has died. */
void history_end(struct history *history, struct change_record *change, bool succeeded);

void history_check_read(struct history *history, unsigned id, uint32_t submitted,
			struct cell_range cells, const uint8_t *data);

/* A flush has succeeded, or a change with FUA. @durable is what a power loss would leave. */
void history_check_flush(struct history *history, unsigned id, struct opening by,
			 uint32_t submitted, const uint8_t *durable);
void history_check_fua(struct history *history, struct change_record *change,
		       const uint8_t *durable);

/* After each disk operation: check that whatever reached the disk was allowed to. */
void history_check_disk(struct history *history, const uint8_t *contents);

/* Changes that were not durable may be gone. The disk now has @contents. */
void history_lose_cache(struct history *history, const uint8_t *contents);

#endif
