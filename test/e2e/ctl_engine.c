/* SPDX-License-Identifier: BSD-3-Clause */
/* Telemetry while engines come and go. The cases share one EAL, and so one socket. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#include "rig/rig.h"

#define REPLY_SIZE 20000
#define ROUNDS 12

static char runtime_dir[] = "/tmp/ulnet-ctl-XXXXXX";
static const struct ulnet_engine_opts with_telemetry = {
	.size = sizeof(with_telemetry),
	.flags = ULNET_ENGINE_TELEMETRY,
};
static char reply[REPLY_SIZE];

static void
remove_runtime_dir(void)
{
	rmdir(runtime_dir);
}

static struct ulnet_engine *
start(void)
{
	struct ulnet_engine *engine;

	if (strstr(runtime_dir, "XXXXXX") != NULL) {
		CHECK(mkdtemp(runtime_dir) != NULL);
		setenv("RUNTIME_DIRECTORY", runtime_dir, 1);
		atexit(remove_runtime_dir);
	}
	CHECK_EQ(ulnet_engine_create(&with_telemetry, &engine), 0);
	CHECK_EQ(ulnet_net_add(engine, NULL, NULL), 0);
	return engine;
}

static bool
receive(int fd, char text[REPLY_SIZE])
{
	ssize_t got = recv(fd, text, REPLY_SIZE - 1, 0);

	text[got > 0 ? got : 0] = '\0';
	return got > 0;
}

static int
dial(void)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s/dpdk/ulnet%d/dpdk_telemetry.v2",
		 runtime_dir, getpid());
	CHECK_EQ(connect(fd, (struct sockaddr *)&addr, sizeof(addr)), 0);
	CHECK(receive(fd, reply));
	return fd;
}

static bool
ask(int fd, const char *command, char text[REPLY_SIZE])
{
	return send(fd, command, strlen(command), 0) > 0 && receive(fd, text);
}

static bool
answers(int fd, const char *command, const char *part)
{
	return ask(fd, command, reply) && strstr(reply, part) != NULL;
}

TEST(a_late_request_gets_null)
{
	struct ulnet_engine *engine = start(), *second;
	int fd = dial();

	CHECK(answers(fd, "/ulnet/nids", "@shm\"]"));
	CHECK_EQ(ulnet_engine_create(&with_telemetry, &second), -EBUSY);
	CHECK(answers(fd, "/ulnet/stats", "\"send_count\":0"));
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	CHECK(answers(fd, "/ulnet/nids", ":null}"));
	CHECK(answers(fd, "/ulnet/stats", ":null}"));
	CHECK(answers(fd, "/ulnet/ping,0@lo", "\"errno\":-108"));
	close(fd);
}

TEST(wrong_parameters_get_null)
{
	static const char *const wrong[] = {
		"/ulnet/net",          "/ulnet/net,192.0.2.1@tcp", "/ulnet/net,\"}\xff",
		"/ulnet/stats,9@shm7", "/ulnet/allow,0@lo,0",      "/ulnet/peers,x",
		"/ulnet/ping",         "/ulnet/ping,0@lo,0",       "/ulnet/ping,0@lo,99999999999",
	};
	struct ulnet_engine *engine = start();
	int fd = dial();

	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		CHECK(answers(fd, wrong[i], ":null}"));
	close(fd);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

/* DPDK drops members without a word once a reply is full. */
TEST(every_counter_and_tunable_fits_its_reply)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	struct ulnet_engine *engine = start();
	int fd = dial();
	char key[80];

	CHECK(ask(fd, "/ulnet/stats", reply));
	for (uint32_t i = 0; ulnet_counter_name(i) != NULL; i++) {
		snprintf(key, sizeof(key), "\"%s\":", ulnet_counter_name(i));
		CHECK_HAS(reply, key);
	}
	CHECK(ask(fd, "/ulnet/net,0@lo", reply));
	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++) {
		snprintf(key, sizeof(key), "\"%s\":", info.name);
		CHECK_HAS(reply, key);
	}
	close(fd);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

TEST(a_ping_ends_although_its_core_never_polls)
{
	struct ulnet_engine *engine = start();
	struct ulnet_core *core;
	int fd = dial();

	CHECK(answers(fd, "/ulnet/ping,0@lo,20", "\"errno\":-11}"));
	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	CHECK(answers(fd, "/ulnet/ping,0@lo,20", "\"errno\":-11}"));
	CHECK_EQ(ulnet_core_detach(core), 0);
	close(fd);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

struct asker {
	int fd;
	atomic_bool stop, broken;
	atomic_uint pongs;
};

static void *
keep_asking(void *arg)
{
	static const char *const commands[] = {"/ulnet/peers", "/ulnet/net,0@lo", "/ulnet/stats",
					       "/ulnet/ping,0@lo,2000"};
	static char text[REPLY_SIZE];
	struct asker *asker = arg;

	for (unsigned i = 0; !asker->stop && !asker->broken; i++) {
		asker->broken = !ask(asker->fd, commands[i % 4], text);
		asker->pongs += strstr(text, "@shm\"],\"errno\":0") != NULL;
	}
	return NULL;
}

TEST(engines_end_under_a_stream_of_requests)
{
	struct ulnet_engine *engine = start();
	static struct asker asker;
	pthread_t thread;

	asker.fd = dial();
	CHECK_EQ(pthread_create(&thread, NULL, keep_asking, &asker), 0);
	for (unsigned round = 0; round < ROUNDS; round++) {
		unsigned before = asker.pongs;
		struct ulnet_core *core;

		CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
		while (asker.pongs == before && !asker.broken)
			if (ulnet_poll(core) == 0)
				usleep(100);
		usleep(round * 200);
		CHECK_EQ(ulnet_core_detach(core), 0);
		CHECK_EQ(ulnet_engine_destroy(engine), 0);
		engine = start();
	}
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	asker.stop = true;
	pthread_join(thread, NULL);
	CHECK(!asker.broken);
	close(asker.fd);
}
