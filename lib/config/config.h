/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A configuration while it is being read. Files add NIs and layers of settings (global, for a
 * module, for an NI), and ul_config_resolve() then works out each NI's address and tunables.
 */
#ifndef UL_CONFIG_CONFIG_H
#define UL_CONFIG_CONFIG_H

#include <net/if.h>
#include <ulnet/config.h>
#include <ulnet/target.h>

#include "link/tunables.h"
#include "util/inet.h"
#include "util/log.h"

#define UL_CONFIG_MAX_BYTES (16U << 20)
#define UL_CONFIG_MAX_NIS 256
#define UL_CONFIG_MAX_ALLOW 4096 /* in one list */
#define UL_CONFIG_MAX_TEXT 4096  /* of one YAML value */
#define UL_LAYER_SIZE 96         /* more than there are tunables */
#define BLANKS " \t"

struct ul_place {
	const char *file; /* NULL for the caller's settings */
	unsigned line;
};

/* A set of "name=value" settings, with at most one for each tunable. */
struct ul_layer {
	unsigned count;
	struct ul_setting {
		char *text; /* "name=value" */
		struct ul_place place;
	} at[UL_LAYER_SIZE];
};

/* The IPv4 addresses of the interfaces that are up, in the kernel's order. */
struct ul_host {
	size_t count;
	struct ul_inet_address *at;
};

/* One interface on one net. */
struct ul_config_ni {
	struct ul_place place;
	uint32_t net, addr; /* the address is 0 until it is known */
	char interface[IF_NAMESIZE];
	unsigned rule;         /* the number of the ip2nets rule that added the NI, or 0 */
	struct ul_layer layer; /* the NI's own settings; once resolved, all that apply */
	const char *settings[UL_LAYER_SIZE + 1];
	struct ul_tunables tunables;
	char obstacle[UL_ERROR_SIZE];
};

/* NID ranges as the files have them. */
struct ul_config_ranges {
	unsigned count;
	char **at; /* NULL, or ending with NULL */
};

struct ul_config_volume {
	char *name, *path, *id, *place;
	uint32_t flags;
	struct ul_config_ranges allow, allow_read_only;
};

enum ul_link_kind {
	UL_KIND_TCP,
	UL_KIND_O2IB,
	UL_KIND_SHM,
	UL_KINDS,
};

struct ulnet_config {
	const struct ul_host *host; /* NULL once the configuration is resolved */
	struct ul_layer global;
	struct ul_config_ni
		kinds[UL_KINDS]; /* module options; once resolved, each link's defaults */
	char ipif_name[IF_NAMESIZE];
	struct ul_place first;             /* the first file */
	struct ul_place networks, ip2nets; /* the module options, where last seen */
	struct ul_place wanted;            /* the first mention of a net, even a skipped net */
	unsigned rules;                    /* ip2nets rules read so far */
	unsigned ni_count;
	struct ul_config_ni *nis[UL_CONFIG_MAX_NIS];
	size_t peer_count, peer_room;
	struct ulnet_nid *peers;
	struct ul_config_ranges allow;
	unsigned volume_count;
	struct ul_config_volume volumes[ULNET_TARGET_MAX_VOLUMES];
};

/* A warning that is logged once for a file, with a list of the names that it concerns. */
struct ul_warning {
	unsigned line; /* where the first name was seen, or 0 */
	char names[UL_ERROR_SIZE - 160];
};

/* The file being read, and its pending warnings. */
struct ul_source {
	struct ulnet_config *config;
	const char *file;
	struct ul_warning unused, routing, foreign, repeated;
};

/* Set the error text to "file:line: ...". */
void ul_config_error_at(struct ul_place place, const char *format, ...) UL_PRINTF(2, 3);

#define UL_FAIL_AT(place, ...) (ul_config_error_at(place, __VA_ARGS__), -EINVAL)
#define UL_CONFIG_NO_MEMORY() UL_FAIL(-ENOMEM, "out of memory for the configuration")

/* config.c. @host and the files' names must stay valid until ul_config_resolve() returns. */
int ul_config_create(const struct ul_host *host, struct ulnet_config **created);

/* source.c. @text has room for a terminator after @size bytes, and is overwritten. */
int ul_config_read(struct ulnet_config *config, const char *file, char *text, size_t size);
int ul_config_read_text(struct ulnet_config *config, const char *file, const char *text);
int ul_config_read_file(struct ulnet_config *config, const char *path);
void ul_warning_add(struct ul_warning *warning, unsigned line, const char *name);

/* resolve.c. @settings, which may be NULL, win over the files. */
int ul_config_resolve(struct ulnet_config *config, const char *const *settings);

/* modprobe.c and document.c. @text has no byte-order mark, CR or trailing space. */
bool ul_modprobe_detect(const char *text);
int ul_modprobe_read(struct ul_source *source, char *text);
int ul_yaml_read(struct ul_source *source, const char *text);

/* networks.c: parse the module option `networks` or `ip2nets`. @text is overwritten. */
int ul_networks_read(struct ul_source *source, struct ul_place place, char *text);
int ul_ip2nets_read(struct ul_source *source, struct ul_place place, char *text);

/* nets.c. */
#define UL_NET_SKIPPED 1 /* lo, or a net of another fabric */
int ul_config_net_name(struct ul_source *source, struct ul_place place, const char *name,
		       uint32_t *net);
int ul_config_check_interface(struct ul_place place, const char *name);
/* Find or add an NI. @interface may be "" and @addr 0. */
int ul_config_add_ni(struct ulnet_config *config, struct ul_place place, uint32_t net,
		     const char *interface, uint32_t addr, struct ul_config_ni **added);
bool ul_config_has_earlier_rule(const struct ulnet_config *config, uint32_t net, unsigned rule);
int ul_config_add_peer(struct ul_source *source, struct ul_place place, const char *text);
int ul_config_add_range(struct ul_config_ranges *ranges, struct ul_place place, const char *range);
/* Never NULL, and ending with NULL. */
const char *const *ul_config_ranges_list(const struct ul_config_ranges *ranges);
void ul_config_ranges_clear(struct ul_config_ranges *ranges);
enum ul_link_kind ul_config_kind(unsigned type);

/* layer.c. */
bool ul_config_is_tunable(const char *name);
/*
 * Add a value in the kernel's notation. @name is the tunable's name, and @key is the name that the
 * file uses.
 */
int ul_layer_put_kernel(struct ul_layer *layer, struct ul_place place, const char *key,
			const char *name, const char *value);
int ul_layer_put(struct ul_layer *layer, struct ul_place place, const char *name,
		 const char *value);
/* Copy the settings of @from to @to. @replace says whether they override those already there. */
int ul_layer_merge(struct ul_layer *to, const struct ul_layer *from, bool replace);
const struct ul_setting *ul_layer_find(const struct ul_layer *layer, const char *name);
void ul_layer_clear(struct ul_layer *layer);

/* host.c. */
/* @addr on @interface, else that interface's first address, else NULL. "" is any non-loopback. */
const struct ul_inet_address *ul_host_find(const struct ul_host *host, const char *interface,
					   uint32_t addr);
/* If *@found is NULL, set it to the first address that matches, as in 192.0.*.[2-8/2]. */
int ul_host_match(const struct ul_host *host, struct ul_place place, const char *pattern,
		  const struct ul_inet_address **found);

#endif
