/* SPDX-License-Identifier: BSD-3-Clause */
/* What the server runs for the tests `request` and `volume`, from the first flow that needs it. */
#ifndef PERF_SERVICES_H
#define PERF_SERVICES_H

#include <pthread.h>
#include <stdatomic.h>
#include <ulnet/request.h>
#include <ulnet/target.h>

#include "workload.h"

struct services {
	pthread_mutex_t lock;
	struct ulnet_target *target;
	atomic_uint wanted; /* a bit for each test */
};

#define SERVICES_INIT                                                                              \
	{                                                                                          \
		.lock = PTHREAD_MUTEX_INITIALIZER                                                  \
	}

/* Thread: the one attached to @core, outside callbacks. */
struct services_core {
	struct services *shared;
	struct ulnet_core *core;
	unsigned tried; /* a bit for each test */
	struct ulnet_service *service;
	void *source, *sink; /* of every request that is not verified */
	bool serves_volumes;
};

/* Serve @test on this core now, and on each other core from its next services_follow(). */
int services_start(struct services_core *self, enum test test);
void services_follow(struct services_core *self);
void services_stop(struct services_core *self);

/* After every core has stopped. */
void services_destroy(struct services *services);

/* A volume in memory for flow @id, of the size of its working set. */
int services_add_volume(struct services_core *self, uint64_t id, const struct workload *work);
void services_remove_volume(struct services_core *self, uint64_t id);

#endif
