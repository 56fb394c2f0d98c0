/* SPDX-License-Identifier: BSD-3-Clause */
/* load_peer NID TARGET CORES: the other process of a test. Its status says whether bytes were
 * wrong. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "load.h"

#define MAX_CORES 4

static atomic_bool stopping;

static void
on_term(int number)
{
	(void)number;
	stopping = true;
}

int
main(int argc, char **argv)
{
	static struct load loads[MAX_CORES];
	struct load_opts opts = {.timeout_ms = 10000,
				 .plain_memory = getenv("LOAD_HEAP_ONLY") == NULL};
	uint32_t cores = argc == 4 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;
	struct ulnet_engine *engine;
	struct ulnet_nid nid;
	uint64_t wrong = 0;

	if (cores == 0 || cores > MAX_CORES || ulnet_nid_parse(argv[1], &nid) != 0 ||
	    ulnet_nid_parse(argv[2], &opts.peer) != 0)
		return 2;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
	engine = load_engine(cores, &nid, NULL);
	for (uint32_t i = 0; i < cores; i++)
		load_start(&loads[i], engine, i, &opts);
	while (!stopping) {
		bool busy = false;

		for (uint32_t i = 0; i < cores; i++) {
			busy |= load_step(&loads[i]);
			/* It may be killed before it can tell in its status. */
			if (loads[i].wrong != 0)
				return 1;
		}
		if (!busy)
			sched_yield();
	}
	for (uint32_t i = 0; i < cores; i++) {
		load_stop(&loads[i]);
		wrong += loads[i].wrong;
	}
	return ulnet_engine_destroy(engine) != 0 || wrong != 0;
}
