/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket, in a host that starts EAL itself and without DPDK's telemetry, as SPDK does.
 */
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <pthread.h>
#include <rte_eal.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <ulnet/control.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#include "control/rpc.h"
#include "control/socket.h"
#include "rig/rig.h"

#define PATIENCE_MS 30000
#define REQUEST(method) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\"}"
#define REQUEST_WITH(method, params)                                                               \
	"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":" params "}"

static char runtime_dir[] = "/tmp/ulnet-socket-XXXXXX";
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct ulnet_engine *engine;
static struct ulnet_net *net;
static pid_t parent;
static sem_t entered, released;

static void
remove_runtime_dir(void)
{
	char path[sizeof(runtime_dir) + 16];

	snprintf(path, sizeof(path), "%s/dpdk/rte", runtime_dir);
	while (rmdir(path) == 0 || errno == ENOENT) {
		if (strcmp(path, runtime_dir) == 0)
			break;
		*strrchr(path, '/') = '\0';
	}
}

/* A child runs ulnet's exit handlers, but not LeakSanitizer's, which would report our engine. */
static void
end_child(int status, void *unused)
{
	(void)unused;
	if (getpid() != parent)
		_exit(status);
}

static void
start_eal(void)
{
	static char args[][16] = {"host",           "--no-pci", "--no-huge",    "--no-shconf",
				  "--no-telemetry", "-m32",     "--log-level=4"};
	static char lcores[32], *argv[UL_COUNT(args) + 2];

	parent = getpid();
	on_exit(end_child, NULL);
	MUST(mkdtemp(runtime_dir) != NULL);
	setenv("RUNTIME_DIRECTORY", runtime_dir, 1);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk/ulnet%d/control.sock",
		 runtime_dir, getpid());
	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	for (size_t i = 0; i < UL_COUNT(args); i++)
		argv[i] = args[i];
	argv[UL_COUNT(args)] = lcores;
	MUST(rte_eal_init(UL_COUNT(args) + 1, argv) >= 0);
	sem_init(&entered, 0, 0);
	sem_init(&released, 0, 0);
}

static void
start(void)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .flags = ULNET_ENGINE_TELEMETRY};

	if (address.sun_path[0] == '\0')
		start_eal();
	CHECK_EQ(ulnet_engine_create(&opts, &engine), 0);
	CHECK_EQ(ulnet_net_add(engine, NULL, &net), 0);
}

static void
stop(void)
{
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	CHECK(access(address.sun_path, F_OK) != 0);
}

TEST_FIXTURE(start, stop)

static int
connect_by(int fd)
{
	CHECK_EQ(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static int
dial(void)
{
	return connect_by(socket(AF_UNIX, SOCK_STREAM, 0));
}

static void
say(int fd, const char *text)
{
	CHECK_EQ(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

/* The next line, or "" once the server has hung up. */
static const char *
hear(int fd)
{
	static char line[65536];
	size_t used = 0;

	while (used < sizeof(line) - 1 && (used == 0 || line[used - 1] != '\n')) {
		CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS), 1);
		if (recv(fd, line + used, 1, 0) != 1)
			break;
		used++;
	}
	line[used] = '\0';
	return line;
}

static const char *
ask_on(int fd, const char *request)
{
	say(fd, request);
	return hear(fd);
}

static const char *
ask(const char *request)
{
	int fd = dial();
	const char *line = ask_on(fd, request);

	close(fd);
	return line;
}

static void
check_it_answers(void)
{
	CHECK_HAS(ask(REQUEST("nid_list")), "@shm\"]}");
}

TEST(only_its_user_can_open_the_socket)
{
	mode_t before = umask(0);
	struct stat info;

	stop();
	start();
	umask(before);
	CHECK_EQ(stat(address.sun_path, &info), 0);
	CHECK_EQ(info.st_mode & 0777, 0600);
	check_it_answers();
}

TEST(requests_may_come_in_pieces_or_together)
{
	int fd = dial();

	say(fd, " \r\n{\"jsonrpc\":\"2.0\",\"method\":\"nid_list\"}{\"id\":\"}\",\"jsonrpc\":\"2."
		"0\",\n");
	CHECK_HAS(ask_on(fd, "\"method\":\"nid_list\",\"params\":[]}" REQUEST("nothing")),
		  "{\"jsonrpc\":\"2.0\",\"id\":\"}\",\"result\":[\"");
	CHECK_HAS(hear(fd), "\"id\":1,\"error\":{\"code\":-32601,");
	close(fd);
}

TEST(a_batch_has_an_answer_for_each_request_with_an_id)
{
	json_t *answers = json_loads(
		ask("[{\"jsonrpc\":\"2.0\",\"method\":\"nothing\"}]"
		    "[" REQUEST("nid_list") ",7,{\"jsonrpc\":\"2.0\",\"method\":\"nid_list\"}]"),
		0, NULL);
	int code = 0;

	CHECK_EQ(json_unpack(answers, "[{s[*]} {sn s{si}} !]", "result", "id", "error", "code",
			     &code),
		 0);
	CHECK_EQ(code, -32600);
	json_decref(answers);
}

TEST(a_wrong_request_gets_its_code_and_cause)
{
	static const char *const wrong[][3] = {
		{"[]", "-32600", "is an object"},
		{"{\"id\":1,\"method\":\"nid_list\"}", "-32600", "jsonrpc"},
		{"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":2}", "-32600", "method"},
		{"{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"nid_list\"}", "-32600",
		 "\"id\":null"},
		{"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"nid_list\",\"param\":{}}", "-32600",
		 "no 'param'"},
		{REQUEST_WITH("net_get", "[\"0@lo\"]"), "-32602", "by name"},
		{REQUEST("net_get"), "-32602", "'nid' to be a NID"},
		{REQUEST_WITH("stats_get", "{\"nid\":\"x\"}"), "-32602", "'nid' to be a NID"},
		{REQUEST_WITH("peer_list", "{\"limit\":-1}"), "-32602", "integer from 0"},
		{REQUEST_WITH("peer_list", "{\"from\":1}"), "-32602", "it takes after, limit"},
		{REQUEST_WITH("net_get", "{\"nid\":\"9@shm7\"}"), ":-2,",
		 "not a NID of this process"},
		{"{\"id\":1,\"id\":2}", "-32700", "duplicate"},
	};
	int fd = dial();

	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		const char *line = ask_on(fd, wrong[i][0]);

		CHECK_HAS(line, wrong[i][1]);
		CHECK_HAS(line, wrong[i][2]);
	}
	CHECK_IS(hear(fd), "");
	close(fd);
}

TEST(a_request_that_is_too_long_or_too_deep_is_refused)
{
	static char text[UL_RPC_MAX_REQUEST + 2];

	memset(text, '[', 3000);
	CHECK_HAS(ask(text), "-32700");
	memset(text + 1, ' ', sizeof(text) - 2);
	CHECK_HAS(ask(text), "the limit is 4194304 bytes");
}

static int
wait_for_release(const json_t *params, json_t **result, void *arg)
{
	(void)params;
	*result = json_string(arg);
	sem_post(&entered);
	sem_wait(&released);
	return 0;
}

static const struct ulnet_command slow = {
	.size = sizeof(slow), .name = "slow", .help = "", .fn = wait_for_release};

/* Connect, and send requests without reading an answer, until the server takes no more. */
static int
flood(void)
{
	static const char request[] = REQUEST("command_list");
	int fd = dial();

	while (send(fd, request, strlen(request), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		;
	return fd;
}

TEST(callers_that_stall_flood_or_wait_hold_up_nobody)
{
	int waiting = dial(), idle[2 * UL_MAX_CALLERS], deaf;

	CHECK_EQ(ulnet_command_add(engine, &slow, (void *)"mine"), 0);
	CHECK_EQ(ulnet_command_add(engine, &slow, NULL), -EEXIST);
	say(waiting, REQUEST("slow"));
	sem_wait(&entered);
	deaf = flood();
	check_it_answers();
	for (size_t i = 0; i < UL_COUNT(idle); i++)
		say(idle[i] = dial(), "{\"jsonrpc\":");
	check_it_answers();
	sem_post(&released);
	CHECK_HAS(hear(waiting), "\"result\":\"mine\"");
	CHECK_EQ(ulnet_command_remove(engine, "slow"), 0);
	CHECK_HAS(ask(REQUEST("slow")), "-32601");
	close(deaf);
	deaf = flood();
	stop(); /* with all of them connected */
	start();
	for (size_t i = 0; i < UL_COUNT(idle); i++)
		close(idle[i]);
	close(deaf);
	close(waiting);
}

TEST(a_process_that_takes_every_slot_loses_its_own)
{
	int mine = dial(), status;
	pid_t child;

	CHECK_HAS(ask_on(mine, REQUEST("nid_list")), "result");
	child = fork();
	if (child == 0) {
		for (unsigned i = 0; i < 2 * UL_MAX_CALLERS; i++)
			ask_on(dial(), REQUEST("nid_list"));
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	CHECK_HAS(ask_on(mine, REQUEST("nid_list")), "result");
	close(mine);
}

TEST(it_answers_while_and_after_descriptors_have_run_out)
{
	int first = socket(AF_UNIX, SOCK_STREAM, 0), second = socket(AF_UNIX, SOCK_STREAM, 0),
	    hogs[256];
	struct rlimit before;
	size_t count = 0;

	getrlimit(RLIMIT_NOFILE, &before);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){UL_COUNT(hogs), before.rlim_max}), 0);
	while ((hogs[count] = dup(first)) >= 0)
		count++;
	CHECK_HAS(ask_on(connect_by(first), REQUEST("nid_list")), "result");
	CHECK_HAS(ask_on(connect_by(second), REQUEST("nid_list")), "result");
	while (count > 0)
		close(hogs[--count]);
	setrlimit(RLIMIT_NOFILE, &before);
	check_it_answers();
	close(first);
	close(second);
}

TEST(a_childs_exit_leaves_the_socket_and_its_callers)
{
	int fd = dial(), status;
	pid_t child;

	CHECK_HAS(ask_on(fd, REQUEST("nid_list")), "result");
	fflush(NULL);
	child = fork();
	if (child == 0)
		exit(ulnet_command_add(engine, &slow, NULL) != -ENOTCONN);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	CHECK_HAS(ask_on(fd, REQUEST("nid_list")), "result");
	check_it_answers();
	close(fd);
}

static void
count_event(const struct ulnet_event *event, void *count)
{
	(void)event;
	++*(unsigned *)count;
}

/* Ping our own NID @count times, polling only after @delay_us each time. */
static void
ping_self(struct ulnet_core *core, unsigned count, unsigned delay_us)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	unsigned ended = 0;
	struct ulnet_op op = {.size = sizeof(op), .fn = count_event, .arg = &ended};

	ulnet_net_get_info(net, &info);
	op.peer = info.nid;
	for (unsigned i = 0; i < count; i++) {
		while (ulnet_ping(core, &op, NULL) == -EAGAIN)
			ulnet_poll(core);
		if (delay_us != 0)
			usleep(delay_us);
		while (ended == i)
			ulnet_poll(core);
	}
}

/* How many operations on 0@lo, which carries a ping to our own NID, took 2^(@bucket-1) us or more.
 */
static json_int_t
operations_from(size_t bucket)
{
	json_t *answer =
		json_loads(ask(REQUEST_WITH("latency_get", "{\"nid\":\"0@lo\"}")), 0, NULL);
	const json_t *buckets = json_object_get(json_object_get(answer, "result"), "buckets");
	json_int_t sum = 0;

	for (; bucket < json_array_size(buckets); bucket++)
		sum += json_integer_value(json_array_get(buckets, bucket));
	json_decref(answer);
	return sum;
}

TEST(rare_operations_are_all_timed_and_frequent_ones_sampled)
{
	struct ulnet_core *core;

	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	ping_self(core, 5, 4200);
	CHECK_EQ(operations_from(0), 5);
	CHECK_EQ(operations_from(13), 5);
	ping_self(core, 20000, 0);
	CHECK_BETWEEN(operations_from(0), 20005 - 512, 20005);
	CHECK_BETWEEN(operations_from(13), 5, 10000);
	CHECK_EQ(ulnet_core_detach(core), 0);
}

int
main(int argc, char **argv)
{
	int status = test_main(argc, argv);

	remove_runtime_dir();
	return status;
}
