/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A minimal target inside a host's own DPDK loop. The host owns EAL, the lcores, the memory, the
 * log, the signals and the waiting; ulnet only gets polled.
 *
 *   cc ramdisk_target.c -o ramdisk_target $(pkg-config --cflags --libs ulnet libdpdk)
 *   ./ramdisk_target -l 0-1 --no-pci --no-huge -- 7@shm
 */
#include <endian.h>
#include <errno.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <ulnet/request.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#include "ramdisk.h"

static struct ulnet_engine *engine;
static char *disk;
static atomic_uint serving; /* lcores */
static atomic_bool stopping;
static int stop_fd; /* readable once stopping is set */

static void
on_signal(int number)
{
	static const uint64_t one = 1;

	stopping = true;
	if (write(stop_fd, &one, sizeof(one)) < 0)
		_exit(128 + number);
}

static void
on_log(enum ulnet_log_level level, const char *line, void *arg)
{
	(void)arg;
	rte_log(level == ULNET_LOG_ERROR ? RTE_LOG_ERR : RTE_LOG_WARNING, RTE_LOGTYPE_USER1,
		"ulnet: %s\n", line);
}

static void
answer(struct ulnet_request *request, int status, void *arg)
{
	(void)arg;
	ulnet_request_reply(request, &(struct ulnet_reply){.size = sizeof(struct ulnet_reply),
							   .status = status});
}

/* The data moves between the client's buffer and the disk itself. Trust nothing in a request. */
static int
start_transfer(struct ulnet_request *request)
{
	const struct ramdisk_request *message = request->message;
	struct ulnet_buf range = {.length = request->bulk_length};
	uint64_t offset;

	if (request->length != sizeof(*message))
		return -EPROTO;
	offset = le64toh(message->offset);
	if (offset > RAMDISK_SIZE || range.length > RAMDISK_SIZE - offset)
		return -ERANGE;
	range.addr = disk + offset;
	if (request->access == ULNET_BULK_PULL)
		return ulnet_request_pull(request, 0, &range, answer, NULL);
	return ulnet_request_push(request, 0, &range, answer, NULL);
}

static void
on_request(struct ulnet_request *request, void *arg)
{
	int rc = start_transfer(request);

	if (rc != 0)
		answer(request, rc, arg);
}

/* The host's loop. Its other pollers and descriptors would go beside ulnet's. */
static void
loop(struct ulnet_core *core)
{
	uint64_t spin = rte_get_timer_hz() * ULNET_SPIN_US / 1000000, busy_at = 0;
	struct epoll_event event = {.events = EPOLLIN};
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, stop_fd, &event) != 0 ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ulnet_core_fd(core), &event) != 0)
		rte_exit(1, "epoll: %s\n", strerror(errno));
	while (!stopping) {
		if (ulnet_poll(core) == 0) {
			if (rte_get_timer_cycles() - busy_at < spin)
				continue;
			if (ulnet_core_arm(core) == 0)
				epoll_wait(epoll_fd, &event, 1, -1);
		}
		busy_at = rte_get_timer_cycles();
	}
	close(epoll_fd);
}

/* By default the engine has a data core for each lcore, in their order. */
static int
lcore_main(void *arg)
{
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = RAMDISK_PORTAL,
		.fn = on_request,
	};
	struct ulnet_service *service;
	struct ulnet_core *core;

	(void)arg;
	if (ulnet_core_attach(engine, (uint32_t)rte_lcore_index(-1), &core) != 0 ||
	    ulnet_service_create(core, &opts, &service) != 0)
		rte_exit(1, "lcore %u cannot serve: %s\n", rte_lcore_id(), ulnet_last_error());
	if (++serving == rte_lcore_count()) {
		printf("ready\n");
		fflush(stdout);
	}
	loop(core);
	while (ulnet_service_destroy(service) == -EAGAIN)
		ulnet_poll(core);
	return ulnet_core_detach(core);
}

int
main(int argc, char **argv)
{
	const char *const settings[] = {RAMDISK_PORT, NULL};
	struct ulnet_net_opts net = {.size = sizeof(net), .settings = settings};
	int parsed = rte_eal_init(argc, argv);

	if (parsed < 0 || argc - parsed != 2)
		rte_exit(2, "usage: ramdisk_target [EAL arguments --] NID\n");
	disk = rte_zmalloc("ramdisk", RAMDISK_SIZE, 4096);
	stop_fd = eventfd(0, EFD_CLOEXEC);
	if (disk == NULL || stop_fd < 0)
		rte_exit(1, "out of memory or descriptors\n");
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);

	/* EAL runs already, so the engine joins it. DPDK's memory needs no registering. */
	ulnet_log_set_handler(on_log, NULL);
	if (ulnet_nid_parse(argv[parsed + 1], &net.nid) != 0 ||
	    ulnet_engine_create(NULL, &engine) != 0 || ulnet_net_add(engine, &net, NULL) != 0)
		rte_exit(1, "%s\n", ulnet_last_error());

	rte_eal_mp_remote_launch(lcore_main, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();

	ulnet_engine_destroy(engine);
	rte_free(disk);
	return rte_eal_cleanup() != 0;
}
