/* SPDX-License-Identifier: BSD-3-Clause */
/* Listing volumes and clients. The cores go on meanwhile, so the figures are not of one instant. */
#include <stdlib.h>

#include "link/nid.h"
#include "target/server.h"

/* A session, or an I/O under way. */
struct use {
	const struct tg_volume *volume;
	uint64_t peer;
	const struct tg_session *session; /* NULL for an I/O */
	uint32_t op, length;
	uint64_t age_ns; /* of the session's latest request, or of the I/O */
};

/* In the order of volumes and NIDs. */
struct uses {
	struct ulnet_target *target;
	const struct tg_volume *only; /* or NULL */
	uint64_t now;
	struct use *all;
	size_t count;
};

static void
add_use(struct uses *uses, uint64_t token, uint64_t since_ns, struct use use)
{
	use.volume = uses->target->places[token % TG_PLACES];
	use.age_ns = uses->now - UL_MIN(uses->now, since_ns);
	if (use.volume != NULL && token >= use.volume->first_token &&
	    !tg_volume_is_removed(use.volume) && (uses->only == NULL || uses->only == use.volume) &&
	    (use.session == NULL ||
	     (use.age_ns <= TG_SESSION_IDLE_NS && tg_volume_flags_for(use.volume, use.peer) >= 0)))
		uses->all[uses->count++] = use;
}

static int
compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	if (a->volume != b->volume)
		return strcmp(a->volume->name, b->volume->name);
	if (ul_nid_host(a->peer) != ul_nid_host(b->peer))
		return ul_nid_host(a->peer) < ul_nid_host(b->peer) ? -1 : 1;
	return (a->peer > b->peer) - (a->peer < b->peer);
}

static void
add_ios(struct uses *uses, const struct tg_core *tcore, unsigned jobs)
{
	for (unsigned i = 0; i < jobs; i++) {
		const struct tg_activity *io = &tcore->jobs[i].activity;
		uint64_t token = io->token;

		add_use(uses, token, io->began_ns,
			(struct use){.peer = io->peer, .op = io->op, .length = io->length});
	}
}

static int
gather(struct uses *uses)
{
	struct ulnet_target *target = uses->target;
	unsigned sessions, jobs[UL_MAX_CORES] = {0};
	size_t room;

	tg_gate_wait(&target->gate);
	room = sessions = target->sessions.used;
	tg_gate_leave(&target->gate);
	for (unsigned i = 0; i < target->core_count; i++)
		room += jobs[i] = target->cores[i]->jobs_used;
	uses->all = calloc(room + 1, sizeof(*uses->all));
	if (uses->all == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a list of the clients: free some");
	uses->now = ul_now(target->runtime);
	for (unsigned i = 0; i < sessions; i++) {
		const struct tg_session *session = &target->sessions.table[i];
		uint64_t token = session->token;

		add_use(uses, token, session->used_ns,
			(struct use){.peer = session->peer, .session = session});
	}
	for (unsigned i = 0; i < target->core_count; i++)
		add_ios(uses, target->cores[i], jobs[i]);
	qsort(uses->all, uses->count, sizeof(*uses->all), compare_uses);
	return 0;
}

/* If this returns 0, it has taken the mutex, and end_listing() must follow. */
static int
begin_listing(struct uses *uses, struct ulnet_target *target, const char *name, bool has_fn)
{
	int rc = -ENOENT;

	if (target == NULL || !has_fn)
		return UL_FAIL(-EINVAL, "a listing needs a target and a callback");
	*uses = (struct uses){.target = target};
	pthread_mutex_lock(&target->mutex);
	if (name == NULL || (uses->only = tg_volume_named(target, name)) != NULL)
		rc = gather(uses);
	if (rc != 0)
		tg_manage_end(target);
	return rc;
}

static void
end_listing(const struct uses *uses)
{
	free(uses->all);
	tg_manage_end(uses->target);
}

static void
add_channel(struct ulnet_target_volume_info *info, const struct tg_channel *channel)
{
	tg_counts_add(info->counts, channel->counts);
	for (unsigned op = 0; op < ULNET_TARGET_OPS; op++) {
		info->latency[op].total_ns += channel->latency[op].total_ns;
		for (unsigned i = 0; i < ULNET_LATENCY_BUCKETS; i++)
			info->latency[op].buckets[i] += channel->latency[op].buckets[i];
	}
}

/* The texts of a list, ending with NULL, for the caller to free. */
static const char **
texts_of(const struct ul_nid_ranges *list)
{
	const char **texts;
	size_t count = 0;

	for (const struct ul_nid_ranges *next = list; ul_allow_next_text(&next) != NULL;)
		count++;
	texts = calloc(count + 1, sizeof(*texts));
	for (size_t i = 0; texts != NULL && i < count; i++)
		texts[i] = ul_allow_next_text(&list);
	return texts;
}

/* *@next is the volume's first use, and is moved past its last. */
static int
report_volume(const struct uses *uses, const struct tg_volume *volume, size_t *next,
	      ulnet_target_volume_fn *fn, void *arg)
{
	const char **writers = texts_of(volume->access.writers);
	const char **readers = texts_of(volume->access.readers);
	struct ulnet_target_volume_info info = {
		.size = sizeof(info),
		.flags = volume->flags,
		.name = volume->name,
		.id = volume->id,
		.source = volume->source,
		.kind = volume->kind,
		.arg = volume->arg,
		.capacity = volume->capacity,
		.block_size = volume->block_size,
		.status = volume->run != NULL ? volume->run->sync_error : 0,
		.access = {writers, readers},
	};
	int rc = 0;

	if (volume->gone)
		info.status = -ENOMEDIUM;
	for (; *next < uses->count && uses->all[*next].volume == volume; ++*next) {
		info.clients += uses->all[*next].session != NULL;
		info.in_flight += uses->all[*next].session == NULL;
	}
	for (unsigned i = 0; i < uses->target->core_count; i++)
		add_channel(&info, &volume->channels[i]);
	if (writers != NULL && readers != NULL)
		fn(&info, arg);
	else
		rc = UL_FAIL(-ENOMEM, "no memory for a list of the volumes: free some");
	free(writers);
	free(readers);
	return rc;
}

int
ulnet_target_list_volumes(struct ulnet_target *target, const char *name, ulnet_target_volume_fn *fn,
			  void *arg)
{
	struct uses uses;
	size_t next = 0;
	int rc = begin_listing(&uses, target, name, fn != NULL);

	if (rc != 0)
		return rc;
	for (unsigned i = 0; rc == 0 && i < target->volume_count; i++)
		if (uses.only == NULL || uses.only == target->by_name[i])
			rc = report_volume(&uses, target->by_name[i], &next, fn, arg);
	end_listing(&uses);
	return rc;
}

static void
add_to_client(struct ulnet_target_client_info *info, const struct use *use)
{
	info->idle_ns = UL_MIN(info->idle_ns, use->age_ns);
	if (use->session != NULL) {
		info->handles++;
		return;
	}
	info->in_flight[use->op]++;
	info->in_flight_bytes += use->length;
	info->oldest_ns = UL_MAX(info->oldest_ns, use->age_ns);
}

int
ulnet_target_list_clients(struct ulnet_target *target, const char *name, ulnet_target_client_fn *fn,
			  void *arg)
{
	struct uses uses;
	int rc = begin_listing(&uses, target, name, fn != NULL);

	if (rc != 0)
		return rc;
	for (size_t i = 0; i < uses.count;) {
		const struct use *first = &uses.all[i];
		int flags = tg_volume_flags_for(first->volume, first->peer);
		struct ulnet_target_client_info info = {
			.size = sizeof(info),
			.flags = flags < 0 || (flags & ULNET_VOLUME_READ_ONLY)
					 ? ULNET_VOLUME_READ_ONLY
					 : 0,
			.volume = first->volume->name,
			.peer = ul_nid_unpack(first->peer),
			.idle_ns = UINT64_MAX,
		};

		for (; i < uses.count && compare_uses(first, &uses.all[i]) == 0; i++)
			add_to_client(&info, &uses.all[i]);
		tg_gate_wait(&target->gate);
		tg_sessions_count(&target->sessions, first->peer, first->volume->first_token,
				  info.counts);
		tg_gate_leave(&target->gate);
		fn(&info, arg);
	}
	end_listing(&uses);
	return 0;
}
