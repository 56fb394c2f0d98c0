/* SPDX-License-Identifier: BSD-3-Clause */
/* Senders push work on a lock-free stack. The core takes the whole stack, and reverses it. */
#include "runtime/runtime.h"

static struct ulnet_work *
top_of(uintptr_t sent)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return sent > UL_WORK_EMPTY ? (struct ulnet_work *)sent : NULL;
}

int
ulnet_core_send(struct ulnet_core *core, struct ulnet_work *work)
{
	int saved = errno;
	uintptr_t sent;

	if (core == NULL || work == NULL || work->fn == NULL)
		return -EINVAL;
	sent = atomic_load(&core->work.sent);
	do {
		if (sent == UL_WORK_CLOSED)
			return -ESHUTDOWN;
		work->next = top_of(sent);
	} while (!atomic_compare_exchange_weak(&core->work.sent, &sent, (uintptr_t)work));
	ul_exec_wake(&core->exec);
	errno = saved;
	return 0;
}

/* Each piece of work is one call, so the executor's budget bounds the work in a poll. */
static void
run_oldest(struct ul_call *call)
{
	struct ulnet_core *core = UL_CONTAINER(call, struct ulnet_core, work.run);
	struct ulnet_work *work = core->work.taken;

	core->work.taken = work->next;
	if (work->next != NULL)
		ul_exec_send(&core->exec, &core->exec, call, run_oldest);
	work->fn(core, work);
}

static void
take(struct ulnet_core *core, uintptr_t replacement)
{
	struct ulnet_work *work = top_of(atomic_exchange(&core->work.sent, replacement));
	struct ulnet_work **end = &core->work.taken;

	if (work != NULL && *end == NULL)
		ul_exec_send(&core->exec, &core->exec, &core->work.run, run_oldest);
	while (*end != NULL)
		end = &(*end)->next;
	while (work != NULL) {
		struct ulnet_work *older = work->next;

		work->next = *end;
		*end = work;
		work = older;
	}
}

UL_COLD void
ul_work_take(struct ulnet_core *core)
{
	if (core->work.taken == NULL)
		take(core, UL_WORK_EMPTY);
}

void
ul_work_close(struct ulnet_core *core)
{
	take(core, UL_WORK_CLOSED);
}
