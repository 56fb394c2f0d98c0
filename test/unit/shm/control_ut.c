/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm control thread: NIDs, users, peers that die or misbehave, and shortages. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices.h"

#define OTHER_USER 65534

TEST(a_taken_nid_names_its_owner)
{
	struct ul_dev_config config = {0};
	struct ul_dev *second;
	struct device device;
	char want[32];

	device_open(&device);
	CHECK(device_addr(&device) >= 1U << 30);
	config.nid = device.dev->nid;
	CHECK_EQ(DRV->open(&config, &second), -EADDRINUSE);
	(void)snprintf(want, sizeof(want), "process %d;", getpid());
	CHECK_HAS(ulnet_last_error(), want);
	DRV->unlisten(device.dev);
	CHECK_EQ(DRV->open(&config, &second), 0);
	CHECK_EQ(DRV->listen(device.dev), -EADDRINUSE);
	DRV->close(second);
	device_close(&device);
}

/* Drain and close @sock. Returns whether the far end had hung up. */
static bool
was_dropped(int sock)
{
	char bytes[sizeof(struct ul_shm_packet)];
	ssize_t size;

	do
		size = recv(sock, bytes, sizeof(bytes), MSG_DONTWAIT);
	while (size > 0);
	size = size == 0 || errno == ECONNRESET;
	close(sock);
	return size != 0;
}

static int
raw_dial(const struct device *device)
{
	int sock = ul_shm_sock_connect(geteuid(), device->dev->nid, UL_SHM_NAME_LISTENER);

	CHECK(sock >= 0);
	return sock;
}

static int
listener_of(const struct device *device)
{
	return ul_shm_dev(device->dev)->names.claims[0].sock[UL_SHM_NAME_LISTENER];
}

/* A listener's socket name holds the user id, so the test changes user after the name is made. */
TEST(another_user_is_refused_both_ways)
{
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);
	struct device device, absent;
	struct end end;
	int sock, rc;

	if (geteuid() != 0 || seteuid(OTHER_USER) != 0) {
		test_skip("needs root, to act as a second user");
		return;
	}
	CHECK_EQ(seteuid(0), 0);
	device_open(&device);
	CHECK_EQ(getsockname(listener_of(&device), (struct sockaddr *)&name, &size), 0);
	sock = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	rc = seteuid(OTHER_USER) | connect(sock, (struct sockaddr *)&name, size);
	CHECK_EQ(seteuid(0) | rc, 0);
	device_settle(&device);
	CHECK(was_dropped(sock));

	device_open(&absent);
	rc = seteuid(OTHER_USER) | listen(listener_of(&absent), 1);
	CHECK_EQ(seteuid(0) | rc, 0);
	end_dial(&end, &device, device_addr(&absent));
	CHECK_EQ(device_expect(&device, UL_CM_FAILED).status, -EACCES);
	end_close(&end);
	device_close(&absent);
	device_close(&device);
}

/* A child that connects to @server, sends one message and stops itself. */
static pid_t
start_client(struct device *server, struct end *end)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		struct device device;

		alarm(60);
		device_open(&device);
		end_dial(end, &device, device_addr(server));
		end_establish(end, &device);
		end_send(end, 42);
		_exit(raise(SIGSTOP));
	}
	CHECK(pid > 0);
	end_accept(end, server);
	end_establish(end, server);
	CHECK_EQ(waitpid(pid, &status, WUNTRACED), pid);
	CHECK(WIFSTOPPED(status));
	return pid;
}

TEST(a_stopped_peer_is_back_pressure_and_a_killed_one_is_gone)
{
	struct device device;
	struct end end;
	pid_t pid;

	device_open(&device);
	pid = start_client(&device, &end);
	STEP_UNTIL(end.qp->slot == NULL, end_send(&end, 0));
	CHECK_EQ(kill(pid, SIGKILL), 0);
	CHECK_EQ(waitpid(pid, NULL, 0), pid);
	CHECK(device_expect(&device, UL_CM_DISCONNECTED).qp == end.qp);
	STEP_UNTIL(end.error != 0, device_poll(&device));
	CHECK_EQ(end.error, -ECONNRESET);
	CHECK_EQ(end.last_imm, 42);
	end_close(&end);
	device_close(&device);
}

TEST(a_dialler_cannot_use_the_nid_of_another_process)
{
	struct device device;
	struct end end;
	int status;
	pid_t pid;

	device_open(&device);
	pid = fork();
	if (pid == 0) {
		struct device liar;

		alarm(60);
		device_open(&liar);
		liar.dev->nid = device.dev->nid;
		end_dial(&end, &liar, device_addr(&device));
		_exit(device_expect(&liar, UL_CM_FAILED).status == -ECONNRESET ? 42 : 1);
	}
	STEP_UNTIL(waitpid(pid, &status, WNOHANG) == pid, (usleep(1000), device_settle(&device)));
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
	device_close(&device);
}

enum flaw {
	NONE,
	UNSEALED,
	SHORT_LINK,
	ONE_FD,
	NO_FDS,
	BAD_BELL,
	LONG_DATA,
	BAD_TYPE,
	FLAWS
};

static int
unsealed_file(size_t size)
{
	int fd = memfd_create("unsealed", MFD_ALLOW_SEALING);

	CHECK_EQ(ftruncate(fd, (off_t)size), 0);
	return fd;
}

static int
say_hello(const struct device *device, enum flaw flaw)
{
	size_t size = sizeof(struct ul_shm_segment) - (flaw == SHORT_LINK ? 4096 : 0);
	struct ul_shm_packet hello = {
		.type = flaw == BAD_TYPE ? UL_SHM_MAP : UL_SHM_HELLO,
		.addr = device_addr(device),
		.index = flaw == BAD_BELL ? UL_SHM_DOORBELL_BITS : 0,
		.length = UL_CONNECT_DATA + (flaw == LONG_DATA),
	};
	struct ul_shm_fds fds = {
		2,
		{ul_shm_file_create("doorbell", sizeof(struct ul_shm_cq_doorbell)),
		 flaw == UNSEALED ? unsealed_file(size) : ul_shm_file_create("link", size)},
	};
	int sock = raw_dial(device);

	if (flaw == ONE_FD)
		close(fds.fd[--fds.count]);
	CHECK_EQ(ul_shm_packet_send(sock, &hello, flaw == NO_FDS ? NULL : &fds), 0);
	ul_shm_close_all(&fds);
	return sock;
}

TEST(a_flawed_hello_is_dropped_and_leaves_nothing)
{
	struct device device;
	unsigned fds;
	int sock;

	device_open(&device);
	fds = count_fds();
	sock = say_hello(&device, NONE);
	DRV->qp_destroy(device_expect(&device, UL_CM_REQUEST).qp);
	close(sock);
	for (enum flaw flaw = UNSEALED; flaw < FLAWS; flaw++) {
		sock = say_hello(&device, flaw);
		device_settle(&device);
		CHECK(was_dropped(sock));
	}
	CHECK_EQ(count_fds(), fds);
	CHECK_EQ(count_mappings("memfd:link") + count_mappings("memfd:doorbell"), 0);
	device_close(&device);
}

TEST(another_version_is_told_ours)
{
	struct ul_shm_packet packet = {.magic = UL_SHM_MAGIC, .version = UL_SHM_VERSION + 1};
	struct ul_shm_fds fds;
	struct device device;
	int sock;

	device_open(&device);
	sock = raw_dial(&device);
	CHECK_EQ(send(sock, &packet, 16, 0), 16);
	device_settle(&device);
	CHECK_EQ(ul_shm_packet_recv(sock, &packet, &fds), 0);
	CHECK_EQ(packet.version, UL_SHM_VERSION);
	CHECK(was_dropped(sock));
	device_close(&device);
}

TEST(lending_an_unsealed_file_or_garbage_ends_the_connection)
{
	for (int garbage = 0; garbage < 2; garbage++) {
		struct ul_shm_packet map = {.type = UL_SHM_MAP, .serial = 1, .size = 4096};
		struct ul_shm_fds fds = {1, {unsealed_file(4096)}};
		struct pair pair;
		int sock;

		pair_open(&pair);
		sock = ul_shm_qp(pair.a.qp)->sock;
		if (garbage)
			CHECK_EQ(send(sock, "garbage", 7, 0), 7);
		else
			CHECK_EQ(ul_shm_packet_send(sock, &map, &fds), 0);
		ul_shm_close_all(&fds);
		CHECK_EQ(device_expect(&pair.nb, UL_CM_DISCONNECTED).status, -EPROTO);
		STEP_UNTIL(pair.b.error != 0, device_poll(&pair.nb));
		CHECK_EQ(pair.b.error, -EPROTO);
		CHECK_EQ(count_mappings("memfd:unsealed"), 0);
		pair_close(&pair);
	}
}

/* Offer a's unsealed file to b. Each end takes the other for the given process. */
static bool
is_unsealed_file_shared(pid_t importer, pid_t exporter)
{
	struct ul_mr_attr attr = {.length = 4096, .fd = unsealed_file(4096), .fd_unsealed = true};
	const struct ul_shm_backing *backing;
	struct ul_shm_qp *qp;
	struct pair pair;
	struct ul_mr *mr;
	bool shared;

	pair_open(&pair);
	qp = ul_shm_qp(pair.a.qp);
	qp->peer_pid = importer;
	ul_shm_qp(pair.b.qp)->peer_pid = exporter;
	attr.addr = mmap(NULL, attr.length, PROT_READ, MAP_SHARED, attr.fd, 0);
	CHECK_EQ(DRV->mr_reg(pair.na.dev, &attr, &mr), 0);
	backing = &UL_CONTAINER(mr, struct ul_shm_key, mr)->backing;
	qp->bulk->wanted[backing->file] = backing->serial;
	ul_shm_export(qp);
	device_settle(&pair.nb);
	shared = count_mappings("memfd:unsealed") == 2;
	CHECK_EQ(ul_shm_qp(pair.b.qp)->state, UL_SHM_CONNECTED);
	DRV->mr_dereg(pair.na.dev, mr);
	pair_close(&pair);
	munmap(attr.addr, attr.length);
	close(attr.fd);
	return shared;
}

/* A peer in a PID namespace that we cannot see into has the number 0. */
TEST(an_unsealed_file_is_shared_only_with_a_process_of_the_same_rights)
{
	bool shared;

	CHECK_EQ(prctl(PR_SET_DUMPABLE, 1), 0); /* an earlier seteuid() has cleared this */
	CHECK(is_unsealed_file_shared(getpid(), getpid()));
	CHECK(!is_unsealed_file_shared(0, getpid()));
	CHECK(!is_unsealed_file_shared(getpid(), 0));
	CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
	shared = is_unsealed_file_shared(getpid(), getpid());
	CHECK_EQ(prctl(PR_SET_DUMPABLE, 1), 0);
	CHECK(!shared);
}

TEST(a_child_has_the_same_rights_until_it_enters_a_user_namespace)
{
	bool before, after;
	int status;
	pid_t pid;

	CHECK_EQ(prctl(PR_SET_DUMPABLE, 1), 0);
	pid = fork();
	if (pid == 0) {
		(void)raise(SIGSTOP);
		if (unshare(CLONE_NEWUSER) == 0)
			(void)raise(SIGSTOP);
		_exit(0); /* the host forbids it, and a child that has gone has no rights */
	}
	CHECK_EQ(waitpid(pid, &status, WUNTRACED), pid);
	before = ul_shm_has_same_rights(pid);
	kill(pid, SIGCONT);
	CHECK_EQ(waitpid(pid, &status, WUNTRACED), pid);
	after = ul_shm_has_same_rights(pid);
	if (WIFSTOPPED(status)) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	}
	CHECK(before && !after);
}

TEST(silent_sockets_are_bounded_and_expire)
{
	int socks[UL_SHM_MAX_AWAITING + 64];
	struct ul_shm_dev *dev;
	struct pair pair;

	device_open(&pair.na);
	device_open(&pair.nb);
	dev = ul_shm_dev(pair.nb.dev);
	for (size_t i = 0; i < UL_COUNT(socks); i++)
		socks[i] = raw_dial(&pair.nb);
	end_connect(&pair.a, &pair.na, &pair.b, &pair.nb);
	CHECK(dev->awaiting_count > 0 && dev->awaiting_count <= UL_SHM_MAX_AWAITING);
	UL_LIST_FOREACH(device, &dev->awaiting_hello)
		UL_CONTAINER(device, struct ul_shm_qp, dev_link)->deadline_ns = 0;
	STEP_UNTIL(dev->awaiting_count == 0,
		   (is_readable(dev->base.fd, 1000), device_settle(&pair.nb)));
	for (size_t i = 0; i < UL_COUNT(socks); i++)
		CHECK(was_dropped(socks[i]));
	pair_close(&pair);
}

TEST(running_out_of_descriptors_pauses_accepting)
{
	struct rlimit limit;
	struct pair pair;

	device_open(&pair.na);
	device_open(&pair.nb);
	end_dial(&pair.a, &pair.na, device_addr(&pair.nb));
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}), 0);
	device_settle(&pair.nb); /* which fails unless the device's fd falls quiet */
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
	end_accept(&pair.b, &pair.nb);
	end_establish(&pair.a, &pair.na);
	pair_close(&pair);
}

TEST(a_dial_outlasts_a_full_backlog)
{
	struct pair pair;
	int blocker;

	device_open(&pair.na);
	device_open(&pair.nb);
	CHECK_EQ(listen(listener_of(&pair.nb), 0), 0);
	blocker = raw_dial(&pair.nb);
	end_dial(&pair.a, &pair.na, device_addr(&pair.nb));
	for (unsigned tries = 0; tries < 2; tries++) {
		CHECK(is_readable(pair.na.dev->fd, 20000));
		device_settle(&pair.na);
	}
	close(blocker);
	device_settle(&pair.nb);
	STEP_UNTIL(ul_shm_qp(pair.a.qp)->unsent == NULL, (usleep(1000), device_settle(&pair.na)));
	end_accept(&pair.b, &pair.nb);
	end_establish(&pair.a, &pair.na);
	pair_close(&pair);
}

/* Returns a socket. Until that is closed, the kernel lets this user send no more descriptors. */
static int
exhaust_flight(void)
{
	struct ul_shm_packet packet = {0};
	struct ul_shm_fds fds = {2, {STDOUT_FILENO, STDOUT_FILENO}};
	int pair[2], rc;

	CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	while ((rc = ul_shm_packet_send(pair[0], &packet, &fds)) == 0)
		continue;
	CHECK_EQ(rc, -ETOOMANYREFS);
	close(pair[0]);
	return pair[1];
}

static void
connect_with_none_in_flight(void)
{
	struct pair pair;
	int held;

	device_open(&pair.na);
	device_open(&pair.nb);
	held = exhaust_flight();
	end_dial(&pair.a, &pair.na, device_addr(&pair.nb));
	device_settle(&pair.na);
	close(held);
	STEP_UNTIL(ul_shm_qp(pair.a.qp)->unsent == NULL, (usleep(1000), device_settle(&pair.na)));
	pair.b = (struct end){.qp = device_expect(&pair.nb, UL_CM_REQUEST).qp};
	held = exhaust_flight();
	CHECK_EQ(DRV->qp_setup(pair.b.qp, pair.nb.cq, &(struct ul_qp_attr){8, 8, -1}), 0);
	CHECK_EQ(DRV->accept(pair.b.qp, NULL, 0), 0);
	CHECK(!is_readable(ul_shm_qp(pair.a.qp)->sock, 0));
	close(held);
	STEP_UNTIL(is_readable(ul_shm_qp(pair.a.qp)->sock, 1), device_settle(&pair.nb));
	end_establish(&pair.a, &pair.na);
	end_establish(&pair.b, &pair.nb);
}

TEST(a_handshake_outlasts_too_many_descriptors_in_flight)
{
	pid_t pid;
	int status;

	fflush(stdout);
	pid = fork();
	if (pid == 0) {
		alarm(60);
		/* Root has no such limit. */
		if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) != 0 ||
		    (geteuid() == 0 && setuid(OTHER_USER) != 0))
			_exit(1);
		connect_with_none_in_flight();
		_exit(42);
	}
	CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

/* More files than a device lends, and more packets than the socket of a slow peer holds. */
TEST(lending_outlasts_a_full_socket_and_leaks_nothing)
{
	static struct area from[UL_SHM_FILES + 8];
	unsigned fds = count_fds();
	struct area to;
	struct pair pair;

	pair_open(&pair);
	CHECK_EQ(setsockopt(ul_shm_qp(pair.a.qp)->sock, SOL_SOCKET, SO_SNDBUF, &(int){1},
			    sizeof(int)),
		 0);
	area_open(&to, &pair.nb, 4096, false, 0);
	for (size_t i = 0; i < UL_COUNT(from); i++) {
		area_open(&from[i], &pair.na, 4096, true, (uint8_t)i);
		end_write(&pair.a, &from[i], &to);
		STEP_UNTIL(pair.a.qp->completed == pair.a.qp->posted, pair_poll(&pair));
		CHECK(area_is(&to, (uint8_t)i));
	}
	device_settle(&pair.na);
	CHECK(ul_shm_qp(pair.a.qp)->sock_full);
	STEP_UNTIL(ul_shm_dev(pair.nb.dev)->import_count == UL_SHM_FILES,
		   (device_settle(&pair.na), device_settle(&pair.nb)));
	end_close(&pair.b);
	CHECK_EQ(count_mappings("memfd:area"), UL_COUNT(from));
	for (size_t i = 0; i < UL_COUNT(from); i++)
		area_close(&from[i]);
	area_close(&to);
	pair_close(&pair);
	CHECK_EQ(count_fds(), fds);
	CHECK_EQ(count_mappings("memfd:area") + count_mappings("memfd:ulnet"), 0);
}
