/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A configuration while it is being read. Files add NIs and layers of settings (global, for a
 * module, for an NI), and ul_config_resolve() then works out each NI's address and tunables. Only
 * then is a tunable's value judged, since only then is it known whether a net uses the value.
 */
#ifndef UL_CONFIG_CONFIG_H
#define UL_CONFIG_CONFIG_H

#include <net/if.h>
#include <stdatomic.h>
#include <ulnet/config.h>
#include <ulnet/peer.h>
#include <ulnet/route.h>
#include <ulnet/target.h>

#include "link/nid.h"
#include "link/tunables.h"
#include "util/inet.h"
#include "util/log.h"
#include "util/ranges.h"

#define UL_CONFIG_MAX_BYTES (16U << 20)
#define UL_CONFIG_MAX_NIS 256
#define UL_CONFIG_MAX_ALLOW 4096    /* in one list */
#define UL_CONFIG_MAX_EXPANDED 4096 /* NIDs or nets from one word with brackets */
#define UL_CONFIG_MAX_WORDS 500000  /* NIDs and nets of all peers and routes */
#define UL_CONFIG_MAX_ROUTES 65536  /* of a whole site; a node uses up to ULNET_MAX_ROUTES */
#define UL_CONFIG_MAX_TEXT 4096     /* of one YAML value */
#define UL_LAYER_SIZE 96            /* more than there are tunables */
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
		char key[32]; /* the name in the file */
	} at[UL_LAYER_SIZE];
};

/* The addresses of the interfaces that are up, in the kernel's order, IPv4 first. */
struct ul_host {
	size_t count;
	struct ul_inet_address *at;
};

/* One interface on one net. */
struct ul_config_ni {
	struct ul_place place;
	struct ulnet_nid nid; /* its address is 0 until it is known */
	char interface[IF_NAMESIZE];
	unsigned rule;    /* the number of the YAML rule that added the NI, or 0 */
	bool from_option; /* only `networks` or `ip2nets` has named it */
	bool implied;     /* the default net of files that name none */
	bool exact;       /* from ulnet's own export: the kernel's limits do not apply */
	bool dial_only;
	bool addressed, whole_net; /* the files gave its address; they gave only its net */
	struct ul_layer layer;     /* the NI's own settings; once resolved, all that apply */
	const char *settings[UL_LAYER_SIZE + 1];
	struct ul_tunables tunables;
	char obstacle[UL_ERROR_SIZE];
};

/* A list of texts, such as NID ranges as the files have them. */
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

/* A node with its NIDs, which are at @first in the configuration's peer_nids. */
struct ul_config_peer {
	struct ul_place place;
	size_t first;
	uint32_t count; /* the first is the primary NID */
	bool single_rail, locked;
	bool lists_primary; /* in `peer ni`: to delete those NIDs is to delete the peer */
};

struct ul_config_udsp {
	struct ul_place place;
	char *src, *dst, *rte;   /* each may be NULL */
	int64_t index, priority; /* -1 if not given */
};

struct ul_config_route {
	struct ul_place place;
	struct ulnet_route route;
	bool site_wide; /* from `routes=`, which a whole site shares: what does not fit is skipped
			 */
};

/* The settings of the whole node. */
enum ul_global {
	UL_GLOBAL_FORWARDING,
	UL_GLOBAL_TINY_BUFFERS,
	UL_GLOBAL_SMALL_BUFFERS,
	UL_GLOBAL_LARGE_BUFFERS,
	UL_GLOBAL_DROP_ASYM_ROUTE, /* from here on, they are keys of `global:` */
	UL_GLOBAL_CHECK_BEFORE_USE,
	UL_GLOBAL_AVOID_ASYM_FAILURE,
	UL_GLOBAL_CHECK_INTERVAL,
	UL_GLOBAL_PING_TIMEOUT,
	UL_GLOBAL_LARGE_NIDS,
	UL_GLOBAL_SETTINGS, /* from here on, those of ulnet_setting_at() */
	UL_GLOBALS = UL_GLOBAL_SETTINGS + 32,
};

/* The one tunable that is also a key of `global:`. */
#define UL_GLOBAL_TIMEOUT "transaction_timeout"

struct ul_config_global {
	struct ul_place place; /* its file is NULL if no file has the setting */
	uint32_t value;
};

struct ul_config_file {
	char *name;
	bool blank;
};

struct ulnet_config {
	atomic_uint references;
	const struct ul_host *host; /* NULL once the configuration is resolved */
	size_t file_count;
	struct ul_config_file *files; /* every place points to one of their names */
	char *warnings;               /* one on each line, or NULL */
	struct ul_layer global, modules[UL_KINDS], callers;
	struct ul_config_ni kinds[UL_KINDS];              /* once resolved, each link's defaults */
	char ipif_name[IF_NAMESIZE];                      /* or "" */
	struct ul_place networks, ip2nets, routes_option; /* the module options, where last seen */
	struct ul_place accept_none, timeout_place;       /* the latter of UL_GLOBAL_TIMEOUT */
	struct ul_place wanted; /* the first mention of a net, even a skipped net */
	unsigned rules;         /* ip2nets rules read so far */
	unsigned words;         /* that ul_config_expand() has made */
	unsigned ni_count;
	struct ul_config_ni *nis[UL_CONFIG_MAX_NIS];
	size_t peer_count, peer_nid_count, sorted_count, udsp_count, route_count;
	struct ul_config_peer *peers;
	struct ulnet_nid *peer_nids;
	struct ulnet_nid *sorted; /* the peers' NIDs again, by net, for struct ulnet_config_net */
	size_t *owners;           /* for each of those, the index of its peer */
	struct ul_config_udsp *udsps;
	struct ul_config_route *routes;
	struct ul_config_global globals[UL_GLOBALS];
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
	struct ul_warning unused, foreign, repeated;
};

/* Set the error text to "file:line: ...". */
void ul_config_error_at(struct ul_place place, const char *format, ...) UL_PRINTF(2, 3);

/* Log "file:line: ...", unless it has been logged for this configuration already. */
void ul_config_warn(struct ulnet_config *config, struct ul_place place, const char *format, ...)
	UL_PRINTF(3, 4);

#define UL_FAIL_AT(place, ...) (ul_config_error_at(place, __VA_ARGS__), -EINVAL)
#define UL_CONFIG_NO_MEMORY() UL_FAIL(-ENOMEM, "out of memory for the configuration")

#define UL_CONFIG_NID_TEXT(nid) ulnet_nid_format(nid, (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)

/* config.c. @host must stay valid until ul_config_resolve() returns. */
int ul_config_create(const struct ul_host *host, struct ulnet_config **created);
/* As ulnet_config_net_for(). */
const struct ul_config_ni *ul_config_ni_for(const struct ulnet_config *config,
					    const struct ulnet_nid *nid);
struct ulnet_udsp ul_config_udsp_of(const struct ul_config_udsp *rule);
void ul_config_udsp_clear(struct ul_config_udsp *rule);
/* @array with room for one more than its @count items, or NULL, and then @array is unchanged. */
void *ul_config_grow(void *array, size_t count, size_t item_size);

/* source.c. @text has room for a terminator after @size bytes, and is overwritten. */
int ul_config_read(struct ulnet_config *config, const char *name, char *text, size_t size);
int ul_config_read_text(struct ulnet_config *config, const char *file, const char *text);
int ul_config_read_file(struct ulnet_config *config, const char *path);
void ul_warning_add(struct ul_warning *warning, unsigned line, const char *name);

/* resolve.c. @settings, which may be NULL, win over the files. */
int ul_config_resolve(struct ulnet_config *config, const char *const *settings);

/* In a kernel these belong to the net, so every NI has those of the first. */
extern const char *const ul_net_tunables[];
/*
 * Give @ni its net's @value of the tunable @name, which if @is_default needs no setting. Another
 * value of its own gets a warning, and stays only in ulnet's own export.
 */
int ul_config_share(struct ulnet_config *config, struct ul_config_ni *ni, const char *name,
		    const char *value, bool is_default);

/* modprobe.c and document.c. @text has no byte-order mark, CR or trailing space. */
bool ul_modprobe_detect(const char *text);
int ul_modprobe_read(struct ul_source *source, char *text);
int ul_yaml_read(struct ul_source *source, const char *text);

/* value.c. */
/* Read an integer as the kernel does; with @is_switch also true, yes, on and their opposites. */
bool ul_config_number(const char *text, bool is_switch, int64_t *number);
/* Check one setting from a file, and bring it within its limits. */
int ul_config_fit_alone(struct ulnet_config *config, struct ul_setting *setting);
/* Check the settings of @ni that come from files, and bring them within the limits. */
int ul_config_fit(struct ulnet_config *config, struct ul_config_ni *ni, bool quiet);

/* globals.c. The first two return -ENOENT, with no error text, if they do not know the name. */
int ul_global_read_key(struct ul_source *source, struct ul_place place, const char *key,
		       const char *value);
int ul_global_read_option(struct ul_source *source, struct ul_place place, const char *option,
			  const char *value);
int ul_global_read(struct ul_source *source, struct ul_place place, unsigned which, const char *key,
		   const char *value);
int ul_config_read_timeout(struct ulnet_config *config, struct ul_place place, const char *key,
			   const char *value);
/* Returns false past the last. */
bool ul_global_describe(unsigned which, struct ulnet_setting_info *info);
void ul_config_resolve_globals(struct ulnet_config *config);
/* The keys of `global:`, for a message. */
const char *ul_global_list_keys(char *text, size_t size);

/* routes.c. @text is overwritten. */
int ul_routes_read(struct ul_source *source, struct ul_place place, char *text);
/* Add a route to each of @nets through each of @gateways, words that may have brackets. */
int ul_config_add_routes(struct ul_source *source, const struct ul_config_route *model,
			 const char *nets, const char *gateways);
extern const char ul_route_through_self[];
/* NULL, or why a node with these NIDs has no use for @route. */
const char *ul_route_misfit(const struct ulnet_route *route, const struct ulnet_nid *own,
			    size_t count);
/* 1 or 0 if the files turn forwarding on or off for a node with these NIDs; -1 if they are silent.
 */
int ul_config_forwarding(const struct ulnet_config *config, const struct ulnet_nid *own,
			 size_t count);

/* peers.c. A peer's NIDs are added first, one after the other, and then the peer. */
int ul_config_add_peer_nid(struct ulnet_config *config, struct ul_config_peer *peer,
			   const struct ulnet_nid *nid);
int ul_config_add_peer(struct ulnet_config *config, const struct ul_config_peer *peer);
const struct ul_config_peer *ul_config_find_peer(const struct ulnet_config *config,
						 const struct ulnet_nid *nid);
int ul_config_resolve_peers(struct ulnet_config *config);

static inline const struct ulnet_nid *
ul_peer_nids(const struct ulnet_config *config, const struct ul_config_peer *peer)
{
	return &config->peer_nids[peer->first];
}

static inline uint32_t
ul_peer_flags(const struct ul_config_peer *peer)
{
	return (peer->single_rail ? 0U : ULNET_PEER_MULTI_RAIL) |
	       (peer->locked ? ULNET_PEER_LOCKED : 0U);
}

/* networks.c: parse the module option `networks` or `ip2nets`. @text is overwritten. */
int ul_networks_read(struct ul_source *source, struct ul_place place, char *text);
int ul_ip2nets_read(struct ul_source *source, struct ul_place place, char *text);

/* nets.c. */
#define UL_NET_SKIPPED 1 /* lo, or a net of another fabric */
int ul_config_net_name(struct ul_source *source, struct ul_place place, const char *name,
		       struct ulnet_nid *net);
/* Whether @name is a net of another fabric, which is then noted for a warning. */
bool ul_config_skips_fabric(struct ul_source *source, struct ul_place place, const char *name);
/* May return UL_NET_SKIPPED. */
int ul_config_nid(struct ul_source *source, struct ul_place place, const char *text,
		  struct ulnet_nid *nid);
/* ul_words_expand() for each item of a list, with a limit and an error text. */
int ul_config_expand(struct ulnet_config *config, struct ul_place place, const char *text,
		     ul_word_fn *fn, void *arg);
/* Remove a trailing list of CPU partitions, such as [0,1], from @text. ulnet has no partitions. */
int ul_config_drop_partitions(struct ul_source *source, struct ul_place place, char *text);
int ul_config_check_interface(struct ul_place place, const char *name);
/* Find or add an NI. @interface may be "", and @nid may have no address. */
int ul_config_add_ni(struct ulnet_config *config, struct ul_place place,
		     const struct ulnet_nid *nid, const char *interface, bool from_option,
		     struct ul_config_ni **added);
void ul_config_remove_ni(struct ulnet_config *config, unsigned index);
bool ul_config_has_earlier_rule(const struct ulnet_config *config, uint32_t net, unsigned rule);
int ul_config_add_range(struct ul_config_ranges *ranges, struct ul_place place, const char *range);
int ul_config_ranges_append(struct ul_config_ranges *ranges, const char *text);
/* @texts may be NULL. */
int ul_config_ranges_append_all(struct ul_config_ranges *ranges, const char *const *texts);
/* Never NULL, and ending with NULL. */
const char *const *ul_config_ranges_list(const struct ul_config_ranges *ranges);
void ul_config_ranges_clear(struct ul_config_ranges *ranges);
enum ul_link_kind ul_config_kind(unsigned type);

/* layer.c. */
bool ul_config_is_tunable(const char *name);
/*
 * Add a value in the kernel's notation, for ul_config_fit(). @name is the tunable's name, and @key
 * is the name that the file uses.
 */
int ul_layer_put_kernel(struct ul_layer *layer, struct ul_place place, const char *key,
			const char *name, const char *value);
int ul_layer_put(struct ul_layer *layer, struct ul_place place, const char *name,
		 const char *value);
/* Copy the settings of @from to @to. @replace says whether they override those already there. */
int ul_layer_merge(struct ul_layer *to, const struct ul_layer *from, bool replace);
struct ul_setting *ul_layer_find(const struct ul_layer *layer, const char *name);
/* NULL if the layer does not set it. */
const char *ul_layer_value(const struct ul_layer *layer, const char *name);
/* Give @setting, one of a layer, another value. */
int ul_setting_change(struct ul_setting *setting, const char *value);
void ul_layer_remove(struct ul_layer *layer, const char *name);
void ul_layer_clear(struct ul_layer *layer);

/* host.c. */
int ul_host_load(struct ul_host *host); /* the caller frees host->at */
struct ulnet_nid ul_host_nid(const struct ul_inet_address *address, const struct ulnet_nid *net);
/*
 * The address for an NI on @interface: that of @wanted, else the first of its family, else the
 * first of the other family, else NULL. Without an address in @wanted, @large means IPv6. "" is any
 * interface that has a carrier and is not loopback.
 */
const struct ul_inet_address *ul_host_find(const struct ul_host *host, const char *interface,
					   const struct ulnet_nid *wanted, bool large);
/* Set matches[i] if the host's address i is in the range @pattern, such as 192.0.*.[2-8/2]. */
int ul_host_match(const struct ul_host *host, struct ul_place place, const char *pattern,
		  bool *matches);

#endif
