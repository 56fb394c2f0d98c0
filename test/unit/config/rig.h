/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads texts as the files a.conf and b.conf of a host that has:
 *
 *   lo 127.0.0.1        eth0 203.0.113.5    eth1 192.0.2.11     eth2 203.0.113.6
 *   ib0 198.51.2.4 and 198.51.2.40          ib1 198.51.9.1      bond0 198.51.100.7
 */
#ifndef TEST_CONFIG_RIG_H
#define TEST_CONFIG_RIG_H

#include "config/config.h"
#include "support/cases.h"

extern struct ulnet_config *rig_config;
extern unsigned rig_warning_count;
extern char rig_warnings[4096];

/* @second and @settings may be NULL. */
int rig_load(const char *first, const char *second, const char *const *settings);
int rig_load_file(const char *path);

/* Every entry, as "NID(interface) ...", with a ! after one that has an obstacle. */
const char *rig_nets(void);
const char *rig_peers(uint32_t index);
const char *rig_tunable(uint32_t index, const char *name);

/* All that the configuration says, and its warnings. The caller frees it. */
char *rig_dump(void);

/* These print what they got if it is not what is wanted. */
bool rig_is(const char *got, const char *want);
bool rig_has(const char *got, const char *part);

/*
 * rig_load() of one file. It also checks that CRLF, a byte-order mark, trailing spaces and a
 * missing last newline change neither the result, nor a warning, nor the error.
 */
int rig_read(const char *text);


#define CHECK_GIVES(text, nets, warnings)                                                          \
	do {                                                                                       \
		CHECK_IS(rig_read(text) == 0 ? rig_nets() : ulnet_last_error(), nets);             \
		CHECK_EQ(rig_warning_count, warnings);                                             \
	} while (0)

#define CHECK_REFUSES(text, line, cause)                                                           \
	do {                                                                                       \
		CHECK_EQ(rig_read(text), -EINVAL);                                                 \
		CHECK_HAS(ulnet_last_error(), "a.conf:" #line ": ");                               \
		CHECK_HAS(ulnet_last_error(), cause);                                              \
	} while (0)

#endif
