/* SPDX-License-Identifier: BSD-3-Clause */
/* How ulnet starts and ends with SPDK: as a bdev module, and the target as a subsystem. */
#include <spdk/string.h>

#include "bdev.h"
#include "target.h"

#define FINI_POLL_US 1000

SPDK_LOG_REGISTER_COMPONENT(ulnet)

static struct spdk_poller *fini_poller;

static void
write_log(enum ulnet_log_level level, const char *line, void *arg)
{
	(void)arg;
	if (level <= ULNET_LOG_ERROR)
		SPDK_ERRLOG("ulnet: %s\n", line);
	else if (level == ULNET_LOG_WARNING)
		SPDK_WARNLOG("ulnet: %s\n", line);
	else
		SPDK_INFOLOG(ulnet, "ulnet: %s\n", line);
}

static int
module_init(void)
{
	int rc = worker_start();

	if (rc != 0)
		SPDK_ERRLOG("ulnet: cannot start a thread: %s\n", spdk_strerror(-rc));
	ulnet_log_set_writer(write_log, NULL);
	ulnet_log_set_level(ULNET_LOG_INFO);
	return rc;
}

static int
ulnet_fini_poller(void *arg)
{
	(void)arg;
	if (!disks_are_gone())
		return SPDK_POLLER_IDLE;
	spdk_poller_unregister(&fini_poller);
	worker_stop();
	spdk_bdev_module_fini_done();
	return SPDK_POLLER_BUSY;
}

static void
module_fini(void)
{
	fini_poller = SPDK_POLLER_REGISTER(ulnet_fini_poller, NULL, FINI_POLL_US);
}

static int
io_context_size(void)
{
	return sizeof(struct disk_io);
}

struct spdk_bdev_module ulnet_bdev_module = {
	.name = "ulnet",
	.module_init = module_init,
	.fini_start = disks_stop,
	.module_fini = module_fini,
	.async_fini = true,
	.get_ctx_size = io_context_size,
};
SPDK_BDEV_MODULE_REGISTER(ulnet, &ulnet_bdev_module)

/*
 * The target must be saved after the bdevs that it serves, and stop before them, and only a
 * subsystem can ask for that. libspdk_init exports these calls but SPDK does not install their
 * header, so this declares the binary interface of that library.
 */
struct subsystem {
	const char *name;
	void (*start)(void);
	void (*stop)(void);
	void (*save)(struct spdk_json_write_ctx *w);
	void *links[2];
};

struct subsystem_order {
	const char *later, *earlier;
	void *links[2];
};

void spdk_add_subsystem(struct subsystem *subsystem);
void spdk_add_subsystem_depend(struct subsystem_order *order);
void spdk_subsystem_init_next(int status);
void spdk_subsystem_fini_next(void);

static void
subsystem_start(void)
{
	backend_init();
	spdk_subsystem_init_next(0);
}

static void
on_target_stopped(void *arg)
{
	(void)arg;
	spdk_subsystem_fini_next();
}

static void
on_target_deleted(void)
{
	backend_fini(on_target_stopped);
}

static void
subsystem_stop(void)
{
	target_shut_down(on_target_deleted);
}

static __attribute__((constructor)) void
add_subsystem(void)
{
	static struct subsystem subsystem = {
		.name = "ulnet",
		.start = subsystem_start,
		.stop = subsystem_stop,
		.save = target_write_config,
	};
	static struct subsystem_order after_bdev = {.later = "ulnet", .earlier = "bdev"};

	spdk_add_subsystem(&subsystem);
	spdk_add_subsystem_depend(&after_bdev);
}
