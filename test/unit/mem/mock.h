/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * lib/mem on a stepped engine with a mock device, and no protocol in between: the test is both the
 * link and the peer. One such engine exists at a time. The device fails the case when it is
 * misused.
 */
#ifndef UL_TEST_UNIT_MEM_MOCK_H
#define UL_TEST_UNIT_MEM_MOCK_H

#include "engine/engine.h"
#include "mem/map.h"
#include "rig/rig.h"

#define MOCK_CORES 2

struct range {
	const char *start;
	size_t length;
};

struct mock_key;

struct mock_dev {
	struct ul_dev dev;
	struct mock_key **keys; /* by the upper bits of an rkey */
	uint32_t key_count;
	/* What exists now. */
	unsigned mrs, windows, indirects;
	uint64_t registered;
	/* Totals so far. */
	unsigned registrations, binds, invalidations;
	/* Faults. */
	uint64_t memlock; /* 0 for no limit */
	int reg_error, map_error;
	unsigned keys_left; /* windows and indirect keys that can still be made */
	bool posted_invalidate;
	struct range unmapped, read_only;
};

/* A queue pair with its mapper. */
struct mock_link {
	struct ul_qp qp;
	struct mock_dev *dev;
	struct ul_mapper *mapper;
};

struct mock {
	struct ulnet_engine *engine;
	struct ulnet_core *core; /* the first */
	struct ulnet_net net;
	struct mock_dev dev;
	struct ul_domain *domain;
	struct mock_link link; /* on the first core */
	uint64_t now;
	struct ul_exec *running; /* the executor taking a step, or NULL */
	size_t bytes;            /* allocated now */
	/* Faults. */
	uint64_t random;
	unsigned fail_percent; /* of allocations, registrations and keys */
	unsigned fail_at;      /* counts allocations down; the one that reaches 0 fails */
	bool slow_frozen, control_frozen;
};

extern struct mock mock;

/* A transfer's map, and how its latest call ended. */
struct xfer {
	struct ul_map map;
	struct ulnet_buf buf;
	int status; /* -EINPROGRESS until the call has ended */
};

/* A new engine, and a device with windows and indirect keys that is not open yet. */
int mock_try_start(unsigned fail_at);
void mock_start(void);

/* Open the domain and the link, with settings that are separated by spaces. */
int mock_try_open(const char *settings);
void mock_open(const char *settings);

/* Close everything, and check that nothing is left. */
void mock_stop(void);

void mock_close_domain(struct ul_domain *domain);
void mock_link_open(struct mock_link *link, struct mock_dev *dev, struct ul_domain *domain,
		    unsigned core);
void mock_link_close(struct mock_link *link);

unsigned mock_step(struct ul_exec *exec);

/* Step every executor that is not frozen until none has work; the clock stands still. */
void mock_settle(void);
void mock_pass(uint64_t ms);
bool mock_fails(void);

uint64_t mock_counter(size_t offset);
#define COUNTER(name) mock_counter(offsetof(struct ul_counters, name))

struct ulnet_region *mock_register(void *addr, uint64_t length, uint32_t flags);

/* Acquire, or release, the map. These return at once, with what lib/mem returned. */
int xfer_begin(struct xfer *xfer, struct mock_link *link, bool sink, struct ulnet_buf buf);
int xfer_begin_end(struct xfer *xfer, uint32_t arrived, bool failed);

/* These use mock.link, call mock_settle(), and return the status by then. */
int xfer_sink(struct xfer *xfer, struct ulnet_buf buf);
int xfer_source(struct xfer *xfer, struct ulnet_buf buf);
int xfer_end(struct xfer *xfer, uint32_t arrived, bool failed);

/* As the peer: publish the sink and write @data to its fragments. */
void xfer_write(struct xfer *xfer, struct mock_dev *dev, const void *data);

/* As the device: read the source, in entries of at most @step bytes. */
void xfer_read(struct xfer *xfer, struct mock_dev *dev, void *data, uint32_t step);

/* A whole transfer of random bytes into or out of @buf, which has no protection information. */
void mock_receive(struct ulnet_buf buf);
void mock_send(struct ulnet_buf buf);

/* mock_device.c */
void mock_dev_init(struct mock_dev *dev);
void mock_dev_fini(struct mock_dev *dev);
void mock_dev_drop_windows(struct mock_link *link);

/* A peer's WRITE: 0, or -EACCES with nothing changed. */
int mock_dev_write(struct mock_dev *dev, uint32_t rkey, uint64_t addr, const void *data,
		   uint32_t length);
void mock_dev_read(struct mock_dev *dev, const struct ul_sge *sge, void *data);

#endif
