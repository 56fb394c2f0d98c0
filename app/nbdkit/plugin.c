/* SPDX-License-Identifier: BSD-3-Clause */
/* nbdkit's view of volumes: any range of bytes, from any number of threads and connections. */
#include <errno.h>
#include <inttypes.h>
#include <nbdkit-plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "export.h"
#include "log.h"
#include "shared_core.h"
#include "startup.h"

#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL
#define MAX_NBD_REQUEST (32U << 20)
#define TEXT_SIZE 768

static struct settings settings = {.timeout_s = DEFAULT_TIMEOUT_S};

struct connection {
	struct nbd_export *export;
	struct ulnet_volume_info info; /* NBD cannot change it during a connection */
};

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

/* Why the volume @name, or with NULL the list of volumes, could not be had. */
static const char *
explain(const char *name, int status, char *text, size_t size)
{
	char nid[ULNET_NID_STRLEN], what[ULNET_VOLUME_MAX_NAME + 32], where[48] = "on this port";

	ulnet_nid_format(&settings.target, nid, sizeof(nid));
	if (name != NULL)
		snprintf(what, sizeof(what), "open volume '%s'", name);
	else
		snprintf(what, sizeof(what), "list the volumes");
	if (settings.target.type == ULNET_NET_SHM)
		snprintf(where, sizeof(where), "as this user (uid %u)", geteuid());
	if (name != NULL && (status == -ENOENT || status == -ENODEV))
		snprintf(text, size,
			 "%s has no volume '%s': `ulnetctl volume list` there names them", nid,
			 name);
	else if (settings.nid_count == 1 && (settings.nids[0].type != settings.target.type ||
					     settings.nids[0].number != settings.target.number))
		snprintf(text, size, "cannot %s: nid= is not on the net of %s", what, nid);
	else
		snprintf(text, size,
			 "cannot %s at %s (%s): check that the target runs there, %s, and that its "
			 "allow lists let this node in",
			 what, nid, strerror(-status), where);
	return text;
}

static int
reach_target(void)
{
	struct connection first;
	char text[TEXT_SIZE];
	int rc;

	if (settings.volume == NULL)
		rc = exports_list(&settings, NULL, NULL);
	else if ((rc = export_get(&settings, settings.volume, &first.export, &first.info)) == 0)
		export_put(first.export);
	return rc == 0 ? 0 : startup_fail("%s", explain(settings.volume, rc, text, sizeof(text)));
}

static void
plugin_cleanup(void)
{
	exports_close();
	shared_core_stop();
}

static int
plugin_after_fork(void)
{
	bool started;

	startup_begin();
	log_start(&settings);
	started = shared_core_start(&settings) == 0 && reach_target() == 0;
	if (!started)
		plugin_cleanup();
	return startup_end(started);
}

static int
add_export(const char *name, void *exports)
{
	return nbdkit_add_export(exports, name, NULL) == 0 ? 0 : -ENOMEM;
}

static int
plugin_list_exports(int read_only, int is_tls, struct nbdkit_exports *exports)
{
	char text[TEXT_SIZE];
	int rc;

	(void)read_only;
	(void)is_tls;
	if (settings.volume != NULL)
		return nbdkit_add_export(exports, settings.volume, NULL);
	rc = exports_list(&settings, add_export, exports);
	if (rc != 0)
		nbdkit_error("%s", explain(NULL, rc, text, sizeof(text)));
	return rc == 0 ? 0 : -1;
}

static const char *
plugin_default_export(int read_only, int is_tls)
{
	(void)read_only;
	(void)is_tls;
	return settings.volume != NULL ? settings.volume : "";
}

/* The name comes from the client, so the log gets only its printable characters. */
static void *
refuse(const char *name, int status)
{
	char text[TEXT_SIZE];

	if (settings.volume != NULL && strcmp(name, settings.volume) != 0)
		snprintf(text, sizeof(text),
			 "no export '%.255s': this nbdkit serves only '%s'; without volume= it "
			 "serves "
			 "every volume",
			 name, settings.volume);
	else if (name[0] == '\0')
		snprintf(text, sizeof(text),
			 "the client named no export: give it a volume's name, or give nbdkit "
			 "volume=");
	else if (status == -ENAMETOOLONG)
		snprintf(text, sizeof(text), "no such export: a volume's name has at most %u bytes",
			 ULNET_VOLUME_MAX_NAME);
	else
		explain(name, status, text, sizeof(text));
	nbdkit_error("%s", log_printable(text));
	return NULL;
}

static void *
plugin_open(int read_only)
{
	const char *name = nbdkit_export_name();
	struct connection *connection;
	int rc;

	(void)read_only;
	if (name == NULL)
		return NULL;
	if (name[0] == '\0' && settings.volume != NULL)
		name = settings.volume;
	if (name[0] == '\0' || (settings.volume != NULL && strcmp(name, settings.volume) != 0))
		return refuse(name, -ENOENT);
	if (strlen(name) > ULNET_VOLUME_MAX_NAME)
		return refuse(name, -ENAMETOOLONG);
	connection = malloc(sizeof(*connection));
	if (connection == NULL)
		return refuse(name, -ENOMEM);
	rc = export_get(&settings, name, &connection->export, &connection->info);
	if (rc == 0)
		return connection;
	free(connection);
	return refuse(name, rc);
}

static void
plugin_close(void *handle)
{
	struct connection *connection = handle;

	export_put(connection->export);
	free(connection);
}

static int64_t
plugin_get_size(void *handle)
{
	const struct connection *connection = handle;

	return (int64_t)connection->info.capacity;
}

static int
plugin_block_size(void *handle, uint32_t *minimum, uint32_t *preferred, uint32_t *maximum)
{
	const struct connection *connection = handle;
	uint32_t block_size = connection->info.block_size;

	*minimum = 1;
	*preferred = powerof2(block_size) ? MAX(block_size, 4096) : 4096;
	*maximum = MAX_NBD_REQUEST;
	return 0;
}

static int
plugin_can_write(void *handle)
{
	const struct connection *connection = handle;

	return !(connection->info.flags & ULNET_VOLUME_READ_ONLY);
}

static int
plugin_can_fua(void *handle)
{
	(void)handle;
	return NBDKIT_FUA_NATIVE;
}

static int
yes(void *handle)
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
	case EACCES:
		return EPERM;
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
	case ENODEV:
		return "the volume has been removed from the target";
	case EACCES:
		return "the target no longer lets this node use the volume";
	case ENOMEDIUM:
		return "the volume's file was replaced, unlinked or truncated under the target: "
		       "restart the target, then nbdkit";
	default:
		return strerror(error);
	}
}

static int
run(const struct connection *connection, const char *what, uint32_t op, void *buf, uint32_t count,
    uint64_t offset, uint32_t nbd_flags)
{
	struct ulnet_volume_io io = {
		.op = op,
		.flags = (nbd_flags & NBDKIT_FLAG_FUA ? ULNET_VOLUME_FUA : 0U) |
			 (nbd_flags & NBDKIT_FLAG_MAY_TRIM ? ULNET_VOLUME_MAY_TRIM : 0U) |
			 (nbd_flags & NBDKIT_FLAG_FAST_ZERO ? ULNET_VOLUME_FAST_ZERO : 0U),
		.addr = buf,
		.length = count,
		.offset = offset,
	};
	int error = -export_run(connection->export, &io);

	if (error == 0)
		return 0;
	if (error == ENOTSUP && (io.flags & ULNET_VOLUME_FAST_ZERO)) {
		nbdkit_set_error(ENOTSUP); /* the answer that the client asked for, not a fault */
		return -1;
	}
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
	return run(handle, "read", ULNET_VOLUME_READ, buf, count, offset, flags);
}

static int
plugin_pwrite(void *handle, const void *buf, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, "write", ULNET_VOLUME_WRITE, (void *)buf, count, offset, flags);
}

static int
plugin_trim(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, "discard", ULNET_VOLUME_DISCARD, NULL, count, offset, flags);
}

static int
plugin_zero(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, "zeroing", ULNET_VOLUME_WRITE_ZEROES, NULL, count, offset, flags);
}

static int
plugin_flush(void *handle, uint32_t flags)
{
	return run(handle, "flush", ULNET_VOLUME_FLUSH, NULL, 0, 0, flags);
}

/* The answer may cover less than @count: the client then asks again for the rest. */
static int
plugin_extents(void *handle, uint32_t count, uint64_t offset, uint32_t flags,
	       struct nbdkit_extents *extents)
{
	struct ulnet_volume_extents found;

	if (run(handle, "extents", ULNET_VOLUME_EXTENTS, &found, count, offset, flags) != 0)
		return -1;
	for (uint32_t i = 0; i < found.count; i++) {
		const struct ulnet_volume_extent *extent = &found.extents[i];
		uint32_t type = (extent->flags & ULNET_VOLUME_HOLE ? NBDKIT_EXTENT_HOLE : 0U) |
				(extent->flags & ULNET_VOLUME_ZERO ? NBDKIT_EXTENT_ZERO : 0U);

		if (nbdkit_add_extent(extents, offset, extent->length, type) != 0)
			return -1;
		offset += extent->length;
	}
	return 0;
}

static struct nbdkit_plugin plugin = {
	.name = "ulnet",
	.longname = "nbdkit ulnet plugin",
	.version = ULNET_VERSION,
	.description = "The volumes of a ulnet target, over shared memory, TCP or RDMA",
	.config = plugin_config,
	.config_complete = plugin_config_complete,
	.config_help = settings_help,
	.get_ready = startup_prepare,
	.after_fork = plugin_after_fork,
	.cleanup = plugin_cleanup,
	.list_exports = plugin_list_exports,
	.default_export = plugin_default_export,
	.open = plugin_open,
	.close = plugin_close,
	.get_size = plugin_get_size,
	.block_size = plugin_block_size,
	.can_write = plugin_can_write,
	.can_fua = plugin_can_fua,
	/* Nothing is cached here, and a flush covers the whole volume. */
	.can_multi_conn = yes,
	.can_fast_zero = yes,
	.pread = plugin_pread,
	.pwrite = plugin_pwrite,
	.trim = plugin_trim,
	.zero = plugin_zero,
	.flush = plugin_flush,
	.extents = plugin_extents,
};

struct nbdkit_plugin *plugin_init(void);

NBDKIT_REGISTER_PLUGIN(plugin)
