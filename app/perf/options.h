/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf's command line, and the rows that it asks for. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "common/node.h"
#include "rows.h"

enum mode {
	MODE_BOTH, /* a client with a server of its own */
	MODE_LISTEN,
	MODE_CONNECT,
};

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
};

struct options {
	struct app_node_opts node;
	enum mode mode;
	struct ulnet_nid server; /* from --connect, --listen or --net tcp */
	struct rows rows;
	double seconds;    /* of each row */
	bool verify_first; /* a short verified pass comes before each row */
	unsigned clients;  /* of an incast, or 0 */
	enum idle idle;
	enum format format;
	bool histogram;
};

/* Exits after --help, --version or a usage error. */
void options_parse(int argc, char **argv, struct options *options);

#endif
