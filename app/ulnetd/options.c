/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetd's command line. */
#include "options.h"

#include <stdlib.h>

#include "common/config.h"
#include "common/program.h"
#include "common/values.h"

static const char help[] =
	"Usage: ulnetd [EAL arguments --] [options]\n"
	"Run an LNet node that answers pings, with one net for each --nid, or else those of\n"
	"--config, or else one on shm.\n"
	"\n"
	"  --selftest           be a test node for lst; any allowed peer can then start traffic\n"
	"  --allow NIDRANGE     let only these peers connect, as in '192.0.2.[1-9]@o2ib';\n"
	"                       may be repeated\n"
	"  --busy-poll          keep the data cores spinning while idle, instead of sleeping\n";

enum {
	OPTION_NID = APP_OPTION_OWN,
	OPTION_ALLOW,
	OPTION_SELFTEST,
	OPTION_BUSY_POLL,
};

/* The first --nid hides the common one, which takes a single NID. */
static const struct option table[] = {
	{"nid", required_argument, NULL, OPTION_NID},
	{"allow", required_argument, NULL, OPTION_ALLOW},
	{"selftest", no_argument, NULL, OPTION_SELFTEST},
	{"busy-poll", no_argument, NULL, OPTION_BUSY_POLL},
	APP_NODE_OPTIONS,
	{0},
};

static void
take(int option, const char *value, void *arg)
{
	struct options *options = arg;

	switch (option) {
	case OPTION_NID:
		if (options->nid_count == MAX_NIDS)
			app_usage_error("too many NIDs: give one for each net");
		options->nids[options->nid_count++] = app_parse_nid("--nid", value);
		break;
	case OPTION_ALLOW:
		if (options->allow_count == MAX_ALLOW)
			app_usage_error("too many ranges to allow: give at most %d", MAX_ALLOW);
		options->allow[options->allow_count++] = value;
		break;
	case OPTION_SELFTEST:
		options->selftest = true;
		break;
	default:
		options->busy_poll = true;
	}
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct app_command command = {"ulnetd", help, table, take, options};

	*options = (struct options){0};
	app_parse(&command, argc, argv, &options->node);
	if (options->nid_count == 0 && options->node.config != NULL) {
		int status = app_config_nids(&options->node, options->nids, MAX_NIDS,
					     &options->nid_count);

		if (status != 0)
			exit(status);
	}
	if (options->nid_count == 0)
		options->nid_count = 1;
}
