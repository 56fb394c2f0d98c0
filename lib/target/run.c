/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run is the time for which one target serves a volume. A run that ends with its record dirty may
 * have lost acknowledged changes. The next run counts that as a loss, and clients see the count
 * when they reconnect.
 */
#include "target/run.h"

#include <stdlib.h>
#include <sys/random.h>

#include "util/log.h"
#include "util/sized.h"

struct saved_table {
	uint32_t version;
	uint32_t reserved;
	uint64_t storage;
	struct tg_entry entries[];
};

int
tg_random(uint64_t *value)
{
	if (getrandom(value, sizeof(*value), 0) == sizeof(*value))
		return 0;
	return UL_FAIL(-EIO, "getrandom() failed (%s): have the sandbox allow that system call",
		       strerror(errno));
}

size_t
ulnet_run_size(void)
{
	return sizeof(struct ulnet_run);
}

static int
read_store(const struct ulnet_run *run, const struct ulnet_run_store *given,
	   struct ulnet_run_store *store)
{
	if (ul_sized_read(store, sizeof(*store), given,
			  UL_SIZE_THROUGH(struct ulnet_run_store, arg)) != 0 ||
	    store->load == NULL || store->save == NULL || run == NULL ||
	    (uintptr_t)run % UL_CACHE_LINE != 0)
		return UL_FAIL(-EINVAL,
			       "a run needs aligned memory, and a store with load and save");
	return 0;
}

static int
sync_storage(const struct ulnet_run_store *store)
{
	return store->sync != NULL ? store->sync(store->arg) : 0;
}

static int
refuse_format(const char *item)
{
	return UL_FAIL(-EPROTONOSUPPORT,
		       "its %s is not in format %u: serve it with the release of ulnet that wrote "
		       "that, or stop its clients and delete it",
		       item, TG_STATE_VERSION);
}

/* Load an item into memory for the caller to free. One that was never saved has length 0. */
static int
load(const struct ulnet_run_store *store, enum ulnet_run_item item, void **data, size_t *length)
{
	int rc = store->load(store->arg, item, data, length);

	if (rc != 0) {
		*data = NULL;
		*length = 0;
	}
	if (rc == 0 || rc == -ENOENT)
		return 0;
	return UL_FAIL(rc, "cannot read its %s (%s): check the disk and its permissions",
		       item == ULNET_RUN_RECORD ? "record" : "table of resends", strerror(-rc));
}

static int
load_table(struct ulnet_run *run, const struct ulnet_run_store *store, uint64_t storage)
{
	const struct saved_table *table;
	size_t length;
	void *data;
	int rc = load(store, ULNET_RUN_RESENDS, &data, &length);

	table = data;
	if (length >= sizeof(*table) && table->version == TG_STATE_VERSION &&
	    table->storage == storage)
		tg_resends_load(&run->resends, table->entries,
				(length - sizeof(*table)) / sizeof(table->entries[0]));
	/* A power failure can leave a new file full of zeroes. */
	else if (length >= sizeof(*table) && table->version > TG_STATE_VERSION)
		rc = refuse_format("table of resends");
	free(data);
	return rc;
}

/* Leaves @record alone if there is none. */
static int
load_record(const struct ulnet_run_store *store, struct tg_record *record)
{
	size_t length;
	void *data;
	int rc = load(store, ULNET_RUN_RECORD, &data, &length);

	if (length == sizeof(*record))
		memcpy(record, data, length);
	free(data);
	return length != 0 && record->version != TG_STATE_VERSION ? refuse_format("record") : rc;
}

static int
save_record(const struct ulnet_run_store *store, const struct tg_record *record)
{
	return store->save(store->arg, ULNET_RUN_RECORD, record, sizeof(*record));
}

static int
new_history(struct tg_record *record)
{
	int rc;

	*record = (struct tg_record){.version = TG_STATE_VERSION};
	rc = tg_random(&record->history);
	record->history |= 1;
	return rc;
}

static int
save_first_record(struct ulnet_run *run, const struct ulnet_run_store *store,
		  struct tg_record record)
{
	int rc = save_record(store, &record);

	if (rc != 0)
		return UL_FAIL(rc,
			       "cannot write its record (%s): check the disk and the state "
			       "directory, or serve it read-only",
			       strerror(-rc));
	run->record = record;
	run->record.dirty = false;
	return 0;
}

static int
begin_record(struct ulnet_run *run, const struct ulnet_run_store *store, uint64_t storage)
{
	struct tg_record record = {0};
	/* This sync reports any failed write-back that nobody has seen yet. */
	bool lost = sync_storage(store) != 0;
	int rc = load_record(store, &record);

	lost = lost || record.dirty;
	/* A clean record that was copied from other storage does not vouch for the copy. */
	if (rc == 0 && (record.history == 0 || (record.storage != storage && !record.dirty))) {
		lost = false;
		rc = new_history(&record);
	}
	if (rc != 0)
		return rc;
	record.losses += lost;
	record.storage = storage;
	record.dirty = false;
	run->unsaved_before = record.unsaved_run;
	record.unsaved_run = ++record.run;
	run->record_state = TG_RECORD_CLEAN;
	rc = save_first_record(run, store, record);
	return rc != 0 ? rc : lost;
}

/* The record stays dirty until the end. A new history leaves each client to judge its own changes.
 */
static int
begin_dirty_record(struct ulnet_run *run, const struct ulnet_run_store *store, uint64_t storage)
{
	struct tg_record record = {0};
	int rc = load_record(store, &record);

	if (rc == 0 &&
	    (record.history == 0 || record.dirty || record.storage != storage || record.run != 0))
		rc = new_history(&record);
	record.storage = storage;
	record.dirty = true;
	run->records_end = true;
	return rc != 0 ? rc : save_first_record(run, store, record);
}

int
ulnet_run_begin(struct ulnet_run *run, const struct ulnet_run_store *store, uint64_t storage,
		uint32_t flags)
{
	struct ulnet_run_store own;
	int rc = read_store(run, store, &own);

	if (rc == 0 && flags > ULNET_RUN_RECORD_END)
		rc = UL_FAIL(-EINVAL, "give a run at most one of enum ulnet_run_flag");
	if (rc == 0)
		rc = load_table(run, &own, storage);
	if (rc != 0)
		return rc;
	run->record.storage = storage;
	if (flags == ULNET_RUN_RECORD_END)
		return begin_dirty_record(run, &own, storage);
	return flags == ULNET_RUN_KEEP_RECORD ? begin_record(run, &own, storage) : 0;
}

/* A copy of the table for the caller to free, or NULL if out of memory. */
static struct saved_table *
copy_table(const struct ulnet_run *run, size_t *length)
{
	struct saved_table *table;

	*length = sizeof(*table) + tg_resends_save(&run->resends, NULL) * sizeof(table->entries[0]);
	table = malloc(*length);
	if (table != NULL) {
		*table = (struct saved_table){TG_STATE_VERSION, 0, run->record.storage};
		tg_resends_save(&run->resends, table->entries);
	}
	return table;
}

static int
save_table(const struct ulnet_run_store *store, const struct saved_table *table, size_t length)
{
	if (table == NULL)
		return -ENOMEM;
	return length > sizeof(*table) ? store->save(store->arg, ULNET_RUN_RESENDS, table, length)
				       : 0;
}

/*
 * A clean record lets clients resend after a power failure, so with several writers the table must
 * reach the disk first. That table may mark a change as done only if the change is durable, so this
 * returns -EAGAIN if one has come since the last sync.
 */
int
ulnet_run_write_record(struct ulnet_run *run, const struct ulnet_run_store *store)
{
	struct ulnet_run_store own;
	struct saved_table *table;
	struct tg_record record;
	size_t length;
	int rc = read_store(run, store, &own);

	if (rc != 0)
		return rc;
	record = run->record;
	record.dirty = run->writing_dirty;
	if (!record.dirty && run->resends.shared) {
		tg_gate_wait(&run->gate);
		table = copy_table(run, &length);
		tg_gate_leave(&run->gate);
		rc = tg_run_is_synced(run) ? save_table(&own, table, length) : -EAGAIN;
		free(table);
	}
	return rc != 0 ? rc : save_record(&own, &record);
}

/* The target may have died inside the gate, so this does not use it. */
int
ulnet_run_end(struct ulnet_run *run, const struct ulnet_run_store *store)
{
	struct ulnet_run_store own;
	struct saved_table *table;
	struct tg_record record;
	size_t length;
	int rc = read_store(run, store, &own);

	if (rc != 0)
		return rc;
	rc = sync_storage(&own);
	record = run->record;
	record.dirty = run->gone || rc == -ENOMEDIUM;
	if (run->sync_error != 0 || rc == -ENOMEDIUM)
		rc = run->sync_error;
	/* After a failed sync, leave the record alone: it is dirty if any change was unsynced. */
	if (rc != 0 && !record.dirty)
		return rc;
	if (!record.dirty) {
		table = copy_table(run, &length);
		if (save_table(&own, table, length) == 0)
			record.unsaved_run = run->unsaved_before;
		else /* without the table, a resend could undo another writer's change */
			record.dirty = run->resends.shared;
		free(table);
	}
	return run->record_state != TG_RECORD_NONE || run->records_end ? save_record(&own, &record)
								       : rc;
}
