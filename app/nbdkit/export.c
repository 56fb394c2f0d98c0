/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's volumes, as NBD exports. All connections to a volume share one handle. */
#include "export.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "queue.h"
#include "shared_core.h"

#define SPARE_DEPTH 16 /* for refreshes, which must not wait behind I/O */
/* How long a new client waits for a target that is away, before it gets the last known size. */
#define REFRESH_MS 1500
#define RETRY_MS 1

struct nbd_export {
	LIST_ENTRY(nbd_export) link;
	char name[ULNET_VOLUME_MAX_NAME + 1];
	unsigned users;
	bool opened;
	int open_error;
	bool removed; /* from the target, whose next volume of this name may be other storage */
	struct queue queue;
};

/* It outlives a thread that stops waiting. */
struct refresh {
	struct waiter waiter;
	int status;
	bool abandoned;
};

struct listing {
	struct waiter waiter;
	int status;
	const struct ulnet_volume_entry *entries;
	uint32_t count;
};

static LIST_HEAD(, nbd_export) exports;

static void
poll_briefly(void)
{
	shared_core_wait(&(struct waiter){0}, RETRY_MS);
}

static void
destroy(struct nbd_export *exp)
{
	LIST_REMOVE(exp, link);
	while (ulnet_volume_close(exp->queue.volume) == -EAGAIN)
		poll_briefly();
	queue_fini(&exp->queue);
	free(exp);
}

static bool
is_dead(const struct nbd_export *exp)
{
	return exp->open_error != 0 || exp->removed;
}

static void
destroy_dead(void)
{
	for (struct nbd_export *exp = LIST_FIRST(&exports); exp != NULL;) {
		if (exp->users != 0 || !is_dead(exp)) {
			exp = LIST_NEXT(exp, link);
			continue;
		}
		destroy(exp);
		exp = LIST_FIRST(&exports); /* the lock was released */
	}
}

static void
on_open(int status, void *arg)
{
	struct nbd_export *exp = arg;

	exp->opened = status == 0;
	exp->open_error = status;
}

static void
on_change(int status, void *arg)
{
	struct nbd_export *exp = arg;

	if (status == 0 || status == -ENODEV)
		exp->removed = status != 0;
}

static int
create(const struct settings *settings, struct ulnet_core *core, const char *name,
       struct nbd_export **created)
{
	struct nbd_export *exp = calloc(1, sizeof(*exp));
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.depth = QUEUE_DEPTH + SPARE_DEPTH,
		.target = settings->target,
		.name = name,
		.timeout_ms = 1000 * settings->timeout_s,
		.fn = on_open,
		/* With volume=, nbdkit stays with its storage whatever the target serves. */
		.changed_fn = settings->volume == NULL ? on_change : NULL,
		.arg = exp,
	};
	int rc;

	if (exp == NULL)
		return -ENOMEM;
	rc = queue_init(&exp->queue, core, &settings->target);
	if (rc == 0)
		rc = ulnet_volume_open(core, &opts, &exp->queue.volume);
	if (rc != 0) {
		queue_fini(&exp->queue);
		free(exp);
		return rc;
	}
	memcpy(exp->name, name, strlen(name) + 1);
	LIST_INSERT_HEAD(&exports, exp, link);
	*created = exp;
	return 0;
}

static void
on_refresh(int status, void *arg)
{
	struct refresh *refresh = arg;

	refresh->status = status;
	if (refresh->abandoned)
		free(refresh);
	else
		shared_core_wake(&refresh->waiter);
}

/* Returns -EAGAIN if the target has not answered within REFRESH_MS. */
static int
ask_target(struct nbd_export *exp)
{
	struct refresh *refresh = calloc(1, sizeof(*refresh));
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.op = ULNET_VOLUME_REFRESH,
		.fn = on_refresh,
		.arg = refresh,
	};
	int rc = refresh != NULL ? ulnet_volume_submit(exp->queue.volume, &io, NULL) : -ENOMEM;

	if (rc == 0 && !shared_core_wait(&refresh->waiter, REFRESH_MS)) {
		refresh->abandoned = true;
		return -EAGAIN;
	}
	if (rc == 0)
		rc = refresh->status;
	else if (rc == -EAGAIN)
		poll_briefly();
	free(refresh);
	return rc;
}

/* A volume that is open stays usable while its target is away: requests wait for the target. */
static int
refresh(struct nbd_export *exp)
{
	int rc;

	while ((rc = ask_target(exp)) == -EAGAIN && !exp->opened)
		if (shared_core_should_give_up(false))
			return -ESHUTDOWN;
	if (!exp->opened)
		return exp->open_error != 0 ? exp->open_error : rc;
	if (exp->removed)
		return -ENODEV;
	return rc == -ENODEV || rc == -EACCES ? rc : 0;
}

static int
find_and_refresh(const struct settings *settings, struct ulnet_core *core, const char *name,
		 struct nbd_export **got)
{
	struct nbd_export *exp;
	int rc = 0;

	LIST_FOREACH(exp, &exports, link)
		if (!is_dead(exp) && strcmp(exp->name, name) == 0)
			break;
	if (exp == NULL)
		rc = create(settings, core, name, &exp);
	if (rc != 0)
		return rc;
	exp->users++;
	rc = refresh(exp);
	if (rc != 0)
		exp->users--;
	if (rc == -ENODEV && settings->volume == NULL)
		exp->removed = true;
	*got = exp;
	return rc;
}

int
export_get(const struct settings *settings, const char *name, struct nbd_export **got,
	   struct ulnet_volume_info *info)
{
	struct ulnet_core *core = shared_core_lock();
	int rc = find_and_refresh(settings, core, name, got);

	/* The name may belong to a new volume by now. */
	if (rc == -ENODEV)
		rc = find_and_refresh(settings, core, name, got);
	info->size = sizeof(*info);
	if (rc == 0)
		ulnet_volume_get_info((*got)->queue.volume, info);
	destroy_dead();
	shared_core_unlock();
	return rc;
}

void
export_put(struct nbd_export *exp)
{
	shared_core_lock();
	exp->users--;
	destroy_dead();
	shared_core_unlock();
}

int
export_run(struct nbd_export *exp, const struct ulnet_volume_io *io)
{
	int rc;

	shared_core_lock();
	rc = queue_run(&exp->queue, io);
	shared_core_unlock();
	return rc;
}

static void
on_list(int status, const struct ulnet_volume_entry *entries, uint32_t count, void *arg)
{
	struct listing *listing = arg;

	listing->status = status;
	listing->entries = entries;
	listing->count = count;
	shared_core_wake(&listing->waiter);
}

int
exports_list(const struct settings *settings, int (*fn)(const char *name, void *arg), void *arg)
{
	struct listing listing = {.status = -ESHUTDOWN};
	struct ulnet_volume_list_opts opts = {
		.size = sizeof(opts),
		.timeout_ms = 1000 * settings->timeout_s,
		.target = settings->target,
		.fn = on_list,
		.arg = &listing,
	};
	struct ulnet_volume_list *list;
	int rc = ulnet_volume_list_open(shared_core_lock(), &opts, &list);

	if (rc == 0) {
		while (!shared_core_wait(&listing.waiter, STOP_CHECK_MS) &&
		       !shared_core_should_give_up(false))
			;
		rc = listing.status;
		for (uint32_t i = 0; rc == 0 && fn != NULL && i < listing.count; i++)
			rc = fn(listing.entries[i].name, arg);
		while (ulnet_volume_list_close(list) == -EAGAIN)
			poll_briefly();
	}
	shared_core_unlock();
	return rc;
}

void
exports_close(void)
{
	shared_core_lock();
	while (!LIST_EMPTY(&exports))
		destroy(LIST_FIRST(&exports));
	shared_core_unlock();
}
