/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf's command line, and the rows that it asks for. */
#include "options.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/volume.h>
#include <unistd.h>

#include "common/config.h"
#include "common/program.h"
#include "common/values.h"

#define MAX_SECONDS 1000000
#define MAX_RATE 1000000000
#define LOOPBACK_UPPER_HALF 0x7f800000U

static const char help[] =
	"Usage: ulnet-perf [EAL arguments --] [options]\n"
	"\n"
	"Measures ulnet between two processes. With neither --listen nor --connect it starts its\n"
	"own server on other CPUs. With no --test it verifies and times lat, put and get.\n"
	"\n"
	"  --test TEST,...      lat: a ping-pong of PUTs; put or get: a stream of them;\n"
	"                       request: calls with bulk data; volume: random I/O\n"
	"  --size BYTES,...     0 to 1M (default 8, or 4K); a range such as 8-1M doubles\n"
	"  --depth N            operations in flight on each core (default 128, less above 64K)\n"
	"  --time SECONDS       for each row (default 1, and 0.5 in a sweep)\n"
	"  --reads PERCENT      of the requests or I/Os; the rest write (default 100)\n"
	"  --volume NAME        use this volume of the ulnet-target at --connect\n"
	"  --bidir              run a put or get stream in both directions at once\n"
	"  --rate N             start at most N operations a second on each core\n"
	"  --clients N          an incast: N clients at once, with the rate of each\n"
	"  --memory KIND        pool: ulnet's (default); user: malloc'ed and registered;\n"
	"                       unregistered: just malloc'ed\n"
	"  --frags N            cut each buffer into 1 to 257 pieces with gaps between\n"
	"  --working-set BYTES  use up to 1G of buffers on each side, or of the volume\n"
	"  --rewrite            fill the source before each PUT\n"
	"  --pi                 add and check T10 protection information on 512-byte blocks\n"
	"  --verify             check every byte of every operation\n"
	"  --sleep              sleep when idle, on both sides\n"
	"  --yield              give up the CPU after an idle poll, for a crowded machine\n"
	"  --histogram          also show how the latencies are spread\n"
	"  --json, --csv        print one object or record a line\n"
	"  --net shm|tcp        the net to its own server\n"
	"  --listen NID         be a server, such as 1@shm or 192.0.2.1@o2ib\n"
	"  --connect NID        be that server's client\n";

enum {
	OPTION_YIELD = APP_OPTION_OWN,
	OPTION_NET,
	OPTION_LISTEN,
	OPTION_CONNECT,
	/* From here on, only for a client. */
	OPTION_TEST,
	OPTION_SIZE,
	OPTION_DEPTH,
	OPTION_TIME,
	OPTION_READS,
	OPTION_VOLUME,
	OPTION_BIDIR,
	OPTION_RATE,
	OPTION_CLIENTS,
	OPTION_MEMORY,
	OPTION_FRAGS,
	OPTION_WORKING_SET,
	OPTION_REWRITE,
	OPTION_PI,
	OPTION_VERIFY,
	OPTION_SLEEP,
	OPTION_HISTOGRAM,
	OPTION_JSON,
	OPTION_CSV,
};

static const struct option long_options[] = {
	{"test", required_argument, NULL, OPTION_TEST},
	{"size", required_argument, NULL, OPTION_SIZE},
	{"depth", required_argument, NULL, OPTION_DEPTH},
	{"time", required_argument, NULL, OPTION_TIME},
	{"reads", required_argument, NULL, OPTION_READS},
	{"volume", required_argument, NULL, OPTION_VOLUME},
	{"bidir", no_argument, NULL, OPTION_BIDIR},
	{"rate", required_argument, NULL, OPTION_RATE},
	{"clients", required_argument, NULL, OPTION_CLIENTS},
	{"memory", required_argument, NULL, OPTION_MEMORY},
	{"frags", required_argument, NULL, OPTION_FRAGS},
	{"working-set", required_argument, NULL, OPTION_WORKING_SET},
	{"rewrite", no_argument, NULL, OPTION_REWRITE},
	{"pi", no_argument, NULL, OPTION_PI},
	{"verify", no_argument, NULL, OPTION_VERIFY},
	{"sleep", no_argument, NULL, OPTION_SLEEP},
	{"histogram", no_argument, NULL, OPTION_HISTOGRAM},
	{"json", no_argument, NULL, OPTION_JSON},
	{"csv", no_argument, NULL, OPTION_CSV},
	{"yield", no_argument, NULL, OPTION_YIELD},
	{"net", required_argument, NULL, OPTION_NET},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"connect", required_argument, NULL, OPTION_CONNECT},
	APP_NODE_OPTIONS,
	{0},
};

static const char *const net_names[] = {"shm", "tcp", NULL};

struct given {
	struct options *options;
	struct rows_wanted rows;
	int client_option; /* the last that was given, or 0 */
	bool mode, tcp;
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
take_idle(struct options *options, enum idle idle)
{
	if (options->idle != IDLE_POLL && options->idle != idle)
		app_usage_error("--sleep and --yield exclude each other: give one");
	options->idle = idle;
}

static void
take_format(struct options *options, enum format format)
{
	if (options->format != FORMAT_TABLE && options->format != format)
		app_usage_error("--json and --csv exclude each other: give one");
	options->format = format;
}

static void
take_for_rows(struct rows_wanted *rows, int option, const char *value)
{
	struct workload *work = &rows->model;

	switch (option) {
	case OPTION_TEST:
		rows_take_tests(rows, value);
		break;
	case OPTION_SIZE:
		rows_take_sizes(rows, value);
		break;
	case OPTION_DEPTH:
		work->depth = app_parse_count("--depth", value, 1, MAX_DEPTH);
		break;
	case OPTION_READS:
		work->reads = app_parse_count("--reads", value, 0, 100);
		rows->has_reads = true;
		break;
	case OPTION_VOLUME:
		if (value[0] == '\0' || strlen(value) > ULNET_VOLUME_MAX_NAME)
			app_usage_error("--volume: give a name of 1 to %u bytes",
					ULNET_VOLUME_MAX_NAME);
		work->volume = value;
		break;
	case OPTION_RATE:
		work->rate = app_parse_count("--rate", value, 1, MAX_RATE);
		break;
	case OPTION_MEMORY:
		work->memory = (enum memory)app_parse_choice("--memory", value, memory_names);
		break;
	case OPTION_FRAGS:
		work->frags = app_parse_count("--frags", value, 1, ULNET_MAX_PIECES);
		break;
	case OPTION_WORKING_SET:
		work->working_set = app_parse_bytes("--working-set", value, MAX_WORKING_SET);
		break;
	default:
		work->bidir |= option == OPTION_BIDIR;
		work->rewrite |= option == OPTION_REWRITE;
		work->pi |= option == OPTION_PI;
		work->verify |= option == OPTION_VERIFY;
	}
}

static void
take(int option, const char *value, void *arg)
{
	struct given *given = arg;
	struct options *options = given->options;

	if (option >= OPTION_TEST)
		given->client_option = option;
	switch (option) {
	case OPTION_TIME:
		options->seconds = app_parse_seconds("--time", value, MAX_SECONDS);
		break;
	case OPTION_CLIENTS:
		options->clients = app_parse_count("--clients", value, 1, MAX_FLOWS);
		break;
	case OPTION_SLEEP:
	case OPTION_YIELD:
		take_idle(options, option == OPTION_SLEEP ? IDLE_SLEEP : IDLE_YIELD);
		break;
	case OPTION_HISTOGRAM:
		options->histogram = true;
		break;
	case OPTION_JSON:
	case OPTION_CSV:
		take_format(options, option == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV);
		break;
	case OPTION_NET:
		given->tcp = app_parse_choice("--net", value, net_names) == 1;
		take_mode(given, MODE_BOTH);
		break;
	case OPTION_LISTEN:
		options->server = app_parse_nid("--listen", value);
		take_mode(given, MODE_LISTEN);
		break;
	case OPTION_CONNECT:
		options->server = app_parse_nid("--connect", value);
		take_mode(given, MODE_CONNECT);
		break;
	default:
		take_for_rows(&given->rows, option, value);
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

/* For --net: on tcp, the server takes a random address in 127.128.0.0/9. */
static void
choose_own_net(struct options *options, bool named, bool tcp)
{
	const struct ulnet_nid *own = &options->node.nid;

	if (!named)
		tcp = own->type == ULNET_NET_TCP;
	if (own->type != ULNET_NET_ANY &&
	    (tcp ? own->type != ULNET_NET_TCP || ulnet_nid_is_external(own) ||
			     ulnet_nid_is_ipv6(own)
		 : own->type != ULNET_NET_SHM))
		app_usage_error(
			"its own server runs on shm, or on tcp in 127.0.0.0/8: give a --nid "
			"such as %s, or use --listen and --connect",
			tcp ? "127.0.0.2@tcp" : "1@shm");
	if (!tcp)
		return;
	options->server = (struct ulnet_nid){.type = ULNET_NET_TCP, .number = own->number};
	do
		options->server.addr[0] = LOOPBACK_UPPER_HALF + arc4random_uniform((1U << 23) - 1);
	while (options->server.addr[0] == own->addr[0]);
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
	    ((options->node.config == NULL &&
	      (own->type != server->type || own->number != server->number)) ||
	     ulnet_nid_equal(own, server)))
		app_usage_error("--nid must be another NID on the net of --connect: change it or "
				"leave it out");
}

static void
refuse_for_server(int option)
{
	for (const struct option *known = long_options; known->name != NULL; known++)
		if (known->val == option)
			app_usage_error("--%s does not apply to --listen: give it to the client",
					known->name);
}

static void
check_client(const struct given *given)
{
	const struct options *options = given->options;
	const struct app_node_opts *node = &options->node;

	if (options->histogram && options->format == FORMAT_CSV)
		app_usage_error("--histogram does not fit in --csv: use --json, or the table");
	if (given->rows.model.volume != NULL && options->mode != MODE_CONNECT)
		app_usage_error("--volume needs --connect with the NID of its target");
	if (options->clients != 0 && (app_has_lcores(node) || node->has_mgmt_lcore))
		app_usage_error("each of --clients has one thread and no lcore: choose their CPUs "
				"with taskset, and the server's lcores with --listen");
	if (options->clients > 1 && node->nid.type == ULNET_NET_SHM)
		app_usage_error("each of --clients needs a NID of its own: leave out --nid");
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct given given = {.options = options, .rows.model = {.frags = 1, .reads = 100}};
	struct app_command command = {"ulnet-perf", help, long_options, take, &given};

	*options = (struct options){.idle = IDLE_POLL};
	app_parse(&command, argc, argv, &options->node);
	if (options->mode == MODE_LISTEN && given.client_option != 0)
		refuse_for_server(given.client_option);
	check_nids(options);
	check_client(&given);
	if (options->mode == MODE_BOTH)
		choose_own_net(options, given.mode, given.tcp);
	if (options->seconds == 0)
		options->seconds = given.rows.test_count != 0 ? 1 : 0.5;
	options->verify_first = given.rows.test_count == 0 && !given.rows.model.verify;
	rows_make(&given.rows, &options->rows);
}
