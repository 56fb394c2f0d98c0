/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copy between a pipe and ramdisk_target.c, up to 1 MiB at a time. It knows nothing of DPDK.
 *
 *   cc ramdisk_client.c -o ramdisk_client $(pkg-config --cflags --libs ulnet)
 *   echo hello | ./ramdisk_client 7@shm 4096        # write at that offset
 *   ./ramdisk_client 7@shm 4096 6                   # read so many bytes
 */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/request.h>
#include <ulnet/ulnet.h>

#include "ramdisk.h"

enum {
	WAITING = 1
};

static char data[ULNET_MAX_PAYLOAD + 1];

static _Noreturn void
fail(const char *why)
{
	fprintf(stderr, "ramdisk_client: %s\n", why);
	exit(1);
}

static uint64_t
number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (end == text || *end != '\0')
		fail("an offset or a length must be a number");
	return value;
}

static void
on_result(const struct ulnet_call_result *result, void *arg)
{
	*(int *)arg = result->status;
}

static int
call(struct ulnet_core *core, const struct ulnet_nid *target, struct ulnet_call *request)
{
	struct ulnet_client_opts opts = {
		.size = sizeof(opts),
		.portal = RAMDISK_PORTAL,
		.server = *target,
	};
	struct ulnet_client *client;
	int status = WAITING, rc;

	if (ulnet_client_create(core, &opts, &client) != 0)
		fail(ulnet_last_error());
	request->fn = on_result;
	request->arg = &status;
	rc = ulnet_call_start(client, request, NULL);
	while (rc == 0 && status == WAITING)
		ulnet_wait(core, -1);
	while (ulnet_client_destroy(client) == -EAGAIN)
		ulnet_poll(core);
	return rc != 0 ? rc : status;
}

int
main(int argc, char **argv)
{
	const char *const settings[] = {RAMDISK_PORT, NULL};
	struct ulnet_net_opts net = {
		.size = sizeof(net),
		.flags = ULNET_NET_TOWARD,
		.settings = settings,
	};
	struct ramdisk_request message;
	struct ulnet_call request = {
		.size = sizeof(request),
		.access = argc == 3 ? ULNET_BULK_PULL : ULNET_BULK_PUSH,
		.message = &message,
		.length = sizeof(message),
	};
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	uint64_t length;
	int rc;

	if (argc != 3 && argc != 4)
		fail("give NID OFFSET to write, or NID OFFSET LENGTH to read");
	message.offset = htole64(number(argv[2]));
	length = argc == 3 ? fread(data, 1, sizeof(data), stdin) : number(argv[3]);
	if (length == 0 || length > ULNET_MAX_PAYLOAD)
		fail("one call moves from 1 byte to 1 MiB");
	request.bulk = (struct ulnet_buf){.addr = data, .length = (uint32_t)length};

	if (ulnet_nid_parse(argv[1], &net.nid) != 0 || ulnet_engine_create(NULL, &engine) != 0 ||
	    ulnet_net_add(engine, &net, NULL) != 0 || ulnet_core_attach(engine, 0, &core) != 0)
		fail(ulnet_last_error());
	rc = call(core, &net.nid, &request);
	ulnet_core_detach(core);
	ulnet_engine_destroy(engine);
	if (rc != 0)
		fail(strerror(-rc));
	if (argc == 4 && (fwrite(data, 1, length, stdout) != length || fflush(stdout) != 0))
		fail(strerror(errno));
	return 0;
}
