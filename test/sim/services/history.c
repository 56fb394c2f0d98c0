/* SPDX-License-Identifier: BSD-3-Clause */
/* The guarantees of doc/target.md, checked against the history of a volume's changes. */
#include "sim/services/history.h"

/* Which successful changes a cell must reflect: those for which covers() is true. */
struct demand {
	bool (*covers)(const struct demand *demand, const struct change_record *change);
	uint32_t time;
	const struct change_record *only;
	struct opening by;
};

/* Fill @data with what @write puts in @cell: the write's index, and then its pattern. */
static void
fill_cell(const struct history *history, const struct change_record *write, unsigned cell,
	  uint8_t *data)
{
	uint32_t tag = (uint32_t)(write - history->changes) + 1;

	memcpy(data, pattern(write->id) + (size_t)cell * CELL, CELL);
	memcpy(data, &tag, sizeof(tag));
}

static bool
has_cell(const struct change_record *change, unsigned cell)
{
	return change->cells.first <= cell && cell < change->cells.end;
}

struct change_record *
history_add(struct history *history, struct change_record change, uint8_t *data)
{
	struct change_record *added = &history->changes[history->count++];

	*added = change;
	added->submitted = history_tick(history);
	added->ended = NOT_YET;
	for (unsigned cell = change.cells.first;
	     change.op == ULNET_VOLUME_WRITE && cell < change.cells.end; cell++, data += CELL)
		fill_cell(history, added, cell, data);
	return added;
}

/* A handle sends nothing until the changes that it has given up can no longer land, anywhere. */
static void
note_success(struct history *history, struct opening by, uint32_t submitted)
{
	for (unsigned i = 0; i < history->count; i++)
		history->changes[i].over |= history->changes[i].by.began == by.began &&
					    history->changes[i].ended < submitted;
}

void
history_end(struct history *history, struct change_record *change, bool succeeded)
{
	change->ended = history_tick(history);
	change->succeeded = succeeded;
	if (succeeded)
		note_success(history, change->by, change->submitted);
}

/* The write whose contents the cell has, or NULL if it is zero. */
static struct change_record *
source_of(struct history *history, unsigned cell, const uint8_t *data, const char *where)
{
	struct change_record *write = NULL;
	uint8_t expected[CELL] = {0};
	uint32_t tag;

	memcpy(&tag, data, sizeof(tag));
	if (tag != 0 && tag <= history->count) {
		write = &history->changes[tag - 1];
		fill_cell(history, write, cell, expected);
	}
	REQUIRE(history->run,
		memcmp(data, expected, CELL) == 0 &&
			(write == NULL ||
			 (write->op == ULNET_VOLUME_WRITE && has_cell(write, cell))),
		"volume data: cell %u of %s has what nobody wrote there", cell, where);
	return write;
}

/* Whether @earlier can never land on top of @later. NULL is the volume's first, zero contents. */
static bool
precedes(const struct change_record *earlier, const struct change_record *later)
{
	if (earlier == NULL)
		return true;
	if (earlier->ended > later->submitted)
		return false;
	return earlier->succeeded || earlier->by.began == later->by.began ||
	       earlier->ended < later->by.began;
}

/* A change that @demand covers and that must have replaced @source in this cell, or NULL. */
static const struct change_record *
find_replacement(const struct history *history, const struct change_record *source, unsigned cell,
		 const struct demand *demand)
{
	for (unsigned i = history->count; i-- > 0;) {
		const struct change_record *later = &history->changes[i];

		if (later == source)
			break;
		if (has_cell(later, cell) && later->succeeded &&
		    later->op != ULNET_VOLUME_DISCARD && demand->covers(demand, later) &&
		    precedes(source, later))
			return later;
	}
	return NULL;
}

/* The same for a cell of zeroes, which any discard or write of zeroes may have left. */
static const struct change_record *
find_replacement_of_zeroes(const struct history *history, unsigned cell,
			   const struct demand *demand)
{
	const struct change_record *missed = find_replacement(history, NULL, cell, demand);

	for (unsigned i = history->count; missed != NULL && i-- > 0;) {
		const struct change_record *change = &history->changes[i];

		if (change->op != ULNET_VOLUME_WRITE && has_cell(change, cell) &&
		    find_replacement(history, change, cell, demand) == NULL)
			return NULL;
	}
	return missed;
}

static struct change_record *
check_cell(struct history *history, unsigned cell, const uint8_t *data, const struct demand *demand,
	   const char *where, unsigned id)
{
	struct change_record *source = source_of(history, cell, data, where);
	const struct change_record *missed =
		source != NULL ? find_replacement(history, source, cell, demand)
			       : find_replacement_of_zeroes(history, cell, demand);

	REQUIRE(history->run, missed == NULL,
		"volume order: cell %u of %s (#%u) has #%u (0 is zeroes), and not the later #%u",
		cell, where, id, source != NULL ? source->id : 0, missed->id);
	return source;
}

static bool
is_acknowledged(const struct demand *demand, const struct change_record *change)
{
	return change->ended < demand->time && !change->at_risk;
}

void
history_check_read(struct history *history, unsigned id, uint32_t submitted,
		   struct cell_range cells, const uint8_t *data)
{
	struct demand demand = {.covers = is_acknowledged, .time = submitted};

	for (unsigned cell = cells.first; cell < cells.end; cell++, data += CELL)
		check_cell(history, cell, data, &demand, "a read", id);
}

/* A flush also covers changes that may have been lost, unless from before the volume was opened. */
static bool
is_flushed(const struct demand *demand, const struct change_record *change)
{
	if (change->ended > demand->time)
		return false;
	return !change->at_risk || change->submitted > demand->by.confirmed;
}

void
history_check_flush(struct history *history, unsigned id, struct opening by, uint32_t submitted,
		    const uint8_t *durable)
{
	struct demand demand = {.covers = is_flushed, .time = submitted, .by = by};

	note_success(history, by, submitted);
	for (unsigned cell = 0; cell < CELLS; cell++)
		check_cell(history, cell, durable + (size_t)cell * CELL, &demand,
			   "stable storage after a flush", id);
	for (unsigned i = 0; i < history->count; i++) {
		struct change_record *change = &history->changes[i];

		if (change->succeeded && is_flushed(&demand, change)) {
			change->durable = true;
			change->at_risk = false;
		}
	}
}

static bool
is_that_change(const struct demand *demand, const struct change_record *change)
{
	return change == demand->only;
}

void
history_check_fua(struct history *history, struct change_record *change, const uint8_t *durable)
{
	struct demand demand = {.covers = is_that_change, .only = change};

	for (unsigned cell = change->cells.first; cell < change->cells.end; cell++)
		check_cell(history, cell, durable + (size_t)cell * CELL, &demand,
			   "stable storage after FUA", change->id);
	change->durable = true;
	change->at_risk = false;
}

static void
check_landing(struct history *history, unsigned cell, const uint8_t *data)
{
	struct demand demand = {.covers = is_acknowledged, .time = NOT_YET};
	struct change_record *write = check_cell(history, cell, data, &demand, "the disk", 0);
	const struct change_record *before =
		source_of(history, cell, history->seen + (size_t)cell * CELL, "the disk");
	uint8_t bit = (uint8_t)(1U << cell % 8);

	if (write == NULL)
		return;
	/* A change to part of a block writes back what it has read, which a failed sync may drop.
	 */
	REQUIRE(history->run,
		!write->over || memcmp(data, history->lost + (size_t)cell * CELL, CELL) == 0,
		"volume order: #%u lands in cell %u though its session has been replaced",
		write->id, cell);
	/* One client's changes that are under way together are not ordered. */
	REQUIRE(history->run,
		!(write->landed[cell / 8] & bit) || before == NULL ||
			before->by.began == write->by.began,
		"volume order: #%u lands in cell %u again, on top of another client's later #%u",
		write->id, cell, before->id);
	write->landed[cell / 8] |= bit;
}

void
history_check_disk(struct history *history, const uint8_t *contents)
{
	if (memcmp(contents, history->seen, VOLUME_SIZE) == 0)
		return;
	for (unsigned cell = 0; cell < CELLS; cell++)
		if (memcmp(contents + (size_t)cell * CELL, history->seen + (size_t)cell * CELL,
			   CELL) != 0)
			check_landing(history, cell, contents + (size_t)cell * CELL);
	memcpy(history->seen, contents, VOLUME_SIZE);
}

void
history_lose_cache(struct history *history, const uint8_t *contents)
{
	for (unsigned i = 0; i < history->count; i++) {
		struct change_record *change = &history->changes[i];

		change->at_risk |= !change->durable;
		memset(change->landed, 0, sizeof(change->landed));
	}
	for (size_t at = 0; at < VOLUME_SIZE; at += CELL)
		if (memcmp(history->seen + at, contents + at, CELL) != 0)
			memcpy(history->lost + at, history->seen + at, CELL);
	memcpy(history->seen, contents, VOLUME_SIZE);
}
