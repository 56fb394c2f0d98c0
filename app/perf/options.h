/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf's command line, and the rows that it asks for. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "common/node.h"
#include "workload.h"

#define MAX_ROWS 32

enum mode {
	MODE_BOTH, /* a client with a server of its own */
	MODE_LISTEN,
	MODE_CONNECT,
};

struct options {
	struct app_node_opts node;
	enum mode mode;
	struct ulnet_nid server; /* from --connect, --listen or --net tcp */
	struct workload rows[MAX_ROWS];
	unsigned row_count;
	double seconds;    /* of each row */
	bool verify_first; /* a short verified pass comes before each row */
	bool json;
	bool yield;
};

/* Exits after --help, --version or a usage error. */
void options_parse(int argc, char **argv, struct options *options);

/* The depth at which a flow has a few MiB in flight. */
uint32_t default_depth(uint32_t size);

#endif
