/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads texts as the files a.conf and b.conf of a host that has:
 *
 *   lo 127.0.0.1        eth0 203.0.113.5    eth1 192.0.2.11     eth2 203.0.113.6
 *   ib0 198.51.2.4 and 198.51.2.40          ib1 198.51.9.1      bond0 198.51.100.7
 *   eth2 also 2001:db8:2::6                 six0 2001:db8:5::7 (temporary) and 2001:db8:5::9
 */
#ifndef TEST_CONFIG_FAKE_HOST_H
#define TEST_CONFIG_FAKE_HOST_H

#include <stdio.h>

#include "config/config.h"
#include "rig/rig.h"

extern struct ulnet_config *conf_config;

/* @second and @settings may be NULL. */
int conf_load(const char *first, const char *second, const char *const *settings);
int conf_load_file(const char *path);

/* Every entry, as "NID(interface) ...", with a ! after one that has an obstacle. */
const char *conf_nets(void);
const char *conf_peers(uint32_t index);
const char *conf_tunable(uint32_t index, const char *name);

/* Every volume, as "NAME=PATH ro pi id=ID w:RANGE r:RANGE;". */
const char *conf_volumes(void);

/* Every peer, as "PRIMARY NID...[ single][ locked];". */
const char *conf_nodes(void);
/* Every route, as "NET GATEWAY HOPS:PRIORITY;", with a ! before the ; if this host skips it. */
const char *conf_routes(void);
/* Every rule, as "SRC DST RTE PRIORITY;", with - for what it lacks. */
const char *conf_rules(void);
/* Every setting of the node, as "NAME=VALUE;". */
const char *conf_settings(void);

/* One rule or route, in the form above. */
void conf_print_rule(const struct ulnet_udsp *rule, void *file);
void conf_print_route(FILE *out, const struct ulnet_route *route);

/* All that the configuration says, and its warnings. The caller frees it. */
char *conf_dump(void);

/*
 * conf_load() of one file. It also checks that CRLF, a byte-order mark, trailing spaces and a
 * missing last newline change neither the result, nor a warning, nor the error.
 */
int conf_read(const char *text);

#define CHECK_GIVES(text, nets, warnings)                                                          \
	do {                                                                                       \
		CHECK_IS(conf_read(text) == 0 ? conf_nets() : ulnet_last_error(), nets);           \
		CHECK_EQ(log_warnings(), warnings);                                                \
	} while (0)

#define CHECK_REFUSES(text, line, cause)                                                           \
	do {                                                                                       \
		CHECK_EQ(conf_read(text), -EINVAL);                                                \
		CHECK_HAS(ulnet_last_error(), "a.conf:" #line ": ");                               \
		CHECK_HAS(ulnet_last_error(), cause);                                              \
	} while (0)

#endif
