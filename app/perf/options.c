/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf's command line, and the rows that it asks for. */
#include "options.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/config.h"
#include "common/program.h"
#include "common/values.h"

#define MAX_SECONDS 1000000
#define DEFAULT_DEPTH 128
#define DEFAULT_BYTES_IN_FLIGHT (8 << 20)

static const char help[] =
	"Usage: ulnet-perf [EAL arguments --] [options]\n"
	"\n"
	"Measures ulnet between two processes. With neither --listen nor --connect it starts its\n"
	"own server on other CPUs. With no --test it verifies and times all three over sizes.\n"
	"\n"
	"  --test lat|put|get   a ping-pong of PUTs, or a stream of PUTs or of GETs\n"
	"  --size BYTES         0 to 1M (default 8)\n"
	"  --depth N            PUTs or GETs in flight on each core (default 128, less above 64K)\n"
	"  --time SECONDS       for each row (default 1, and 0.5 in a sweep)\n"
	"  --memory pool|user   ulnet's buffers (default), or malloc'ed ones that are registered\n"
	"  --frags N            cut each buffer into 1 to 257 pieces with gaps between\n"
	"  --working-set BYTES  walk through up to 1G of buffers on each side, not one buffer\n"
	"  --rewrite            fill the source before each PUT\n"
	"  --pi                 add and check T10 protection information on 512-byte blocks\n"
	"  --verify             check every byte of every operation\n"
	"  --json               print one object a line\n"
	"  --yield              give up the CPU after an idle poll, for a crowded machine\n"
	"  --net shm|tcp        the net to its own server\n"
	"  --listen NID         be a server, such as 1@shm or 192.0.2.1@o2ib\n"
	"  --connect NID        be that server's client\n";

enum {
	OPTION_TEST = APP_OPTION_OWN,
	OPTION_SIZE,
	OPTION_DEPTH,
	OPTION_TIME,
	OPTION_MEMORY,
	OPTION_FRAGS,
	OPTION_WORKING_SET,
	OPTION_REWRITE,
	OPTION_PI,
	OPTION_VERIFY,
	OPTION_JSON,
	OPTION_YIELD,
	OPTION_NET,
	OPTION_LISTEN,
	OPTION_CONNECT,
};

static const struct option long_options[] = {
	{"test", required_argument, NULL, OPTION_TEST},
	{"size", required_argument, NULL, OPTION_SIZE},
	{"depth", required_argument, NULL, OPTION_DEPTH},
	{"time", required_argument, NULL, OPTION_TIME},
	{"memory", required_argument, NULL, OPTION_MEMORY},
	{"frags", required_argument, NULL, OPTION_FRAGS},
	{"working-set", required_argument, NULL, OPTION_WORKING_SET},
	{"rewrite", no_argument, NULL, OPTION_REWRITE},
	{"pi", no_argument, NULL, OPTION_PI},
	{"verify", no_argument, NULL, OPTION_VERIFY},
	{"json", no_argument, NULL, OPTION_JSON},
	{"yield", no_argument, NULL, OPTION_YIELD},
	{"net", required_argument, NULL, OPTION_NET},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"connect", required_argument, NULL, OPTION_CONNECT},
	APP_NODE_OPTIONS,
	{0},
};

static const char *const memory_names[] = {"pool", "user", NULL};
static const char *const net_names[] = {"shm", "tcp", NULL};

static const uint32_t sweep_sizes[] = {8, 512, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20};

struct given {
	struct options *options;
	struct workload work;
	bool test, size, mode, tcp;
};

static void
take_mode(struct given *given, enum mode mode)
{
	if (given->mode)
		app_usage_error("--net, --listen and --connect exclude each other: give one, once");
	given->mode = true;
	given->options->mode = mode;
}

static void
take(int option, const char *value, void *arg)
{
	struct given *given = arg;
	struct options *options = given->options;

	switch (option) {
	case OPTION_TEST:
		given->work.test = (enum test)app_parse_choice("--test", value, test_names);
		given->test = true;
		break;
	case OPTION_SIZE:
		given->work.size = app_parse_bytes("--size", value, ULNET_MAX_PAYLOAD);
		given->size = true;
		break;
	case OPTION_DEPTH:
		given->work.depth = app_parse_count("--depth", value, 1, MAX_DEPTH);
		break;
	case OPTION_TIME:
		options->seconds = app_parse_seconds("--time", value, MAX_SECONDS);
		break;
	case OPTION_MEMORY:
		given->work.user_memory = app_parse_choice("--memory", value, memory_names) == 1;
		break;
	case OPTION_FRAGS:
		given->work.frags = app_parse_count("--frags", value, 1, ULNET_MAX_PIECES);
		break;
	case OPTION_WORKING_SET:
		given->work.working_set = app_parse_bytes("--working-set", value, MAX_WORKING_SET);
		break;
	case OPTION_REWRITE:
		given->work.rewrite = true;
		break;
	case OPTION_PI:
		given->work.pi = true;
		break;
	case OPTION_VERIFY:
		given->work.verify = true;
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case OPTION_YIELD:
		options->yield = true;
		break;
	case OPTION_NET:
		given->tcp = app_parse_choice("--net", value, net_names) == 1;
		take_mode(given, MODE_BOTH);
		break;
	case OPTION_LISTEN:
		options->server = app_parse_nid("--listen", value);
		take_mode(given, MODE_LISTEN);
		break;
	default:
		options->server = app_parse_nid("--connect", value);
		take_mode(given, MODE_CONNECT);
	}
}

/* Use a free, unprivileged port. If there is none, opening the net reports the error later. */
static void
take_free_port(struct app_node_opts *node)
{
	struct sockaddr_in sin = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(sin);

	if (fd < 0)
		return;
	if (bind(fd, (struct sockaddr *)&sin, size) == 0 &&
	    getsockname(fd, (struct sockaddr *)&sin, &size) == 0)
		app_set_port(node, ntohs(sin.sin_port));
	close(fd);
}

/* For --net: on tcp, the client and its own server each take a free loopback address. */
static void
choose_own_net(struct options *options, bool named, bool tcp)
{
	const struct ulnet_nid *own = &options->node.nid;

	if (!named)
		tcp = own->type == ULNET_NET_TCP;
	if (own->type != ULNET_NET_ANY &&
	    (tcp ? own->type != ULNET_NET_TCP || own->addr[0] >> 24 != IN_LOOPBACKNET
		 : own->type != ULNET_NET_SHM))
		app_usage_error(
			"its own server runs on shm, or on tcp in 127.0.0.0/8: give a --nid "
			"such as %s, or use --listen and --connect",
			tcp ? "127.0.0.2@tcp" : "1@shm");
	if (!tcp)
		return;
	options->server = (struct ulnet_nid){.type = ULNET_NET_TCP, .addr = {INADDR_LOOPBACK}};
	if (!app_is_set(&options->node, "service"))
		take_free_port(&options->node);
}

static void
check_nids(struct options *options)
{
	struct ulnet_nid *own = &options->node.nid, *server = &options->server;
	bool has_own = own->type != ULNET_NET_ANY;

	if (server->type == ULNET_NET_LO)
		app_usage_error("0@lo does not reach another process: give a NID such as 1@shm");
	if (options->mode == MODE_LISTEN) {
		if (has_own && !ulnet_nid_equal(own, server))
			app_usage_error("--listen names the server's own NID: leave out --nid");
		*own = *server;
	}
	if (options->mode == MODE_CONNECT && has_own &&
	    (own->type != server->type || own->number != server->number ||
	     ulnet_nid_equal(own, server)))
		app_usage_error("--nid must be another NID on the net of --connect: change it or "
				"leave it out");
}

uint32_t
default_depth(uint32_t size)
{
	return MIN(DEFAULT_BYTES_IN_FLIGHT / MAX(size, 1), DEFAULT_DEPTH);
}

/*
 * With --rewrite each PUT in flight needs its own source, so the working set must hold @depth
 * sources.
 */
static void
choose_working_set(const struct given *given, struct workload *row)
{
	uint64_t least = (uint64_t)walk_stride(row) * (row->rewrite ? row->depth : 1);

	if (row->rewrite && (!given->test || row->test != TEST_PUT))
		app_usage_error("--rewrite needs --test put");
	if (!given->test || !can_walk(row))
		app_usage_error("--working-set and --rewrite need --test put or get, without "
				"--verify, --frags or --pi");
	if (least > (row->working_set != 0 ? row->working_set : MAX_WORKING_SET))
		app_usage_error("the operations need a working set of %llu bytes: raise "
				"--working-set (to 1G at most), or lower --size or --depth",
				(unsigned long long)least);
	row->working_set = MAX(row->working_set, (uint32_t)least);
}

static void
add_row(const struct given *given, enum test test, uint32_t size)
{
	struct workload *row = &given->options->rows[given->options->row_count++];

	*row = given->work;
	row->test = test;
	row->size = size;
	if (test == TEST_LAT)
		row->depth = 1;
	else if (row->depth == 0)
		row->depth = default_depth(size);
	if (row->working_set != 0 || row->rewrite)
		choose_working_set(given, row);
}

static void
add_sweep(const struct given *given, enum test test)
{
	for (size_t i = 0; i < sizeof(sweep_sizes) / sizeof(*sweep_sizes); i++)
		if (!given->work.pi)
			add_row(given, test, sweep_sizes[i]);
		else if (sweep_sizes[i] % PI_BLOCK == 0)
			add_row(given, test, MIN(sweep_sizes[i], PI_MAX_SIZE));
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct given given = {.options = options, .work.frags = 1};
	struct app_command command = {"ulnet-perf", help, long_options, take, &given};
	struct workload *work = &given.work;

	memset(options, 0, sizeof(*options));
	app_parse(&command, argc, argv, &options->node);
	if (options->mode == MODE_CONNECT)
		app_config_take_nid(&options->node, &options->server);
	check_nids(options);
	if (options->mode == MODE_BOTH)
		choose_own_net(options, given.mode, given.tcp);
	if (!given.size)
		work->size = work->pi ? PI_BLOCK : 8;
	if (work->pi && (work->size == 0 || work->size % PI_BLOCK != 0 || work->size > PI_MAX_SIZE))
		app_usage_error(
			"--pi needs whole blocks that fit in 1 MiB with their tuples: give a "
			"--size that is a multiple of %d, from %d to %u",
			PI_BLOCK, PI_BLOCK, PI_MAX_SIZE);
	if (options->seconds == 0)
		options->seconds = given.test ? 1 : 0.5;
	options->verify_first = !given.test && !work->verify;
	for (enum test test = 0; test < TEST_COUNT; test++)
		if (!given.test && !given.size)
			add_sweep(&given, test);
		else if (!given.test || test == work->test)
			add_row(&given, test, work->size);
}
