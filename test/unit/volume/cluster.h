/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated target of two cores, whose disk has a volatile cache and does as the test says. */
#ifndef UL_TEST_VOLUME_CLUSTER_H
#define UL_TEST_VOLUME_CLUSTER_H

#include "rig/sim.h"
#include "sim_target.h"
#include "volume/volume_wire.h"

#define CAPACITY (2U << 20)
#define CORES 2

enum {
	PLAIN,
	GUARDED,
	READ_ONLY,
	STORES
}; /* "plain" and "ro" on one image, and "guarded" on another */

struct cluster {
	struct sim_node *a, *b, *server;
	struct sim_target sim;
	struct sim_image images[2];
	uint8_t *image, *durable; /* the cached and the durable bytes of the latest volume opened */
	unsigned buffers;         /* from ulnet_buf_get(), and not yet put back */
};

extern struct cluster cluster;

void cluster_start(uint64_t seed);
void cluster_start_on(uint64_t seed, const char *rails); /* see struct sim_node_config */
void cluster_stop(void);

/* The target ends without telling its clients, as in a crash. */
void target_end(enum sim_target_end how);
void target_stop(void);
void target_start(void);
void target_restart(enum sim_target_end how);

/* Every operation of @kind that has begun ends now, even if it is held. */
void cluster_finish(enum disk_kind kind);

#define UNTIL(condition) AWAIT(condition, 10000)

#define PENDING 1

/* For a callback whose argument is an int that was PENDING. */
void note_status(int status, void *arg);

/* Of @opts only the name, the depth and the times need be set. */
struct ulnet_volume *volume_begin(struct sim_node *node, struct ulnet_volume_opts opts,
				  int *status);
struct ulnet_volume *volume_open(const char *name);
struct ulnet_volume *volume_open_on(struct sim_node *node, const char *name);
void volume_close(struct ulnet_volume *volume);

#define IO(kind, ...) ((struct ulnet_volume_io){.op = ULNET_VOLUME_##kind, __VA_ARGS__})

/* Submit @io and return its handle. If the submission fails, its error becomes @status. */
ulnet_handle_t io_begin(struct ulnet_volume *volume, struct ulnet_volume_io io, int *status);
int io_run(struct ulnet_volume *volume, struct ulnet_volume_io io);

/* A client that speaks the protocol by hand. */
struct raw {
	struct ulnet_client *client;
	int status;
	uint64_t id; /* the client id of its latest OPEN */
	struct vol_opened opened;
};

void raw_start(struct raw *raw, struct sim_node *node);
void raw_stop(struct raw *raw);

/* Set the CRC of @message and send it. The 512 bytes at @data, if any, can be pulled and pushed. */
void raw_begin(struct raw *raw, void *message, uint32_t length, void *data);
int raw_run(struct raw *raw, void *message, uint32_t length, void *data);
int raw_open(struct raw *raw, uint64_t client, uint64_t epoch);

/* A write of the first 512 bytes, in the latest session. */
struct vol_io raw_write(const struct raw *raw);

#endif
