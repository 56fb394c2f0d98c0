/* SPDX-License-Identifier: BSD-3-Clause */
/* A process's counts at one moment, for `metrics` and `top`. */
#ifndef CTL_SAMPLE_H
#define CTL_SAMPLE_H

#include "process.h"

struct sample {
	uint64_t taken_ns;
	json_t *nets;    /* each with nid, status, statistics (its counters) and latency */
	json_t *volumes; /* as volume_list gives them; NULL if the process is no target */
	json_t *clients; /* as client_list gives them; likewise */
};

/* Returns false after printing the error. Either way sample_clear() must follow. */
bool sample_take(const struct process *process, struct sample *sample);
void sample_clear(struct sample *sample);

#endif
