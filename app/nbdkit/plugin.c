/* SPDX-License-Identifier: BSD-3-Clause */
/* nbdkit's view of a volume: any range of bytes, from any number of threads and connections. */
#include <errno.h>
#include <inttypes.h>
#include <nbdkit-plugin.h>
#include <string.h>
#include <sys/param.h>

#include "io_thread.h"
#include "log.h"
#include "startup.h"

#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL
#define MAX_NBD_REQUEST (32U << 20)

static struct settings settings = {.timeout_s = DEFAULT_TIMEOUT_S};
static struct io_thread *io_thread;
static struct ulnet_volume_info volume;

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
	io_thread = io_thread_start(&settings, &volume);
	return startup_end(io_thread != NULL);
}

static void
plugin_cleanup(void)
{
	if (io_thread != NULL)
		io_thread_stop(io_thread);
	io_thread = NULL;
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

static const char *
cause_of(uint32_t op, int error)
{
	if (op == ULNET_VOLUME_FLUSH && error == EIO)
		return "acknowledged writes may have been lost (see the target's log): check the "
		       "data, then restart nbdkit";
	switch (error) {
	case EBADMSG:
		return "damaged on its way";
	case EMEDIUMTYPE:
		return "the target serves other storage under this name, or the volume has shrunk "
		       "or "
		       "changed its block size or pi: serve the right one, or restart nbdkit";
	case ENOMEDIUM:
		return "the volume's file was replaced, unlinked or truncated under the target: "
		       "restart the target, then nbdkit";
	default:
		return strerror(error);
	}
}

static int
run(const char *what, uint32_t op, char *buf, uint32_t count, uint64_t offset, uint32_t nbd_flags)
{
	uint32_t flags = (nbd_flags & NBDKIT_FLAG_FUA ? ULNET_VOLUME_FUA : 0U) |
			 (nbd_flags & NBDKIT_FLAG_MAY_TRIM ? ULNET_VOLUME_MAY_TRIM : 0U);
	int error = -io_thread_run(io_thread, op, flags, buf, count, offset);

	if (error == 0)
		return 0;
	if (op == ULNET_VOLUME_FLUSH)
		nbdkit_error("%s: %s", what, cause_of(op, error));
	else
		nbdkit_error("%s of %u bytes at %" PRIu64 ": %s", what, count, offset,
			     cause_of(op, error));
	nbdkit_set_error(nbd_errno(error));
	return -1;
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
	return run("flush", ULNET_VOLUME_FLUSH, NULL, 0, 0, flags);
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
