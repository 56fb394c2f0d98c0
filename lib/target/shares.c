/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sharing a core's buffers, back-end operations and request slots among its volumes and clients.
 *
 * Each class of job has a budget. A party may hold only a multiple of what is still free, as a
 * switch shares its packet buffer: a party alone gets much, and each one that is stuck leaves most
 * of the rest to the others. A job that waits for its client counts against that client, and one
 * that waits for the back end against its volume too. So a stopped client does not use up its
 * volume's share.
 *
 * Jobs that cannot be admitted wait, and clients take turns. Beyond a volume's share of the slots
 * they go back to their clients instead.
 */
#include <ulnet/mem.h>

#include "target/server.h"

#define CLIENT_DIVISOR 8 /* a client may hold an eighth of what is free, or one job */
#define VOLUME_DIVISOR 2 /* a volume may have half as many jobs at its back end as are free */
#define VOLUME_FACTOR 8  /* a volume may hold eight times what is free, with its clients */
#define WAITING_DIVISOR 8
#define TURNS 32 /* accounts that are passed over when a job ends; a tick tries them all */
#define SCRATCH_NS (1000 * UL_MS)
#define STALLED_NS (5000 * UL_MS) /* a client that moves no data for this long may lose buffers */
#define REMOVED_NS (400 * UL_MS)  /* the same, if it keeps a removed volume from closing */
#define RECLAIM_PERIOD_MS 500

/* At most half of each pool's cap, which leaves room for scratch buffers. */
static const unsigned budgets[TG_CLASSES] = {512, 2048, 1024, 256};

static enum tg_class
class_of(const struct tg_job *job)
{
	if (!vol_has_data(job->op) || job->span == 0)
		return TG_NO_BUFFER;
	return job->span <= 4096 ? TG_SMALL : job->span <= 65536 ? TG_MEDIUM : TG_LARGE;
}

static void *
get_memory(const struct tg_job *job, uint32_t length)
{
	const struct ulnet_backend *backend = &job->volume->backend;
	void *buf;

	if (backend->get_buffer != NULL)
		return backend->get_buffer(job->channel->context, length);
	return ulnet_buf_get(job->tcore->core, length, &buf) == 0 ? buf : NULL;
}

static void
put_memory(const struct tg_job *job, void *buf, uint32_t length)
{
	const struct ulnet_backend *backend = &job->volume->backend;

	if (backend->put_buffer != NULL)
		backend->put_buffer(job->channel->context, buf, length);
	else
		ulnet_buf_put(job->tcore->core, buf);
}

/* The link that leads to the account, or else the one at the end of its bucket. */
static struct tg_account **
link_to(struct tg_core *tcore, const struct tg_channel *channel, uint64_t peer, enum tg_class class)
{
	uint64_t key =
		(peer * TG_PLACES + channel->volume->place) * TG_CLASSES + class + (peer >> 48);
	struct tg_account **link = &tcore->buckets[ul_hash(key, TG_ACCOUNT_BITS)];

	while (*link != NULL &&
	       ((*link)->peer != peer || (*link)->channel != channel || (*link)->class != class))
		link = &(*link)->next;
	return link;
}

/* There are as many accounts as jobs, so this cannot fail. */
static struct tg_account *
account_for(const struct tg_job *job)
{
	struct tg_core *tcore = job->tcore;
	enum tg_class class = class_of(job);
	struct tg_account **link = link_to(tcore, job->channel, job->peer, class), *account;

	if (*link != NULL)
		return *link;
	account = tcore->free_accounts;
	if (account != NULL)
		tcore->free_accounts = account->next;
	else
		account = &tcore->accounts[tcore->accounts_used++];
	*account = (struct tg_account){
		.channel = job->channel,
		.peer = job->peer,
		.class = class,
		.progress_ns = job->began_ns,
	};
	ul_list_init(&account->waiting);
	ul_list_init(&account->turn);
	*link = account;
	return account;
}

static bool
has_share(const struct tg_core *tcore, const struct tg_account *account)
{
	const struct tg_channel *channel = account->channel;
	enum tg_class class = account->class;
	unsigned spare = budgets[class] - tcore->admitted[class];

	return account->admitted * CLIENT_DIVISOR < spare &&
	       channel->working[class] * VOLUME_DIVISOR < spare &&
	       channel->admitted[class] < spare * VOLUME_FACTOR;
}

static bool
try_admit(struct tg_job *job)
{
	struct tg_account *account = job->account;
	struct tg_core *tcore = job->tcore;
	enum tg_class class = account->class;

	if (!has_share(tcore, account))
		return false;
	if (class != TG_NO_BUFFER && (job->buf = get_memory(job, job->span)) == NULL) {
		tcore->found_no_buffer = true;
		return false;
	}
	job->admitted = true;
	account->admitted++;
	tcore->admitted[class]++;
	job->channel->admitted[class]++;
	job->channel->working[class]++;
	return true;
}

void
tg_job_admit(struct tg_job *job, tg_step_fn *step)
{
	struct tg_account *account = job->account = account_for(job);
	struct tg_core *tcore = job->tcore;

	account->jobs++;
	if (UL_LIKELY(ul_list_empty(&account->waiting) && try_admit(job))) {
		step(job);
		return;
	}
	if (job->channel->waiting * WAITING_DIVISOR >= TG_JOBS - tcore->job_count) {
		tg_job_defer(job);
		return;
	}
	job->step = step;
	job->channel->waiting++;
	if (ul_list_empty(&account->waiting))
		ul_list_append(&tcore->turns[account->class], &account->turn);
	ul_list_append(&account->waiting, &job->link);
	tg_keep_ticking(tcore);
}

/* The error with which a waiting job must end now, or 0. */
static int
expiry_status(const struct tg_job *job, uint64_t now)
{
	if (job->tcore->stopping)
		return -ESHUTDOWN;
	if (now >= job->request->deadline_ns || (job->account->stalled && !job->account->moved))
		return -ESTALE;
	return tg_job_obstacle(job);
}

/* Start or end the account's first waiting job, if that can be done. */
static bool
take_turn(struct tg_account *account, uint64_t now)
{
	struct tg_job *job = UL_CONTAINER(account->waiting.next, struct tg_job, link);
	int status = expiry_status(job, now);

	if (status == 0 && !try_admit(job))
		return false;
	ul_list_remove(&job->link);
	job->channel->waiting--;
	ul_list_remove(&account->turn);
	if (!ul_list_empty(&account->waiting))
		ul_list_append(&job->tcore->turns[account->class], &account->turn);
	if (status != 0)
		tg_job_reply(job, status);
	else
		tg_job_post(job, NULL);
	return true;
}

/*
 * Give turns until @patience accounts, or all, have had to pass. An account that passes keeps its
 * place in the line.
 */
static void
assign(struct tg_core *tcore, enum tg_class class, unsigned patience)
{
	struct ul_list *turns = &tcore->turns[class], passed;
	uint64_t now;

	if (ul_list_empty(turns))
		return;
	now = ulnet_time_ns(tcore->core);
	ul_list_init(&passed);
	tcore->assigning = true;
	while (patience != 0 && !ul_list_empty(turns)) {
		struct tg_account *account = UL_CONTAINER(turns->next, struct tg_account, turn);

		if (take_turn(account, now))
			continue;
		ul_list_move(&passed, &account->turn);
		patience--;
	}
	ul_list_splice(&passed, turns);
	ul_list_splice(turns, &passed);
	tcore->assigning = false;
}

/*
 * After a job has given something back. Stuck accounts gather at the head of the line, so the job's
 * own account gets a turn too: a busy client then does not depend on the tick.
 */
static void
pass_on(struct tg_core *tcore, struct tg_account *account)
{
	if (tcore->assigning)
		return;
	assign(tcore, account->class, TURNS);
	tcore->assigning = true;
	if (!ul_list_empty(&account->waiting))
		take_turn(account, ulnet_time_ns(tcore->core));
	tcore->assigning = false;
}

void
tg_job_begin_transfer(struct tg_job *job)
{
	struct tg_core *tcore = job->tcore;

	if (UL_UNLIKELY(!tcore->reclaiming))
		ulnet_timer_start(tcore->reclaim_timer, RECLAIM_PERIOD_MS);
	tcore->reclaiming = true;
	tcore->transfers++;
	job->with_client = true;
	job->channel->working[job->account->class]--;
}

void
tg_job_end_transfer(struct tg_job *job, int status)
{
	job->tcore->transfers--;
	job->with_client = false;
	job->channel->working[job->account->class]++;
	job->account->moved |= status == 0;
}

void
tg_job_put_buffer(struct tg_job *job)
{
	if (job->buf != NULL)
		put_memory(job, job->buf, job->span);
	job->buf = NULL;
}

void
tg_job_leave_shares(struct tg_job *job)
{
	struct tg_account *account = job->account;
	struct tg_core *tcore = job->tcore;
	enum tg_class class = account->class;

	if (job->admitted) {
		tg_job_put_buffer(job);
		job->admitted = false;
		account->admitted--;
		tcore->admitted[class]--;
		job->channel->admitted[class]--;
		job->channel->working[class]--;
		if (UL_UNLIKELY(!ul_list_empty(&tcore->turns[class])))
			pass_on(tcore, account);
	}
	job->account = NULL;
	if (--account->jobs != 0)
		return;
	*link_to(tcore, account->channel, account->peer, class) = account->next;
	account->next = tcore->free_accounts;
	tcore->free_accounts = account;
}

void
tg_job_get_scratch(struct tg_job *job, uint32_t length, tg_step_fn *step)
{
	job->scratch_length = length;
	job->scratch = get_memory(job, length);
	if (job->scratch != NULL) {
		step(job);
		return;
	}
	job->step = step;
	job->scratch_deadline = ulnet_time_ns(job->tcore->core) + SCRATCH_NS;
	ul_list_append(&job->tcore->need_scratch, &job->link);
	tg_keep_ticking(job->tcore);
}

void
tg_job_put_scratch(struct tg_job *job)
{
	if (job->scratch != NULL)
		put_memory(job, job->scratch, job->scratch_length);
	job->scratch = NULL;
}

/* The wait has a limit, because all buffers may belong to changes that wait for this job's range.
 */
static void
assign_scratch(struct tg_core *tcore, uint64_t now)
{
	UL_LIST_FOREACH(node, &tcore->need_scratch) {
		struct tg_job *job = UL_CONTAINER(node, struct tg_job, link);

		job->scratch = get_memory(job, job->scratch_length);
		if (job->scratch != NULL || now >= job->scratch_deadline || tcore->stopping) {
			ul_list_remove(&job->link);
			tg_job_post(job, NULL);
		}
	}
}

/* The shortage may be another core's, as the cores may share a back end's buffers. */
void
tg_reclaim(void *arg)
{
	struct tg_core *tcore = arg;
	uint64_t now = ulnet_time_ns(tcore->core);
	bool wanted = now < tcore->target->short_until;

	for (unsigned i = 0; (wanted || tcore->removed_channels != 0) && i < tcore->jobs_used;
	     i++) {
		struct tg_job *job = &tcore->jobs[i];
		struct tg_account *account = job->account;

		if (!job->with_client || !(wanted || job->channel->removed))
			continue;
		if (account->moved)
			account->progress_ns = now;
		account->moved = false;
		account->stalled = now - account->progress_ns >=
				   (job->channel->removed ? REMOVED_NS : STALLED_NS);
		if (account->stalled)
			ulnet_request_abort(job->request);
	}
	tcore->reclaiming = tcore->transfers != 0;
	if (tcore->reclaiming)
		ulnet_timer_start(tcore->reclaim_timer, RECLAIM_PERIOD_MS);
}

void
tg_shares_tick(struct tg_core *tcore)
{
	uint64_t now = ulnet_time_ns(tcore->core);

	assign_scratch(tcore, now);
	for (unsigned i = 0; i < TG_CLASSES; i++) {
		tcore->found_no_buffer = false;
		assign(tcore, (enum tg_class)i, TG_JOBS);
		if (ul_list_empty(&tcore->turns[i]))
			continue;
		tg_keep_ticking(tcore);
		if (tcore->found_no_buffer || tcore->admitted[i] > budgets[i] / 4 * 3)
			tcore->target->short_until = now + RECLAIM_PERIOD_MS * UL_MS;
	}
	if (!ul_list_empty(&tcore->need_scratch))
		tg_keep_ticking(tcore);
}
