/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping the server on a core, and the notes that any thread posts to a core. */
#include "target/server.h"

/* The time that one poll spends on notes, unless a single one is longer. */
#define NOTES_NS 200000

static void
ring(struct tg_core *tcore)
{
	/* A core that is being detached takes no work, and ulnet_target_stop() runs its notes. */
	if (!atomic_exchange(&tcore->rung, true) &&
	    ulnet_core_send(tcore->core, &tcore->doorbell) != 0)
		tcore->rung = false;
}

void
tg_post(struct tg_core *tcore, struct tg_note *note)
{
	tcore->posters++;
	note->next = tcore->posted;
	while (!atomic_compare_exchange_weak(&tcore->posted, &note->next, note))
		;
	ring(tcore);
	tcore->posters--;
}

/* Move the posted notes to the end of tcore->notes, in the order of their posting. */
static void
collect_notes(struct tg_core *tcore)
{
	struct tg_note *newest = atomic_exchange(&tcore->posted, NULL), *ordered = NULL;

	for (struct tg_note *note = newest, *next; note != NULL; note = next) {
		next = note->next;
		note->next = ordered;
		ordered = note;
	}
	if (newest != NULL) {
		*tcore->last_note = ordered;
		tcore->last_note = &newest->next;
	}
}

bool
tg_run_notes(struct tg_core *tcore)
{
	uint64_t until = ulnet_time_ns(tcore->core) + NOTES_NS;
	struct tg_note *note;

	collect_notes(tcore);
	if (tcore->notes == NULL)
		return false;
	do {
		note = tcore->notes;
		tcore->notes = note->next;
		if (tcore->notes == NULL)
			tcore->last_note = &tcore->notes;
		note->fn(note);
	} while (tcore->notes != NULL && ulnet_time_ns(tcore->core) < until);
	if (tcore->notes != NULL)
		ring(tcore);
	return true;
}

static void
on_doorbell(struct ulnet_core *core, struct ulnet_work *work)
{
	struct tg_core *tcore = UL_CONTAINER(work, struct tg_core, doorbell);

	(void)core;
	tcore->rung = false;
	tg_run_notes(tcore);
}

void
tg_keep_ticking(struct tg_core *tcore)
{
	if (!tcore->ticking)
		ulnet_timer_start(tcore->tick, 1);
	tcore->ticking = true;
}

static void
on_tick(void *arg)
{
	struct tg_core *tcore = arg;

	tcore->ticking = false;
	tg_shares_tick(tcore);
}

static struct tg_core *
core_of(const struct ulnet_target *target, const struct ulnet_core *core)
{
	for (unsigned i = 0; target != NULL && i < target->core_count; i++)
		if (target->cores[i]->core == core)
			return target->cores[i];
	return NULL;
}

static void
prepare(struct tg_core *tcore)
{
	tcore->stopping = tcore->ticking = tcore->cleaning = tcore->reclaiming = false;
	if (tcore->last_note != NULL)
		return;
	tcore->last_note = &tcore->notes;
	tcore->doorbell.fn = on_doorbell;
	ul_list_init(&tcore->open_channels);
	ul_list_init(&tcore->free_jobs);
	ul_list_init(&tcore->completed);
	ul_list_init(&tcore->need_scratch);
	for (unsigned i = 0; i < TG_CLASSES; i++)
		ul_list_init(&tcore->turns[i]);
}

static void
finish(struct tg_core *tcore)
{
	ulnet_timer_destroy(tcore->tick);
	ulnet_timer_destroy(tcore->clean_timer);
	ulnet_timer_destroy(tcore->reclaim_timer);
	tcore->reclaim_timer = tcore->tick = tcore->clean_timer = NULL;
	tcore->serving = false;
}

int
ulnet_target_start(struct ulnet_target *target, struct ulnet_core *core)
{
	struct tg_core *tcore = core_of(target, core);
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = VOL_PORTAL,
		.requests = TG_JOBS,
		.fn = tg_on_request,
		.arg = tcore,
	};
	int rc;

	if (tcore == NULL)
		return UL_FAIL(-EINVAL, "the core is not one of the target's engine");
	if (atomic_exchange(&tcore->serving, true))
		return UL_FAIL(-EALREADY, "core %u serves already: stop it first", tcore->index);
	prepare(tcore);
	if (ulnet_timer_create(core, on_tick, tcore, &tcore->tick) != 0 ||
	    ulnet_timer_create(core, tg_reclaim, tcore, &tcore->reclaim_timer) != 0 ||
	    ulnet_timer_create(core, tg_clean_records, tcore, &tcore->clean_timer) != 0)
		rc = UL_FAIL(-ENOMEM, "no memory for the target's timers: free some");
	else
		rc = ulnet_service_create(core, &opts, &tcore->service);
	if (rc != 0)
		finish(tcore);
	return rc;
}

/* A job's end posts a note to close its channel, and a range's release one to its next holder. */
#define STOP_ROUNDS 4

int
ulnet_target_stop(struct ulnet_target *target, struct ulnet_core *core)
{
	struct tg_core *tcore = core_of(target, core);

	if (tcore == NULL)
		return -EINVAL;
	if (!tcore->serving)
		return 0;
	tcore->stopping = true;
	tg_shares_tick(tcore);
	UL_LIST_FOREACH(node, &tcore->open_channels)
		tg_channel_check(UL_CONTAINER(node, struct tg_channel, link));
	for (unsigned i = 0; i < STOP_ROUNDS && tg_run_notes(tcore); i++)
		;
	if (tcore->service != NULL && ulnet_service_destroy(tcore->service) == 0)
		tcore->service = NULL;
	if (tcore->service != NULL || tcore->job_count != 0 ||
	    !ul_list_empty(&tcore->open_channels) || tcore->posters != 0 || tcore->rung)
		return -EAGAIN;
	finish(tcore);
	return 0;
}
