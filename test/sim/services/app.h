/* SPDX-License-Identifier: BSD-3-Clause */
/* A server or client on one core. app.c opens it, and opens it again after each stop or crash. */
#ifndef UL_TEST_SIM_SERVICES_APP_H
#define UL_TEST_SIM_SERVICES_APP_H

#include "sim/services/memory.h"
#include "sim/services/services.h"

#define MAX_APPS 16
/* In a run without faults nothing may time out. */
#define CALM_TIMEOUT_MS 30000

struct app;

/* Only open and close are required. All but crashed run only while the core is usable. */
struct app_kind {
	const char *name;
	bool is_server;
	/* Returns 0, -EAGAIN if it must wait for something, or the error of a failed set-up. */
	int (*open)(struct app *app);
	/* Returns -EAGAIN until done. Once the core has stopped, the first call must succeed. */
	int (*close)(struct app *app);
	/* Drop all state of the crashed process; its memory is freed afterwards. */
	void (*crashed)(struct app *app, enum sim_crash how);
	void (*act)(struct app *app);
	/* Do what is due, and return the time at which more will be due. */
	uint64_t (*poll)(struct app *app);
	/* Whether this client has been served since the faults ended. If not, it sends again. */
	bool (*probe)(struct app *app);
	/* At the end of the run, when all have closed. */
	void (*retire)(struct app *app);
};

enum app_state {
	APP_CLOSED,
	APP_OPEN,
	APP_CLOSING,
};

struct app {
	const struct app_kind *kind;
	struct run *run;
	struct host *host;
	unsigned core;
	enum app_state state;
	uint64_t open_at;
	struct allocations allocations;
};

struct services {
	struct app *apps[MAX_APPS];
	unsigned app_count;
	unsigned next_id; /* of a call or an I/O, in the trace */
	unsigned percent; /* the share of the run's actions that add an action of an app */
	bool recovering;  /* the faults have ended */
	bool retired;     /* nothing is opened again */
};

/* app.c: add an app, whose structure has @size bytes and begins with struct app. */
void *app_add(struct host *host, unsigned core, const struct app_kind *kind, size_t size);

/* The same on a random core. Returns NULL if that core has enough clients. */
void *app_add_client(struct run *run, const struct app_kind *kind, size_t size);

void app_begin_close(struct app *app);

/* Whether faults may be injected now, by the services too. */
bool faults_allowed(const struct run *run);

/* A delay of a server or disk: up to @calm_us, or sometimes much longer in a run with faults. */
uint64_t any_delay(struct run *run, uint32_t calm_us);

/* A call or an I/O has had its callback, or has been cancelled. */
void app_ended(struct app *app, struct pending *pending, int status);
void app_cancelled(struct pending *pending);

static inline struct ulnet_core *
app_core(const struct app *app)
{
	return app->host->node->cores[app->core];
}

/* call_client.c, and volume_client.c: add the servers and clients of each kind. */
void calls_plan(struct run *run);
void volumes_plan(struct run *run);

#endif
