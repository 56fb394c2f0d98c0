/* SPDX-License-Identifier: BSD-3-Clause */
/* One call goes from core to core, and then back to the control thread. */
#include "runtime/grace.h"

#include "runtime/runtime.h"

static void
end(struct ul_runtime *runtime, struct ul_grace *grace)
{
	ul_list_remove(&grace->link);
	grace->release(runtime, grace);
}

static void
returned(struct ul_call *call)
{
	end(call->to->runtime, UL_CONTAINER(call, struct ul_grace, call));
}

static void
pass_on(struct ul_call *call)
{
	struct ul_grace *grace = UL_CONTAINER(call, struct ul_grace, call);
	struct ul_exec *here = call->to;
	struct ul_runtime *runtime = here->runtime;

	if (grace->next_core < runtime->core_count)
		ul_exec_send(here, &runtime->cores[grace->next_core++]->exec, call, pass_on);
	else
		ul_exec_send(here, &runtime->control, call, returned);
}

void
ul_grace_begin(struct ul_runtime *runtime, struct ul_grace *grace, ul_grace_fn *release)
{
	*grace = (struct ul_grace){.call.to = &runtime->control, .release = release};
	ul_list_append(&runtime->graces, &grace->link);
	pass_on(&grace->call);
}

void
ul_grace_fini(struct ul_runtime *runtime)
{
	while (!ul_list_empty(&runtime->graces))
		end(runtime, UL_CONTAINER(runtime->graces.next, struct ul_grace, link));
}
