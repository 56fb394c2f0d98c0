/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated target of two cores, whose disk has a volatile cache and does as the test says. */
#ifndef UL_TEST_VOLUME_RIG_H
#define UL_TEST_VOLUME_RIG_H

#include "sim/world.h"
#include "support/cases.h"
#include "target/lane.h"
#include "volume_wire.h"

#define CAPACITY (2U << 20)
#define CORES 2
#define KIND(kind) (1U << (kind))

enum {
	PLAIN,
	GUARDED,
	READ_ONLY,
	STORES
}; /* "plain", "guarded" and "ro", all on one image */

struct disk {
	struct disk_op *ops; /* the newest first */
	unsigned started;
};

struct rig {
	struct sim_world *world;
	struct sim_node *a, *b, *server;
	struct store stores[STORES];
	struct target target;
	struct disk disks[CORES];
	struct lane *lanes[CORES];
	unsigned started[DISK_ZERO + 1];
	unsigned buffers; /* that the target has taken */
	unsigned logged;  /* lines */
	/* The test's to set. */
	unsigned held;          /* KIND() of the operations that do not end */
	unsigned delay_percent; /* chance that one is passed over in a step */
	int errors[DISK_ZERO + 1];
	uint32_t most;  /* bytes that one read or write moves, or 0 */
	uint64_t limit; /* of the file: writes past it find no space, and reads nothing */
	/* What a read would see, and what a power failure would leave. */
	uint8_t image[CAPACITY], durable[CAPACITY];
};

extern struct rig rig;

void rig_start(uint64_t seed);
void rig_stop(void);

/* Without a word to the clients, as in a crash. */
void target_stop(void);
void target_start(void);

void rig_step(uint64_t limit);
void rig_run_for(uint64_t ms);

/* Every operation of @kind that has begun ends now, even if it is held. */
void rig_finish(enum disk_kind kind);

#define UNTIL(condition)                                                                           \
	do {                                                                                       \
		uint64_t limit_ = rig.world->now + 10000 * UL_MS;                                  \
		while (!(condition)) {                                                             \
			CHECK(rig.world->now < limit_);                                            \
			rig_step(limit_);                                                          \
		}                                                                                  \
	} while (0)

#define PENDING 1

/* For a callback whose argument is an int that was PENDING. */
void note_status(int status, void *arg);

/* Of @opts only the name, the depth and the times need be set. */
struct ulnet_volume *volume_begin(struct sim_node *node, struct ulnet_volume_opts opts,
				  int *status);
struct ulnet_volume *volume_open(const char *name);
void volume_close(struct ulnet_volume *volume);

#define IO(kind, ...) ((struct ulnet_volume_io){.op = ULNET_VOLUME_##kind, __VA_ARGS__})

/* Returns its handle; a refusal becomes the status. */
ulnet_handle_t io_begin(struct ulnet_volume *volume, struct ulnet_volume_io io, int *status);
int io_run(struct ulnet_volume *volume, struct ulnet_volume_io io);

/* A client that speaks the protocol by hand. */
struct raw {
	struct ulnet_client *client;
	int status;
	struct vol_opened opened;
};

void raw_start(struct raw *raw, struct sim_node *node);
void raw_stop(struct raw *raw);

/* It sets the CRC. The 512 bytes at @data, if any, can be pulled and pushed. */
void raw_begin(struct raw *raw, void *message, uint32_t length, void *data);
int raw_run(struct raw *raw, void *message, uint32_t length, void *data);
int raw_open(struct raw *raw, uint64_t client, uint64_t epoch);

/* A write of the first 512 bytes, in the latest session. */
struct vol_io raw_write(const struct raw *raw);

bool all_are(const uint8_t *bytes, size_t length, int value);
void fill(uint8_t *bytes, size_t length, uint64_t seed);

#endif
