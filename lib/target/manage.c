/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating a target, and changing its volumes while the cores poll. */
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <stdio.h>

#include "link/nid.h"
#include "lnet/routing/routing.h"
#include "target/commands.h"
#include "target/server.h"
#include "util/sized.h"

#define VOLUME_FLAGS ((uint32_t)ULNET_VOLUME_READ_ONLY | ULNET_VOLUME_PI | ULNET_TARGET_NO_CACHE)

unsigned
tg_volume_position(const struct ulnet_target *target, const char *name)
{
	unsigned low = 0;

	for (unsigned high = target->volume_count; low < high;) {
		unsigned middle = (low + high) / 2;

		if (strcmp(target->by_name[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct tg_volume *
tg_volume_find(const struct ulnet_target *target, const char *name)
{
	unsigned i = tg_volume_position(target, name);

	return i < target->volume_count && strcmp(target->by_name[i]->name, name) == 0
		       ? target->by_name[i]
		       : NULL;
}

struct tg_volume *
tg_volume_named(const struct ulnet_target *target, const char *name)
{
	struct tg_volume *volume = tg_volume_find(target, name);

	if (volume == NULL)
		ul_set_error("no volume is named '%.255s'", name);
	return volume;
}

int
tg_volume_flags_for(const struct tg_volume *volume, uint64_t peer)
{
	const struct tg_access *access = &volume->access;
	int flags = (int)(volume->flags & (ULNET_VOLUME_READ_ONLY | ULNET_VOLUME_PI));

	if (access->writers != NULL ? ul_allow_admits(access->writers, ul_nid_host(peer))
				    : access->readers == NULL)
		return flags;
	if (access->readers != NULL && ul_allow_admits(access->readers, ul_nid_host(peer)))
		return flags | ULNET_VOLUME_READ_ONLY;
	return -EACCES;
}

void
tg_volume_grow(struct tg_volume *volume, uint64_t size)
{
	uint64_t capacity = volume->capacity;

	size = UL_MIN(size, (uint64_t)INT64_MAX);
	size -= size % volume->block_size;
	while (capacity < size && !atomic_compare_exchange_weak(&volume->capacity, &capacity, size))
		;
	if (capacity < size)
		ul_log(ULNET_LOG_INFO, "volume %s: grown to %" PRIu64 " bytes", volume->name, size);
}

void
tg_volume_put(struct tg_volume *volume)
{
	if (--volume->references != 0)
		return;
	if (volume->backend.close != NULL)
		volume->backend.close(volume->arg);
	volume->closed = true;
}

static void
free_access(const struct ulnet_target *target, const struct tg_access *access)
{
	ul_allow_destroy(&target->runtime->env, access->writers);
	ul_allow_destroy(&target->runtime->env, access->readers);
}

/* After a failure too, @access must be freed. */
static int
parse_access(const struct ulnet_target *target, const struct ulnet_target_access *given,
	     struct tg_access *access)
{
	const struct ul_env *env = &target->runtime->env;
	int rc = ul_allow_create(env, given->allow, &access->writers);

	if (rc == 0)
		rc = ul_allow_create(env, given->allow_read_only, &access->readers);
	if (rc == 0 && (access->writers != NULL || access->readers != NULL))
		ul_portal_guard(target->runtime, VOL_PORTAL);
	return rc;
}

static void
free_volume(const struct ulnet_target *target, struct tg_volume *volume)
{
	free_access(target, &volume->access);
	if (volume->owns_run)
		ul_free(target->runtime, volume->run, sizeof(*volume->run));
	ul_free(target->runtime, volume, volume->bytes);
}

/* A core may have closed a removed volume since the last managing call, but cannot free it. */
static void
free_closed_volumes(struct ulnet_target *target)
{
	for (unsigned i = 0; i < TG_PLACES; i++) {
		struct tg_volume *volume = target->places[i];

		if (volume == NULL || !volume->closed)
			continue;
		tg_gate_wait(&target->gate);
		target->places[i] = NULL;
		tg_gate_leave(&target->gate);
		free_volume(target, volume);
	}
}

void
tg_manage_end(struct ulnet_target *target)
{
	free_closed_volumes(target);
	pthread_mutex_unlock(&target->mutex);
}

static int
check_texts(const struct ulnet_target_volume_opts *opts)
{
	if (opts->name == NULL || opts->name[0] == '\0')
		return UL_FAIL(-EINVAL, "a volume needs a name");
	if (strlen(opts->name) > ULNET_VOLUME_MAX_NAME)
		return UL_FAIL(-ENAMETOOLONG, "a volume's name is too long: give at most %u bytes",
			       ULNET_VOLUME_MAX_NAME);
	if (opts->id != NULL && strlen(opts->id) - 1 >= VOL_ID_SIZE)
		return UL_FAIL(-EINVAL, "volume %s: give it an id of 1 to %u bytes", opts->name,
			       VOL_ID_SIZE);
	return 0;
}

/* Also fills in the defaults. */
static int
check_sizes(struct ulnet_target_volume_opts *opts)
{
	bool pi = opts->flags & ULNET_VOLUME_PI;
	/* With protection information added, a transfer must still fit in one PUT or GET. */
	uint32_t most = pi ? ULNET_MAX_PAYLOAD / 2 : ULNET_MAX_PAYLOAD;

	opts->block_size = UL_MAX(opts->block_size, 1U);
	if (pi && VOL_PI_BLOCK % opts->block_size == 0)
		opts->block_size = VOL_PI_BLOCK;
	opts->max_transfer = opts->max_transfer != 0 ? UL_MIN(opts->max_transfer, most) : most;
	if (opts->block_size > UL_MIN(TG_MAX_BLOCK, opts->max_transfer))
		return UL_FAIL(
			-EINVAL, "volume %s: blocks of %u bytes are too large: the limit is %u",
			opts->name, opts->block_size, UL_MIN(TG_MAX_BLOCK, opts->max_transfer));
	opts->max_transfer -= opts->max_transfer % opts->block_size;
	if (pi && opts->block_size % VOL_PI_BLOCK != 0)
		return UL_FAIL(-EINVAL,
			       "volume %s: pi needs blocks of a multiple of %u bytes, not %u",
			       opts->name, VOL_PI_BLOCK, opts->block_size);
	if (opts->capacity - 1 >= INT64_MAX || opts->capacity % opts->block_size != 0)
		return UL_FAIL(-EINVAL,
			       "volume %s: its capacity, %" PRIu64
			       ", must be a positive multiple of %u",
			       opts->name, opts->capacity, opts->block_size);
	return 0;
}

static int
read_opts(const struct ulnet_target_volume_opts *given, struct ulnet_target_volume_opts *opts,
	  struct ulnet_backend *backend)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       offsetof(struct ulnet_target_volume_opts, run) + sizeof(void *));

	if (rc == 0)
		rc = ul_sized_read(backend, sizeof(*backend), opts->backend,
				   UL_SIZE_THROUGH(struct ulnet_backend, close));
	if (rc != 0)
		return UL_FAIL(rc, "the volume's options or its back end have the wrong size");
	if ((opts->flags & ~VOLUME_FLAGS) != 0)
		return UL_FAIL(-EINVAL, "the volume has unknown flags");
	if (backend->submit == NULL ||
	    (backend->get_buffer == NULL) != (backend->put_buffer == NULL))
		return UL_FAIL(
			-EINVAL,
			"a back end needs submit(), and put_buffer() just if it has get_buffer()");
	rc = check_texts(opts);
	return rc != 0 ? rc : check_sizes(opts);
}

static struct tg_volume *
allocate_volume(const struct ulnet_target *target, const struct ulnet_target_volume_opts *opts,
		const struct ulnet_backend *backend)
{
	const char *source = opts->source != NULL ? opts->source : "";
	const char *kind = backend->kind != NULL ? backend->kind : "";
	size_t head = sizeof(struct tg_volume) + target->core_count * sizeof(struct tg_channel);
	size_t source_size = strlen(source) + 1, kind_size = strlen(kind) + 1;
	struct tg_volume *volume = ul_alloc(target->runtime, head + source_size + kind_size, -1);

	if (volume == NULL)
		return NULL;
	volume->bytes = head + source_size + kind_size;
	volume->source = memcpy((char *)volume + head, source, source_size);
	volume->kind = memcpy(volume->source + source_size, kind, kind_size);
	memcpy(volume->name, opts->name, strlen(opts->name));
	volume->backend = *backend;
	volume->arg = opts->arg;
	volume->flags = opts->flags;
	volume->capacity = opts->capacity;
	volume->block_size = opts->block_size;
	volume->max_transfer = opts->max_transfer;
	volume->max_range = TG_MAX_RANGE - TG_MAX_RANGE % opts->block_size;
	volume->references = 1;
	ul_list_init(&volume->ranges.list);
	return volume;
}

static int
set_identity(struct tg_volume *volume, const char *id)
{
	uint64_t random;

	if (id != NULL)
		memcpy(volume->id, id, strlen(id));
	else if (tg_random(&random) == 0)
		snprintf(volume->id, sizeof(volume->id), "%016" PRIx64, random);
	else
		return -EIO;
	return 0;
}

static int
set_run(const struct ulnet_target *target, struct tg_volume *volume, struct ulnet_run *run)
{
	int rc;

	if (volume->flags & ULNET_VOLUME_READ_ONLY)
		return 0;
	volume->owns_run = run == NULL;
	volume->run = run != NULL ? run : ul_alloc(target->runtime, sizeof(*run), -1);
	if (volume->run == NULL)
		return UL_FAIL(-ENOMEM, "no memory for volume %s: free some", volume->name);
	volume->history = volume->run->record.history;
	/* Storage without a cache loses nothing while it exists, so it needs no record. */
	if (volume->run->record_state == TG_RECORD_NONE && (volume->flags & ULNET_TARGET_NO_CACHE))
		volume->history = crc64_ecma_refl(volume->run->record.storage,
						  (const unsigned char *)volume->id, VOL_ID_SIZE) |
				  1;
	if (volume->history != 0)
		return 0;
	/* Clients take an unknown history for a restart, so a mere reconnection must find this. */
	rc = tg_random(&volume->history);
	volume->history |= 1;
	return rc;
}

static int
publish(struct ulnet_target *target, struct tg_volume *volume)
{
	unsigned at = tg_volume_position(target, volume->name);

	if (tg_volume_find(target, volume->name) != NULL)
		return UL_FAIL(-EEXIST, "a volume is named '%s' already: choose another name",
			       volume->name);
	if (target->volume_count == ULNET_TARGET_MAX_VOLUMES)
		return UL_FAIL(-ENOSPC, "the target has its limit of %u volumes: remove one",
			       ULNET_TARGET_MAX_VOLUMES);
	while (volume->place < TG_PLACES && target->places[volume->place] != NULL)
		volume->place++;
	if (volume->place == TG_PLACES)
		return UL_FAIL(
			-ENOSPC,
			"too many removed volumes still have I/O under way: check their storage");
	tg_gate_wait(&target->gate);
	volume->valid_from = volume->first_token = tg_sessions_divide(&target->sessions);
	target->places[volume->place] = volume;
	for (unsigned i = target->volume_count++; i > at; i--)
		target->by_name[i] = target->by_name[i - 1];
	target->by_name[at] = volume;
	tg_gate_leave(&target->gate);
	return 0;
}

int
ulnet_target_add_volume(struct ulnet_target *target, const struct ulnet_target_volume_opts *opts)
{
	struct ulnet_target_volume_opts own;
	struct ulnet_backend backend;
	struct tg_volume *volume;
	int rc = target != NULL ? read_opts(opts, &own, &backend)
				: UL_FAIL(-EINVAL, "a volume needs a target");

	if (rc != 0)
		return rc;
	volume = allocate_volume(target, &own, &backend);
	if (volume == NULL)
		return UL_FAIL(-ENOMEM, "no memory for volume %s: free some", own.name);
	rc = parse_access(target, &own.access, &volume->access);
	if (rc == 0)
		rc = set_identity(volume, own.id);
	if (rc == 0)
		rc = set_run(target, volume, own.run);
	if (rc == 0) {
		pthread_mutex_lock(&target->mutex);
		free_closed_volumes(target);
		rc = publish(target, volume);
		pthread_mutex_unlock(&target->mutex);
	}
	if (rc != 0)
		free_volume(target, volume);
	return rc;
}

/* Begin a managing call on one volume. If it returns 0, tg_manage_end() must follow. */
static int
manage(struct ulnet_target *target, const char *name, struct tg_volume **volume)
{
	if (target == NULL || name == NULL)
		return UL_FAIL(-EINVAL, "give a target and a volume's name");
	pthread_mutex_lock(&target->mutex);
	*volume = tg_volume_named(target, name);
	if (*volume != NULL)
		return 0;
	tg_manage_end(target);
	return -ENOENT;
}

static void
withdraw(struct ulnet_target *target, struct tg_volume *volume)
{
	unsigned at = tg_volume_position(target, volume->name);

	tg_gate_wait(&target->gate);
	volume->valid_from = UINT64_MAX;
	for (target->volume_count--; at < target->volume_count; at++)
		target->by_name[at] = target->by_name[at + 1];
	tg_channels_tell_removal(target, volume);
	tg_gate_leave(&target->gate);
	tg_volume_put(volume);
}

int
ulnet_target_remove_volume(struct ulnet_target *target, const char *name)
{
	struct tg_volume *volume;
	int rc = manage(target, name, &volume);

	if (rc == 0) {
		withdraw(target, volume);
		tg_manage_end(target);
	}
	return rc;
}

static int
grow(struct tg_volume *volume, uint64_t capacity)
{
	uint64_t size = capacity, present = volume->capacity;
	int rc = 0;

	if (capacity != 0 && capacity < present)
		return UL_FAIL(-EINVAL, "volume %s has %" PRIu64 " bytes, and cannot shrink",
			       volume->name, present);
	if (capacity > INT64_MAX || capacity % volume->block_size != 0)
		return UL_FAIL(-EINVAL,
			       "volume %s: give a multiple of its block size, %u, below 8 EiB",
			       volume->name, volume->block_size);
	if (volume->backend.grow != NULL)
		rc = volume->backend.grow(volume->arg, &size);
	else if (capacity == 0)
		return UL_FAIL(-ENOTSUP, "volume %s: its storage cannot be measured: give a size",
			       volume->name);
	if (rc == -ENOTSUP || (rc == 0 && size < capacity))
		return UL_FAIL(-ENOTSUP, "volume %s: the target cannot enlarge %s: do that first",
			       volume->name,
			       volume->source[0] != '\0' ? volume->source : "its storage");
	if (rc != 0)
		return UL_FAIL(rc, "volume %s cannot grow: %s", volume->name, strerror(-rc));
	tg_volume_grow(volume, size);
	return 0;
}

int
ulnet_target_grow_volume(struct ulnet_target *target, const char *name, uint64_t capacity)
{
	struct tg_volume *volume;
	int rc = manage(target, name, &volume);

	if (rc != 0)
		return rc;
	volume->references++;
	tg_manage_end(target);
	rc = grow(volume, capacity);
	tg_volume_put(volume);
	return rc;
}

static bool
are_same_ranges(const struct ul_nid_ranges *one, const struct ul_nid_ranges *other)
{
	while (one != NULL && other != NULL)
		if (strcmp(ul_allow_next_text(&one), ul_allow_next_text(&other)) != 0)
			return false;
	return one == other;
}

/* A change makes the volume's clients reopen it, which a reload must not do for nothing. */
static bool
is_same_access(const struct tg_access *one, const struct tg_access *other)
{
	return are_same_ranges(one->writers, other->writers) &&
	       are_same_ranges(one->readers, other->readers);
}

int
ulnet_target_set_access(struct ulnet_target *target, const char *name,
			const struct ulnet_target_access *access)
{
	static const struct ulnet_target_access everyone;
	struct tg_access parsed = {0}, unused;
	struct tg_volume *volume;
	int rc = manage(target, name, &volume);

	if (rc != 0)
		return rc;
	rc = parse_access(target, access != NULL ? access : &everyone, &parsed);
	unused = parsed;
	if (rc == 0 && !is_same_access(&parsed, &volume->access)) {
		unused = volume->access;
		tg_gate_wait(&target->gate);
		volume->access = parsed;
		/* Every session becomes stale, so each client opens again and is judged anew. */
		volume->valid_from = tg_sessions_divide(&target->sessions);
		tg_gate_leave(&target->gate);
	}
	free_access(target, &unused);
	tg_manage_end(target);
	return rc;
}

static void
free_target(struct ulnet_target *target)
{
	for (unsigned i = 0; i < target->core_count; i++)
		ul_free(target->runtime, target->cores[i], sizeof(struct tg_core));
	pthread_mutex_destroy(&target->mutex);
	ul_free(target->runtime, target, sizeof(*target));
}

static int
allocate_cores(struct ulnet_target *target)
{
	for (; target->core_count < target->runtime->core_count; target->core_count++) {
		struct ulnet_core *core = target->runtime->cores[target->core_count];
		struct ulnet_core_info info = {.size = sizeof(info)};
		struct tg_core *tcore;

		ulnet_core_get_info(core, &info);
		tcore = ul_alloc(target->runtime, sizeof(*tcore), info.numa_node);
		if (tcore == NULL)
			return UL_FAIL(-ENOMEM, "no memory for a target: free some");
		tcore->target = target;
		tcore->core = core;
		tcore->index = target->core_count;
		target->cores[tcore->index] = tcore;
	}
	return 0;
}

int
ulnet_target_create(struct ulnet_engine *engine, struct ulnet_target **created)
{
	struct ulnet_target *target;
	int rc;

	if (engine == NULL || created == NULL)
		return UL_FAIL(-EINVAL, "a target needs an engine");
	target = ul_alloc(ul_runtime_of(engine), sizeof(*target), -1);
	if (target == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a target: free some");
	target->engine = engine;
	target->runtime = ul_runtime_of(engine);
	pthread_mutex_init(&target->mutex, NULL);
	rc = tg_random(&target->sessions.serial);
	target->instance = target->sessions.serial | 1;
	target->sessions.serial /= 2 * TG_PLACES;
	if (rc == 0)
		rc = allocate_cores(target);
	if (rc == 0)
		rc = ul_target_commands_add(target, engine);
	if (rc != 0)
		free_target(target);
	else
		*created = target;
	return rc;
}

int
ulnet_target_destroy(struct ulnet_target *target)
{
	if (target == NULL)
		return -EINVAL;
	for (unsigned i = 0; i < target->core_count; i++)
		if (target->cores[i]->serving)
			return UL_FAIL(-EBUSY, "core %u still serves: stop it first", i);
	ul_target_commands_remove(target->engine);
	pthread_mutex_lock(&target->mutex);
	while (target->volume_count != 0)
		withdraw(target, target->by_name[target->volume_count - 1]);
	tg_manage_end(target);
	free_target(target);
	return 0;
}
