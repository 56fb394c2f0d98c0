/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One call goes from core to core, and then back to the control thread. It stands for all objects
 * that were waiting when it left, so a core that is not polled has only one call in its inbox.
 */
#include "runtime/grace.h"

#include "runtime/runtime.h"

static void
release_all(struct ul_runtime *runtime, struct ul_list *list)
{
	while (!ul_list_empty(list)) {
		struct ul_grace *grace = UL_CONTAINER(list->next, struct ul_grace, link);

		ul_list_remove(&grace->link);
		grace->release(runtime, grace);
	}
}

static void begin_round(struct ul_runtime *runtime);

static void
returned(struct ul_call *call)
{
	struct ul_runtime *runtime = UL_CONTAINER(call, struct ul_runtime, graces.call);

	release_all(runtime, &runtime->graces.passing);
	if (!ul_list_empty(&runtime->graces.waiting))
		begin_round(runtime);
}

/* A core that has never been attached has seen none of the objects, and nobody polls it. */
static void
pass_on(struct ul_call *call)
{
	struct ul_runtime *runtime = UL_CONTAINER(call, struct ul_runtime, graces.call);
	unsigned *next = &runtime->graces.next_core;

	while (*next < runtime->core_count && runtime->cores[*next]->state == UL_CORE_NEW)
		++*next;
	if (*next < runtime->core_count)
		ul_exec_send(call->to, &runtime->cores[(*next)++]->exec, call, pass_on);
	else
		ul_exec_send(call->to, &runtime->control, call, returned);
}

static void
begin_round(struct ul_runtime *runtime)
{
	struct ul_graces *graces = &runtime->graces;

	ul_list_splice(&graces->passing, &graces->waiting);
	graces->next_core = 0;
	graces->call.to = &runtime->control;
	pass_on(&graces->call);
}

void
ul_grace_init(struct ul_runtime *runtime)
{
	ul_list_init(&runtime->graces.waiting);
	ul_list_init(&runtime->graces.passing);
}

void
ul_grace_begin(struct ul_runtime *runtime, struct ul_grace *grace, ul_grace_fn *release)
{
	grace->release = release;
	ul_list_append(&runtime->graces.waiting, &grace->link);
	if (ul_list_empty(&runtime->graces.passing))
		begin_round(runtime);
}

void
ul_grace_fini(struct ul_runtime *runtime)
{
	release_all(runtime, &runtime->graces.passing);
	release_all(runtime, &runtime->graces.waiting);
}
