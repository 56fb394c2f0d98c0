/* SPDX-License-Identifier: BSD-3-Clause */
/* What the code that verbs and mlx5 share asks of libibverbs and librdmacm, and what it logs. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/devices.h"
#include "mlx5/fixture.h"
#include "mlx5/twin.h"
#include "verbs/rdma.h"

#define PRIVILEGED_PORTS 512U

static const struct ul_driver *const drivers[] = {&ul_verbs_driver, &ul_mlx5_driver};
static struct fixture fixture;

/* The case may then change the configuration, and opens the devices. */
static struct ul_dev_config *
prepare(const struct ul_driver *driver, struct card_lacks lacks)
{
	devices_close();
	log_clear();
	card_set_lacks(lacks);
	fixture = card_fixture(driver);
	devs.ops = driver;
	return &fixture.config[0];
}

static uint16_t
source_port(const struct end *dialler)
{
	return dialler->peer->event[UL_CM_REQUEST].peer_port;
}

TEST(connections_to_one_peer_never_share_a_port)
{
	uint16_t kept;

	prepare(&ul_verbs_driver, (struct card_lacks){0})->privileged_source = true;
	kept = source_port(devices_connect());
	/* Dial until the search for a source port wraps round to the port that is still in use. */
	for (unsigned i = 1; i < PRIVILEGED_PORTS - 4; i++) {
		struct ul_qp *qp;

		CHECK_EQ(devs.ops->dial(devs.a.dev, (uint32_t)devs.b.dev->nid, &qp), 0);
		devs.ops->qp_destroy(qp);
	}
	for (unsigned i = 0, last = 0; i < 8; i++) {
		struct end *a = end_connect();
		unsigned port = source_port(a);

		CHECK(port >= 512 && port < 1024 && port != kept && port != last);
		last = port;
		end_destroy(a->peer);
		end_destroy(a);
	}
}

TEST(more_connections_than_ports_can_be_dialled)
{
	struct ul_qp *qps[PRIVILEGED_PORTS + 8];

	prepare(&ul_verbs_driver, (struct card_lacks){0})->privileged_source = true;
	devices_open();
	for (size_t i = 0; i < UL_COUNT(qps); i++)
		CHECK_EQ(devs.ops->dial(devs.a.dev, (uint32_t)devs.b.dev->nid, &qps[i]), 0);
	for (size_t i = 0; i < UL_COUNT(qps); i++)
		devs.ops->qp_destroy(qps[i]);
}

TEST(infiniband_keeps_the_paths_ack_timeout)
{
	static const struct {
		bool infiniband;
		uint8_t configured;
		int set;
	} kinds[] = {{true, 0, -1}, {true, 14, 14}, {false, 0, 16}, {false, 20, 20}};

	for (size_t i = 0; i < UL_COUNT(kinds); i++) {
		prepare(&ul_verbs_driver, (struct card_lacks){.ethernet = kinds[i].infiniband})
			->ack_timeout = kinds[i].configured;
		devices_connect();
		CHECK_EQ(card_latest_dial().ack_timeout, kinds[i].set);
	}
}

TEST(relaxed_ordering_is_the_default_on_zen)
{
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	unsigned long family = 0;
	bool amd = false;
	char line[256];

	CHECK(cpuinfo != NULL);
	while (fgets(line, sizeof(line), cpuinfo) != NULL) {
		amd |= strstr(line, "AuthenticAMD") != NULL;
		if (strstr(line, "cpu family") == line)
			family = strtoul(line + strcspn(line, "0123456789"), NULL, 10);
	}
	fclose(cpuinfo);
	CHECK_EQ(ul_cpu_prefers_relaxed_ordering(), amd && family >= 23);
}

TEST(errors_are_warnings_with_their_queue_pair_and_code)
{
	static const char *const codes[] = {"status 0x0a", "syndrome 0x13"};

	for (size_t i = 0; i < UL_COUNT(drivers); i++) {
		char sender[128], receiver[128];
		struct end *a;

		prepare(drivers[i], (struct card_lacks){0});
		a = devices_connect();
		snprintf(sender, sizeof(sender),
			 "mlx5_0: queue pair %u failed while sending: remote access error (%s, "
			 "vendor 0x88)",
			 verbs_qp_of(a->qp)->qp_num, codes[i]);
		snprintf(receiver, sizeof(receiver),
			 "mlx5_1: queue pair %u reports: local access violation work queue error "
			 "(event 3)",
			 verbs_qp_of(a->peer->qp)->qp_num);
		expect_refused_write(a, area_sge(devs.a.outbox, 0, 8), 0, 0);
		WAIT_FOR(end_is_over(a->peer));
		devices_close();
		CHECK(times_logged(sender) == 1 && times_logged(receiver) == 1);
		CHECK_EQ(times_logged("\n"), 2);
	}
}

static bool
is_inherited(const void *addr)
{
	uintptr_t page = (uintptr_t)addr - (uintptr_t)addr % (uintptr_t)sysconf(_SC_PAGESIZE);
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(msync((void *)page, 1, MS_ASYNC) == 0);
	CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
	return WEXITSTATUS(status) != 0;
}

/*
 * After a fork the parent's next write would copy a shared page, and the device would keep the old
 * one.
 */
TEST(a_child_inherits_no_ring_or_receive_buffer)
{
	for (size_t i = 0; i < UL_COUNT(drivers); i++) {
		struct rig_wait wait = rig_wait_begin(0, false);
		struct ul_wc wc;
		struct end *a;

		prepare(drivers[i], (struct card_lacks){0});
		a = devices_connect();
		devs.b.paused = true;
		end_send(a, 8, 0, 0);
		devs.ops->doorbell(a->qp);
		while (devs.ops->cq_poll(devs.b.cq, &wc, 1) == 0)
			CHECK(rig_wait_step(&wait));
		devs.ops->cq_release(devs.b.cq);
		/* The mlx5 driver's slot lies in its send ring. */
		CHECK(!is_inherited(wc.data) && !is_inherited(a->qp->slot));
		CHECK(is_inherited(devs.a.outbox->bytes));
	}
}

static bool
is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

/* Inherited descriptors would keep the NID, the port and the QPs after the parent's exit. */
TEST(a_child_inherits_no_descriptor_of_the_device)
{
	const struct ul_rdma_dev *dev;
	pid_t child;
	int status;

	prepare(&ul_verbs_driver, (struct card_lacks){0});
	devices_open();
	dev = UL_RDMA_DEV(devs.a.dev);
	child = fork();
	if (child == 0)
		_exit(is_open(dev->claim_fd) || is_open(dev->channel->fd) ||
		      is_open(dev->context->cmd_fd) || is_open(dev->context->async_fd));
	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
	CHECK(is_open(dev->claim_fd));
	end_flush(end_connect());
}

int
main(int argc, char **argv)
{
	card_start(true);
	log_capture(ULNET_LOG_WARNING);
	return conformance_run(&fixture, argc, argv);
}
