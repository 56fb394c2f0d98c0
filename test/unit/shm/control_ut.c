/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm control lane: NIDs, users, peers that die or misbehave, and shortages. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define OTHER_USER 65534

static void
a_taken_nid_names_its_owner(void)
{
	struct ul_dev_config config = {0};
	struct ul_dev *second;
	struct node node;
	char want[32];

	node_open(&node);
	CHECK(node_addr(&node) >= 1U << 30);
	config.nid = node.dev->nid;
	CHECK_EQ(DRV->open(&config, &second), -EADDRINUSE);
	(void)snprintf(want, sizeof(want), "process %d;", getpid());
	CHECK(strstr(ulnet_last_error(), want) != NULL);
	DRV->unlisten(node.dev);
	CHECK_EQ(DRV->open(&config, &second), 0);
	CHECK_EQ(DRV->listen(node.dev), -EADDRINUSE);
	DRV->close(second);
	node_close(&node);
}

/* Whether the far end of @sock has hung up, once it has read what came before. Closes it. */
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
raw_dial(const struct node *node)
{
	int sock = ul_shm_sock_connect(geteuid(), node->dev->nid, UL_SHM_NAME_LISTENER);

	CHECK(sock >= 0);
	return sock;
}

static int
listener_of(const struct node *node)
{
	return ul_shm_dev(node->dev)->names.claims[0].sock[UL_SHM_NAME_LISTENER];
}

/* The name of a listener holds the user's id, so this changes user between naming and using. */
static void
another_user_is_refused_both_ways(void)
{
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);
	struct node node, absent;
	struct end end;
	int sock, rc;

	if (geteuid() != 0 || seteuid(OTHER_USER) != 0) {
		test_skip("needs root, to act as a second user");
		return;
	}
	CHECK_EQ(seteuid(0), 0);
	node_open(&node);
	CHECK_EQ(getsockname(listener_of(&node), (struct sockaddr *)&name, &size), 0);
	sock = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	rc = seteuid(OTHER_USER) | connect(sock, (struct sockaddr *)&name, size);
	CHECK_EQ(seteuid(0) | rc, 0);
	node_settle(&node);
	CHECK(was_dropped(sock));

	node_open(&absent);
	rc = seteuid(OTHER_USER) | listen(listener_of(&absent), 1);
	CHECK_EQ(seteuid(0) | rc, 0);
	end_dial(&end, &node, node_addr(&absent));
	CHECK_EQ(node_expect(&node, UL_CM_FAILED).status, -EACCES);
	end_close(&end);
	node_close(&absent);
	node_close(&node);
}

/* A child that connects to @server, sends one message and stops itself. */
static pid_t
start_client(struct node *server, struct end *end)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		struct node node;

		alarm(60);
		node_open(&node);
		end_dial(end, &node, node_addr(server));
		end_establish(end, &node);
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

static void
a_stopped_peer_is_back_pressure_and_a_killed_one_is_gone(void)
{
	struct node node;
	struct end end;
	pid_t pid;

	node_open(&node);
	pid = start_client(&node, &end);
	RIG_UNTIL(end.qp->slot == NULL, end_send(&end, 0));
	CHECK_EQ(kill(pid, SIGKILL), 0);
	CHECK_EQ(waitpid(pid, NULL, 0), pid);
	CHECK(node_expect(&node, UL_CM_DISCONNECTED).qp == end.qp);
	RIG_UNTIL(end.error != 0, node_poll(&node));
	CHECK_EQ(end.error, -ECONNRESET);
	CHECK_EQ(end.last_imm, 42);
	end_close(&end);
	node_close(&node);
}

static void
a_dialler_cannot_use_the_nid_of_another_process(void)
{
	struct node node;
	struct end end;
	int status;
	pid_t pid;

	node_open(&node);
	pid = fork();
	if (pid == 0) {
		struct node liar;

		alarm(60);
		node_open(&liar);
		liar.dev->nid = node.dev->nid;
		end_dial(&end, &liar, node_addr(&node));
		_exit(node_expect(&liar, UL_CM_FAILED).status == -ECONNRESET ? 42 : 1);
	}
	RIG_UNTIL(waitpid(pid, &status, WNOHANG) == pid, (usleep(1000), node_settle(&node)));
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
	node_close(&node);
}

enum flaw {
	NONE,
	UNSEALED,
	SHORT_LINK,
	NO_SOCKET,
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
say_hello(const struct node *node, enum flaw flaw)
{
	size_t size = sizeof(struct ul_shm_link) - (flaw == SHORT_LINK ? 4096 : 0);
	struct ul_shm_packet hello = {
		.type = flaw == BAD_TYPE ? UL_SHM_MAP : UL_SHM_HELLO,
		.addr = node_addr(node),
		.index = flaw == BAD_BELL ? UL_SHM_BELLS : 0,
		.length = UL_CONNECT_DATA + (flaw == LONG_DATA),
	};
	struct ul_shm_fds fds = {
		3,
		{ul_shm_file_create("bell", sizeof(struct ul_shm_bell)),
		 flaw == UNSEALED ? unsealed_file(size) : ul_shm_file_create("link", size),
		 flaw == NO_SOCKET ? unsealed_file(1) : socket(AF_UNIX, SOCK_STREAM, 0)},
	};
	int sock = raw_dial(node);

	CHECK_EQ(ul_shm_packet_send(sock, &hello, flaw == NO_FDS ? NULL : &fds), 0);
	ul_shm_close_all(&fds);
	return sock;
}

static void
a_flawed_hello_is_dropped_and_leaves_nothing(void)
{
	struct node node;
	unsigned fds;
	int sock;

	node_open(&node);
	fds = count_fds();
	sock = say_hello(&node, NONE);
	DRV->qp_destroy(node_expect(&node, UL_CM_REQUEST).qp);
	close(sock);
	for (enum flaw flaw = UNSEALED; flaw < FLAWS; flaw++) {
		sock = say_hello(&node, flaw);
		node_settle(&node);
		CHECK(was_dropped(sock));
	}
	CHECK_EQ(count_fds(), fds);
	CHECK_EQ(count_mappings("memfd:link") + count_mappings("memfd:bell"), 0);
	node_close(&node);
}

static void
another_version_is_told_ours(void)
{
	struct ul_shm_packet packet = {.magic = UL_SHM_MAGIC, .version = UL_SHM_VERSION + 1};
	struct ul_shm_fds fds;
	struct node node;
	int sock;

	node_open(&node);
	sock = raw_dial(&node);
	CHECK_EQ(send(sock, &packet, 16, 0), 16);
	node_settle(&node);
	CHECK_EQ(ul_shm_packet_recv(sock, &packet, &fds), 0);
	CHECK_EQ(packet.version, UL_SHM_VERSION);
	CHECK(was_dropped(sock));
	node_close(&node);
}

static void
lending_an_unsealed_file_or_garbage_ends_the_connection(void)
{
	for (int garbage = 0; garbage < 2; garbage++) {
		struct ul_shm_packet map = {.type = UL_SHM_MAP, .serial = 1, .size = 4096};
		struct ul_shm_fds fds = {1, {unsealed_file(4096)}};
		struct rig rig;
		int sock;

		rig_open(&rig);
		sock = ul_shm_qp(rig.a.qp)->sock;
		if (garbage)
			CHECK_EQ(send(sock, "garbage", 7, 0), 7);
		else
			CHECK_EQ(ul_shm_packet_send(sock, &map, &fds), 0);
		ul_shm_close_all(&fds);
		CHECK_EQ(node_expect(&rig.nb, UL_CM_DISCONNECTED).status, -EPROTO);
		RIG_UNTIL(rig.b.error != 0, node_poll(&rig.nb));
		CHECK_EQ(rig.b.error, -EPROTO);
		CHECK_EQ(count_mappings("memfd:unsealed"), 0);
		rig_close(&rig);
	}
}

static void
silent_sockets_are_bounded_and_expire(void)
{
	int socks[2 * UL_SHM_GREETERS];
	struct ul_shm_dev *dev;
	struct rig rig;

	node_open(&rig.na);
	node_open(&rig.nb);
	dev = ul_shm_dev(rig.nb.dev);
	for (size_t i = 0; i < UL_COUNT(socks); i++)
		socks[i] = raw_dial(&rig.nb);
	end_connect(&rig.a, &rig.na, &rig.b, &rig.nb);
	CHECK(dev->greeter_count > 0 && dev->greeter_count <= UL_SHM_GREETERS);
	UL_LIST_FOREACH(node, &dev->greeters)
		UL_CONTAINER(node, struct ul_shm_qp, dev_link)->deadline_ns = 0;
	RIG_UNTIL(dev->greeter_count == 0, (is_readable(dev->base.fd, 1000), node_settle(&rig.nb)));
	for (size_t i = 0; i < UL_COUNT(socks); i++)
		CHECK(was_dropped(socks[i]));
	rig_close(&rig);
}

static void
running_out_of_descriptors_pauses_accepting(void)
{
	struct rlimit limit;
	struct rig rig;

	node_open(&rig.na);
	node_open(&rig.nb);
	end_dial(&rig.a, &rig.na, node_addr(&rig.nb));
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}), 0);
	node_settle(&rig.nb); /* which fails unless the device's fd falls quiet */
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
	end_accept(&rig.b, &rig.nb);
	end_establish(&rig.a, &rig.na);
	rig_close(&rig);
}

/* More files than a device lends, and more packets than the socket of a slow peer holds. */
static void
lending_outlasts_a_full_socket_and_leaks_nothing(void)
{
	static struct area from[UL_SHM_FILES + 8];
	unsigned fds = count_fds();
	struct area to;
	struct rig rig;

	rig_open(&rig);
	CHECK_EQ(setsockopt(ul_shm_qp(rig.a.qp)->sock, SOL_SOCKET, SO_SNDBUF, &(int){1},
			    sizeof(int)),
		 0);
	area_open(&to, &rig.nb, 4096, false, 0);
	for (size_t i = 0; i < UL_COUNT(from); i++) {
		area_open(&from[i], &rig.na, 4096, true, (uint8_t)i);
		end_write(&rig.a, &from[i], &to);
		RIG_UNTIL(rig.a.qp->completed == rig.a.qp->posted, rig_poll(&rig));
		CHECK(area_is(&to, (uint8_t)i));
	}
	node_settle(&rig.na);
	CHECK(ul_shm_qp(rig.a.qp)->sock_full);
	RIG_UNTIL(ul_shm_dev(rig.nb.dev)->import_count == UL_SHM_FILES,
		  (node_settle(&rig.na), node_settle(&rig.nb)));
	end_close(&rig.b);
	CHECK_EQ(count_mappings("memfd:area"), UL_COUNT(from));
	for (size_t i = 0; i < UL_COUNT(from); i++)
		area_close(&from[i]);
	area_close(&to);
	rig_close(&rig);
	CHECK_EQ(count_fds(), fds);
	CHECK_EQ(count_mappings("memfd:area") + count_mappings("memfd:ulnet"), 0);
}

static const struct test_case cases[] = {
	TEST_CASE(a_taken_nid_names_its_owner),
	TEST_CASE(another_user_is_refused_both_ways),
	TEST_CASE(a_stopped_peer_is_back_pressure_and_a_killed_one_is_gone),
	TEST_CASE(a_dialler_cannot_use_the_nid_of_another_process),
	TEST_CASE(a_flawed_hello_is_dropped_and_leaves_nothing),
	TEST_CASE(another_version_is_told_ours),
	TEST_CASE(lending_an_unsealed_file_or_garbage_ends_the_connection),
	TEST_CASE(silent_sockets_are_bounded_and_expire),
	TEST_CASE(running_out_of_descriptors_pauses_accepting),
	TEST_CASE(lending_outlasts_a_full_socket_and_leaks_nothing),
};

TEST_MAIN(cases)
