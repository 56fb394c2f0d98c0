/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying an engine. */
#include "engine/engine.h"

#include <rte_lcore.h>

#include "engine/commands/commands.h"
#include "engine/eal.h"
#include "engine/eal_start.h"
#include "link/follow.h"
#include "lnet/lnet.h"
#include "mem/mem.h"
#include "runtime/grace.h"
#include "util/sized.h"

#define DEFAULT_MAX_EXPOSED (1U << 18)
#define KNOWN_FLAGS (ULNET_ENGINE_MGMT_LCORE | ULNET_ENGINE_TELEMETRY)

const char *
ulnet_version(void)
{
	return ULNET_VERSION;
}

static int
read_opts(struct ulnet_engine_opts *opts, const struct ulnet_engine_opts *given)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_engine_opts, reserved));

	if (rc != 0)
		return UL_FAIL(rc, "the engine options have a wrong size or an unknown field");
	if ((opts->flags & ~(uint32_t)KNOWN_FLAGS) != 0 || opts->reserved != 0)
		return UL_FAIL(-EINVAL, "the engine options have an unknown flag");
	if (opts->cores > UL_MAX_CORES)
		return UL_FAIL(-EINVAL, "%u data cores are too many: the limit is %d", opts->cores,
			       UL_MAX_CORES);
	if (opts->max_exposed > UL_MAX_HANDLES)
		return UL_FAIL(-EINVAL, "max_exposed cannot be %u: the limit is %u",
			       opts->max_exposed, UL_MAX_HANDLES);
	if (opts->max_exposed == 0)
		opts->max_exposed = DEFAULT_MAX_EXPOSED;
	return 0;
}

static int
mgmt_lcore(const struct ulnet_engine_opts *opts)
{
	return opts->flags & ULNET_ENGINE_MGMT_LCORE ? (int)opts->mgmt_lcore : -1;
}

/* Fill @lcores with the lcores that can be data cores, and return their number. */
static int
find_lcores(const struct ulnet_engine_opts *opts, unsigned lcores[UL_MAX_CORES])
{
	int count = 0;

	if ((opts->flags & ULNET_ENGINE_MGMT_LCORE) && !rte_lcore_is_enabled(opts->mgmt_lcore))
		return UL_FAIL(-EINVAL,
			       "the management lcore %u is not one of EAL's: add it with -l",
			       opts->mgmt_lcore);
	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE && count < UL_MAX_CORES; lcore++)
		if (rte_lcore_is_enabled(lcore) && (int)lcore != mgmt_lcore(opts))
			lcores[count++] = lcore;
	if (count == 0 && opts->cores == 0)
		return UL_FAIL(-EINVAL,
			       "lcore %u is for management, which leaves none for data: "
			       "add another with -l",
			       opts->mgmt_lcore);
	return count;
}

static int
add_core(struct ulnet_engine *engine, int lcore)
{
	int node = lcore >= 0 ? (int)rte_lcore_to_socket_id((unsigned)lcore) : -1;
	struct ulnet_core *core = ul_alloc(&engine->runtime, sizeof(struct ul_lnet_core), node);
	int rc;

	if (core == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a data core");
	core->runtime = &engine->runtime;
	core->index = engine->runtime.core_count;
	core->lcore = lcore;
	core->cpu = lcore >= 0 ? ul_eal_lcore_cpu((unsigned)lcore) : -1;
	core->node = node;
	core->refusing = true;
	core->sleep = UL_SLEEP_INIT;
	engine->runtime.cores[engine->runtime.core_count++] = core;
	rc = ul_exec_init(&core->exec, &engine->runtime, node, !engine->runtime.env.stepped);
	return rc != 0 ? rc : ul_sleep_init(core);
}

static int
add_cores(struct ulnet_engine *engine, const struct ulnet_engine_opts *opts)
{
	unsigned lcores[UL_MAX_CORES];
	int found = engine->runtime.env.stepped ? 0 : find_lcores(opts, lcores);
	int count = opts->cores != 0 ? (int)opts->cores : UL_MAX(found, 1);
	int rc = UL_MIN(found, 0);

	for (int i = 0; i < count && rc == 0; i++)
		rc = add_core(engine, i < found ? (int)lcores[i] : -1);
	return rc;
}

static int
build(struct ulnet_engine *engine, const struct ulnet_engine_opts *opts)
{
	bool threads = !engine->runtime.env.stepped;
	int rc = ul_exec_init(&engine->runtime.control, &engine->runtime, -1, threads);

	if (rc == 0)
		rc = ul_exec_init(&engine->runtime.slow, &engine->runtime, -1, threads);
	if (rc == 0)
		rc = add_cores(engine, opts);
	if (rc == 0)
		rc = ul_mem_init(&engine->mem);
	if (rc == 0)
		rc = ul_lnet_init(&engine->runtime, opts->max_exposed);
	if (rc == 0)
		rc = ul_ni_add_loopback(engine);
	if (rc == 0 && threads)
		rc = ul_mgmt_start(engine, mgmt_lcore(opts));
	return rc;
}

int
ul_engine_create(const struct ulnet_engine_opts *given, const struct ul_env *env,
		 struct ulnet_engine **created)
{
	struct ulnet_engine_opts opts;
	struct ulnet_engine *engine;
	int rc = read_opts(&opts, given);

	if (rc != 0)
		return rc;
	engine = env->alloc(env->ctx, sizeof(*engine), -1);
	if (engine == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the engine");
	engine->runtime.env = *env;
	ul_grace_init(&engine->runtime);
	ul_nis_init(engine);
	rc = build(engine, &opts);
	if (rc != 0) {
		ul_engine_free(engine);
		return rc;
	}
	*created = engine;
	return 0;
}

int
ulnet_engine_create(const struct ulnet_engine_opts *opts, struct ulnet_engine **engine)
{
	struct ulnet_engine_opts known;
	struct ul_env env;
	int rc = read_opts(&known, opts);

	if (rc == 0 && engine == NULL)
		rc = UL_FAIL(-EINVAL, "ulnet_engine_create() needs a place for the engine");
	if (rc == 0)
		rc = ul_eal_start(&known);
	if (rc != 0)
		return rc;
	ul_env_native(&env);
	rc = ul_engine_create(opts, &env, engine);
	if (rc != 0 || !(known.flags & ULNET_ENGINE_TELEMETRY))
		return rc;
	rc = ul_commands_attach(*engine,
				known.eal_args == NULL ||
					!ul_eal_args_have(known.eal_args, "--no-telemetry"));
	if (rc != 0)
		ulnet_engine_destroy(*engine);
	return rc;
}

bool
ul_engine_stop_step(struct ulnet_engine *engine)
{
	bool stopped = ul_list_empty(&engine->links.leaving);

	engine->runtime.stopping = true;
	UL_NI_FOREACH(ni, &engine->links) {
		ul_follow_release(ni);
		if (ni->link->stop != NULL && !ni->link->stop(ni))
			stopped = false;
	}
	if (!stopped || !ul_mem_stop_step(&engine->mem))
		return false;
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (ul_exec_busy(&engine->runtime.cores[i]->exec))
			return false;
	return !ul_exec_busy(&engine->runtime.control);
}

void
ul_engine_free(struct ulnet_engine *engine)
{
	struct ul_env env = engine->runtime.env;

	ul_timers_stop_all(&engine->runtime.control.timers);
	ul_timers_stop_all(&engine->runtime.slow.timers);
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		ul_timers_stop_all(&engine->runtime.cores[i]->exec.timers);
	ul_grace_fini(&engine->runtime);
	if (engine->applied != NULL)
		engine->forget_applied(engine->applied);
	ul_nis_fini(engine);
	ul_lnet_fini(&engine->runtime);
	ul_mem_fini(&engine->mem);
	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		ul_sleep_fini(engine->runtime.cores[i]);
		ul_exec_fini(&engine->runtime.cores[i]->exec);
		ul_free(&engine->runtime, engine->runtime.cores[i], sizeof(struct ul_lnet_core));
	}
	ul_exec_fini(&engine->runtime.slow);
	ul_exec_fini(&engine->runtime.control);
	env.free(env.ctx, engine, sizeof(*engine));
}

int
ulnet_engine_destroy(struct ulnet_engine *engine)
{
	if (engine == NULL)
		return -EINVAL;
	if (ul_mgmt_check_process(engine) != 0)
		return -ECHILD;
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (engine->runtime.cores[i]->owner != NULL)
			return UL_FAIL(-EBUSY, "data core %u is still attached: detach it first",
				       i);
	ul_commands_detach(engine);
	ul_mgmt_stop(engine);
	ul_engine_free(engine);
	return 0;
}

int
ulnet_core_count(const struct ulnet_engine *engine)
{
	return engine != NULL ? (int)engine->runtime.core_count : -EINVAL;
}

int
ulnet_get_limits(const struct ulnet_engine *engine, struct ulnet_limits *limits)
{
	if (engine == NULL)
		return -EINVAL;
	return ul_sized_write(limits,
			      &(struct ulnet_limits){
				      .max_payload = ULNET_MAX_PAYLOAD,
				      .max_pieces = ULNET_MAX_PIECES,
				      .max_lent = ULNET_MAX_LENT,
				      .portals = ULNET_PORTALS,
				      .max_patterns = UL_MAX_PATTERNS,
				      .max_exposed = engine->lnet.max_exposed,
				      .max_cores = UL_MAX_CORES,
				      .max_nets = UL_MAX_NIS - 1,
			      },
			      sizeof(*limits));
}
