/* SPDX-License-Identifier: BSD-3-Clause */
/* Serve 64 MiB of memory as the volume "ram", until SIGINT or SIGTERM. Usage: ramdisk_volume NID */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <ulnet/target.h>
#include <ulnet/ulnet.h>

static char disk[64 << 20];
static atomic_bool stopping;

/* This runs on the data cores, and must not block. A real disk would complete the I/O later. */
static void
submit(void *channel, struct ulnet_backend_io *io)
{
	char *data = (char *)channel + io->offset;
	int status = 0;

	if (io->op == ULNET_BACKEND_READ)
		memcpy(io->buf, data, io->length);
	else if (io->op == ULNET_BACKEND_WRITE)
		memcpy(data, io->buf, io->length);
	else
		status = -ENOTSUP; /* the target makes do with reads and writes */
	ulnet_backend_complete(io, status);
}

static int
serve(struct ulnet_core *core, void *target)
{
	int rc = ulnet_target_start(target, core);

	if (rc != 0)
		return rc;
	puts("ready");
	fflush(stdout);
	while (!stopping)
		ulnet_wait(core, 100);
	while (ulnet_target_stop(target, core) == -EAGAIN)
		ulnet_wait(core, 1);
	return 0;
}

static void
on_signal(int number)
{
	(void)number;
	stopping = 1;
}

int
main(int argc, char **argv)
{
	const struct ulnet_backend backend = {
		.size = sizeof(backend), .kind = "ram", .submit = submit};
	/* With no id, each start is new storage, which the clients of an earlier start refuse. */
	const struct ulnet_target_volume_opts volume = {
		.size = sizeof(volume),
		.flags = ULNET_TARGET_NO_CACHE,
		.name = "ram",
		.capacity = sizeof(disk),
		.backend = &backend,
		.arg = disk,
	};
	struct ulnet_net_opts net_opts = {.size = sizeof(net_opts)};
	struct ulnet_engine *engine = NULL;
	struct ulnet_target *target = NULL;
	struct ulnet_net *net;
	int failed;

	if (argc != 2) {
		fputs("usage: ramdisk_volume NID, such as 7@shm\n", stderr);
		return 2;
	}
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	failed = ulnet_nid_parse(argv[1], &net_opts.nid) != 0 ||
		 ulnet_engine_create(NULL, &engine) != 0 ||
		 ulnet_target_create(engine, &target) != 0 ||
		 ulnet_target_add_volume(target, &volume) != 0 ||
		 ulnet_net_add(engine, &net_opts, &net) != 0 ||
		 ulnet_launch(engine, serve, target) != 0;
	if (failed)
		fprintf(stderr, "ramdisk_volume: %s\n", ulnet_last_error());
	if (target != NULL)
		ulnet_target_destroy(target);
	if (engine != NULL)
		ulnet_engine_destroy(engine);
	return failed;
}
