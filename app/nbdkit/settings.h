/* SPDX-License-Identifier: BSD-3-Clause */
/* The plugin's parameters, and the engine that they describe. */
#ifndef NBD_SETTINGS_H
#define NBD_SETTINGS_H

#include <ulnet/ulnet.h>

#define MAX_WORDS 64
#define DEFAULT_TIMEOUT_S 120

struct settings {
	struct ulnet_nid target; /* the wildcard unless given */
	struct ulnet_nid nids[MAX_WORDS];
	uint32_t nid_count;
	const char *volume; /* NULL to serve them all */
	uint32_t timeout_s;
	bool busy_poll, verbose;
	const char *eal_args[2];                                    /* ends with NULL */
	const char *tunables[MAX_WORDS + 1], *files[MAX_WORDS + 1]; /* end with NULL */
	char port[sizeof("service=65535")];
};

extern const char settings_help[];

/* Each returns 0, or -1 after nbdkit_error(). */
int settings_take(struct settings *settings, const char *key, const char *value);
int settings_check(struct settings *settings);

/* Returns 0, or -1 after startup_fail(). @peer_fn reports on the target, the only peer. */
int settings_start_engine(const struct settings *settings, ulnet_peer_fn *peer_fn, void *peer_arg,
			  struct ulnet_engine **engine);

#endif
