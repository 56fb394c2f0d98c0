/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl check: what a host offers ulnet. It only reads, and opens no device or port. */
#ifndef CTL_CHECK_H
#define CTL_CHECK_H

#include <jansson.h>
#include <limits.h>

#include "common/program.h"
#include "options.h"

#define MAX_WANTED 64

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* limits speed, or blocks a net that was not asked for */
	VERDICT_ERROR,   /* a net of --nid or --config cannot open */
};

struct check {
	const struct options *options;
	json_t *findings;
	unsigned errors;
	unsigned wanted_count;
	struct ulnet_config_net wanted[MAX_WANTED];
};

#define TEXT(...) format_text((char[PATH_MAX]){0}, __VA_ARGS__)
const char *format_text(char text[PATH_MAX], const char *format, ...) APP_PRINTF(2, 3);

/* The first line of a file, or "". The text lasts until the end of the enclosing block. */
#define FIRST_LINE(...) read_line((char[APP_LINE_SIZE]){0}, TEXT(__VA_ARGS__))
const char *read_line(char line[APP_LINE_SIZE], const char *path);

/* Where sysfs is: SYSFS_PATH moves it, as it does for libibverbs. */
const char *sysfs(void);

bool has_capability(unsigned capability);
bool wants(const struct check *check, unsigned type);

/* Add a finding. @fix is ignored for VERDICT_OK. */
void report(struct check *check, const char *item, enum verdict verdict, const char *found,
	    const char *fix);

/* check_host.c */
void check_devices(struct check *check);
void check_hugepages(struct check *check);
void check_memlock(struct check *check);
void check_numa(struct check *check);

/* check_nets.c */
void check_addresses(struct check *check);
void check_ports(struct check *check);
void check_telemetry(struct check *check);

#endif
