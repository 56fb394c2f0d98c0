/* SPDX-License-Identifier: BSD-3-Clause */
/* nbdkit's view of a volume: any range of bytes, from any number of threads and connections. */
#include <errno.h>
#include <inttypes.h>
#include <nbdkit-plugin.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "log.h"
#include "pump.h"
#include "startup.h"

#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL
#define MAX_NBD_REQUEST (32U << 20)

static struct settings settings = {.timeout_s = DEFAULT_TIMEOUT_S};
static struct pump *pump;
static struct ulnet_volume_info volume;
/* Changing part of a block writes all of it, so it must exclude every other change. */
static pthread_rwlock_t changes = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static int
plugin_config(const char *key, const char *value)
{
	return settings_take(&settings, key, value);
}

static int
plugin_config_complete(void)
{
	return settings_check(&settings);
}

static int
plugin_after_fork(void)
{
	startup_begin();
	log_start(&settings);
	pump = pump_start(&settings, &volume);
	return startup_end(pump != NULL);
}

static void
plugin_cleanup(void)
{
	if (pump != NULL)
		pump_stop(pump);
	pump = NULL;
}

static void *
plugin_open(int read_only)
{
	(void)read_only;
	return NBDKIT_HANDLE_NOT_NEEDED;
}

static int64_t
plugin_get_size(void *handle)
{
	(void)handle;
	return (int64_t)volume.capacity;
}

static int
plugin_block_size(void *handle, uint32_t *minimum, uint32_t *preferred, uint32_t *maximum)
{
	(void)handle;
	*minimum = 1;
	*preferred = MAX(volume.block_size, 4096);
	*maximum = MAX_NBD_REQUEST;
	return 0;
}

static int
plugin_can_write(void *handle)
{
	(void)handle;
	return !(volume.flags & ULNET_VOLUME_READ_ONLY);
}

static int
plugin_can_fua(void *handle)
{
	(void)handle;
	return NBDKIT_FUA_NATIVE;
}

/* Nothing is cached here, and a flush covers the whole file. */
static int
plugin_can_multi_conn(void *handle)
{
	(void)handle;
	return 1;
}

/* Read or change @count bytes within one block. Without @buf they become zero. */
static int
run_part(uint32_t op, uint32_t flags, char *buf, uint32_t count, uint64_t offset)
{
	uint32_t size = volume.block_size, skip = (uint32_t)(offset % size);
	char *block;
	int rc;

	if (op == ULNET_VOLUME_DISCARD)
		return 0;
	block = malloc(size);
	if (block == NULL)
		return -ENOMEM;
	if (op == ULNET_VOLUME_READ) {
		rc = pump_run(pump, op, 0, block, size, offset - skip);
		if (rc == 0 && buf != NULL)
			memcpy(buf, block + skip, count);
		free(block);
		return rc;
	}
	pthread_rwlock_wrlock(&changes);
	rc = pump_run(pump, ULNET_VOLUME_READ, 0, block, size, offset - skip);
	if (buf != NULL)
		memcpy(block + skip, buf, count);
	else
		memset(block + skip, 0, count);
	if (rc == 0)
		rc = pump_run(pump, ULNET_VOLUME_WRITE, flags & ULNET_VOLUME_FUA, block, size,
			      offset - skip);
	pthread_rwlock_unlock(&changes);
	free(block);
	return rc;
}

static int
run_blocks(uint32_t op, uint32_t flags, char *buf, uint32_t count, uint64_t offset)
{
	bool locks = op != ULNET_VOLUME_READ && volume.block_size != 1;
	int rc;

	if (locks)
		pthread_rwlock_rdlock(&changes);
	rc = pump_run(pump, op, flags, buf, count, offset);
	if (locks)
		pthread_rwlock_unlock(&changes);
	return rc;
}

/* NBD has few errors, and nbdkit turns any other into EINVAL, which would blame the client. */
static int
nbd_errno(int error)
{
	switch (error) {
	case EROFS:
	case EPERM:
	case ENOMEM:
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
	case EINVAL:
		return error;
	default:
		return EIO;
	}
}

static int
outcome(const char *what, int rc, uint32_t count, uint64_t offset)
{
	if (rc == 0)
		return 0;
	nbdkit_error("%s of %u bytes at %" PRIu64 ": %s", what, count, offset,
		     rc == -EBADMSG       ? "damaged on its way"
		     : rc == -EMEDIUMTYPE ? "the volume has shrunk, or its block size or pi changed"
					  : strerror(-rc));
	nbdkit_set_error(nbd_errno(-rc));
	return -1;
}

static int
run(const char *what, uint32_t op, char *buf, uint32_t count, uint64_t offset, uint32_t nbd_flags)
{
	uint32_t flags = (nbd_flags & NBDKIT_FLAG_FUA ? ULNET_VOLUME_FUA : 0U) |
			 (nbd_flags & NBDKIT_FLAG_MAY_TRIM ? ULNET_VOLUME_MAY_TRIM : 0U);
	uint32_t size = volume.block_size;
	int rc = 0;

	for (uint32_t done = 0, step; rc == 0 && done < count; done += step) {
		uint32_t skip = (uint32_t)((offset + done) % size), left = count - done;
		bool whole = skip == 0 && left >= size;

		step = whole ? left - left % size : MIN(left, size - skip);
		rc = (whole ? run_blocks : run_part)(op, flags, buf != NULL ? buf + done : NULL,
						     step, offset + done);
	}
	return outcome(what, rc, count, offset);
}

static int
plugin_pread(void *handle, void *buf, uint32_t count, uint64_t offset, uint32_t flags)
{
	(void)handle;
	return run("read", ULNET_VOLUME_READ, buf, count, offset, flags);
}

static int
plugin_pwrite(void *handle, const void *buf, uint32_t count, uint64_t offset, uint32_t flags)
{
	(void)handle;
	return run("write", ULNET_VOLUME_WRITE, (char *)buf, count, offset, flags);
}

static int
plugin_trim(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	(void)handle;
	return run("discard", ULNET_VOLUME_DISCARD, NULL, count, offset, flags);
}

static int
plugin_zero(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	(void)handle;
	return run("zeroing", ULNET_VOLUME_WRITE_ZEROES, NULL, count, offset, flags);
}

static int
plugin_flush(void *handle, uint32_t flags)
{
	(void)handle;
	(void)flags;
	return outcome("flush", pump_run(pump, ULNET_VOLUME_FLUSH, 0, NULL, 0, 0), 0, 0);
}

static struct nbdkit_plugin plugin = {
	.name = "ulnet",
	.longname = "nbdkit ulnet plugin",
	.version = ULNET_VERSION,
	.description = "A volume of ulnet-target, over shared memory, TCP or RDMA",
	.config = plugin_config,
	.config_complete = plugin_config_complete,
	.config_help = settings_help,
	.get_ready = startup_prepare,
	.after_fork = plugin_after_fork,
	.cleanup = plugin_cleanup,
	.open = plugin_open,
	.get_size = plugin_get_size,
	.block_size = plugin_block_size,
	.can_write = plugin_can_write,
	.can_fua = plugin_can_fua,
	.can_multi_conn = plugin_can_multi_conn,
	.pread = plugin_pread,
	.pwrite = plugin_pwrite,
	.trim = plugin_trim,
	.zero = plugin_zero,
	.flush = plugin_flush,
};

struct nbdkit_plugin *plugin_init(void);

NBDKIT_REGISTER_PLUGIN(plugin)
