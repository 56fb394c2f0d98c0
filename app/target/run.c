/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run is the time for which one target process serves a store. A run that ends with its record
 * dirty may have lost acknowledged changes. The next run counts that as a loss, and clients see the
 * count when they reconnect.
 */
#include <errno.h>
#include <stdlib.h>

#include "common/program.h"
#include "resends.h"
#include "store.h"

void
store_fail(struct store *store, enum store_fault fault)
{
	static const char *const causes[] = {
		[STORE_REPLACED] = "has been replaced",
		[STORE_UNLINKED] = "has been unlinked",
		[STORE_TRUNCATED] = "has been truncated",
	};

	if (fault != STORE_OK &&
	    atomic_compare_exchange_strong(&store->fault, &(int){STORE_OK}, (int)fault))
		app_log(ULNET_LOG_ERROR,
			"volume %s: %s %s, so all its I/O fails: restart the target, then its "
			"clients",
			store->name, store->path, causes[fault]);
}

static bool
canary_is_gone(const struct store *store)
{
	return store->canary != NULL && *store->canary != CANARY;
}

bool
store_was_truncated(const struct store *store)
{
	return store->fault == STORE_TRUNCATED || canary_is_gone(store) ||
	       store_check(store) == STORE_TRUNCATED;
}

int
store_status(struct store *store)
{
	if (store->fault == STORE_OK && canary_is_gone(store))
		store_fail(store, STORE_TRUNCATED);
	return store->fault == STORE_OK ? 0 : -ENOMEDIUM;
}

static int
begin_record(struct store *store, uint64_t random)
{
	struct record *record = &store->record;
	/* This sync reports any failed write-back that nobody has seen yet. */
	bool sync_failed = store_sync(store) != 0;

	/* A clean record that was copied from other storage does not vouch for the copy. */
	if (!record_read(store, record) || (record->storage != store->storage && !record->dirty)) {
		*record = (struct record){.history = random | 1};
	} else if (record->dirty || sync_failed) {
		record->losses++;
		app_log(ULNET_LOG_WARNING,
			"volume %s: the previous run may have lost acknowledged writes, so flushes "
			"fail for its clients until they open the volume anew",
			store->name);
	}
	record->storage = store->storage;
	record->dirty = false;
	store->unsaved_before = record->unsaved_run;
	record->unsaved_run = ++record->run;
	store->record_state = RECORD_CLEAN;
	return record_write(store, record);
}

int
store_begin_run(struct store *store, uint64_t random)
{
	size_t size;
	void *saved;

	store->fault = STORE_OK;
	store->sync_error = 0;
	store->changes = store->synced = 0;
	store->record = (struct record){0};
	store->unsaved_before = 0;
	store->record_state = RECORD_NONE;
	store->resends = NULL;
	if (store->read_only)
		return 0;
	store->resends = resends_create();
	if (store->resends == NULL)
		return -ENOMEM;
	ranges_init(&store->ranges);
	saved = resend_file_read(store, &size);
	if (saved != NULL)
		resends_load(store->resends, store->storage, saved, size);
	free(saved);
	if (!store->in_memory)
		return begin_record(store, random);
	/* A file in memory loses no writes while it exists, so it needs no record. */
	store->record.history = store->storage | 1;
	return 0;
}

bool
store_is_synced(const struct store *store)
{
	return store->synced == store->changes && store->sync_error == 0;
}

/*
 * A clean record lets clients resend after a power failure, so with several writers the resend
 * table must reach the disk first. That table may mark a change as done only if the change is
 * durable.
 */
int
store_update_record(const struct store *store, const struct record *record)
{
	size_t size;
	void *saved;
	bool synced;

	if (record->dirty || !resends_are_shared(store->resends))
		return record_write(store, record);
	saved = resends_save_live(store->resends, store->storage, &size);
	if (saved == NULL)
		return -ENOMEM;
	synced = store_is_synced(store);
	if (synced)
		resend_file_write(store, saved, size);
	free(saved);
	return synced ? record_write(store, record) : -EAGAIN;
}

int
store_end_run(struct store *store)
{
	struct record record = store->record;
	size_t size;
	void *saved;
	int rc;

	if (store->read_only)
		return 0;
	rc = store->sync_error != 0 ? store->sync_error : store_sync(store);
	record.dirty =
		store->fault != STORE_OK || canary_is_gone(store) || store_check(store) != STORE_OK;
	if (rc == 0 && !record.dirty) {
		saved = resends_save(store->resends, store->storage, &size);
		if (saved != NULL)
			resend_file_write(store, saved, size);
		free(saved);
		record.unsaved_run = store->unsaved_before;
	}
	/* After a failed sync, leave the record alone: it is dirty if any change was unsynced. */
	if (store->record_state == RECORD_NONE || (rc != 0 && !record.dirty))
		return rc;
	return record_write(store, &record);
}

void
store_free_run(struct store *store)
{
	if (store->resends != NULL)
		resends_destroy(store->resends);
	store->resends = NULL;
}
