/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LNet's configuration files: lnet.conf YAML and modprobe.d. doc/config.md describes them.
 * Thread: any.
 */
#ifndef ULNET_CONFIG_H
#define ULNET_CONFIG_H

#include <stddef.h>
#include <stdint.h>
#include <ulnet/net.h>
#include <ulnet/nid.h>
#include <ulnet/peer.h>
#include <ulnet/route.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The environment variable that names a file for a program that is given none. */
#define ULNET_CONFIG_VARIABLE "ULNET_CONFIG"

struct ulnet_config;

struct ulnet_config_opts {
	uint32_t size;
	uint32_t reserved;
	const char *const *files; /**< ending with NULL */
	/** "tunable=value" strings that win over the files on every net, ending with NULL. */
	const char *const *settings;
	/**
	 * NULL, or the content of each of @p files, which then only name it in messages and are not
	 * opened.
	 */
	const char *const *texts;
};

/**
 * Read the files in order. What ulnet has no use for is logged as a warning. On failure
 * ulnet_last_error() has the file, the line and the cause.
 *
 * @retval -EINVAL A file or a setting is wrong.
 * @retval -EFBIG  A file is larger than 16 MiB.
 */
int ulnet_config_load(const struct ulnet_config_opts *opts, struct ulnet_config **loaded);

/** Free a configuration, and all that its entries point to. An engine keeps what it needs. */
void ulnet_config_destroy(struct ulnet_config *config);

/** One interface on one net. Its pointers stay valid until the configuration is destroyed. */
struct ulnet_config_net {
	uint32_t size;
	uint32_t peer_count;
	/** The address is 0 if it is unknown, or on shm if any free NID will do. */
	struct ulnet_nid nid;
	const char *interface; /**< or "" */
	/** NULL if this host can open the net; otherwise the file, the line and the reason. */
	const char *obstacle;
	const char *const *settings;   /**< for ulnet_net_add() */
	const char *const *allow;      /**< for ulnet_net_add() */
	const struct ulnet_nid *peers; /**< the peers on this net, for ulnet_peer_add() */
	uint32_t flags; /**< for ulnet_net_add(): ULNET_NET_DIAL_ONLY with accept=none, or 0 */
	uint32_t reserved;
};

/**
 * Describe entry number @p index; -ENOENT past the last. Entry 0 always exists: if the files have
 * no net for this host, it has the wildcard NID and @p obstacle set. A net with several interfaces
 * has an entry for each.
 */
int ulnet_config_net_at(const struct ulnet_config *config, uint32_t index,
			struct ulnet_config_net *net);

/**
 * Find the entry that applies to @p nid: the entry with that NID, or else the first entry on the
 * same net, or else the defaults for that type of net. The wildcard means a NID on shm.
 */
int ulnet_config_net_for(const struct ulnet_config *config, const struct ulnet_nid *nid,
			 struct ulnet_config_net *net);

/** As ulnet_net_get_tunable(), for entry number @p index. */
int ulnet_config_get_tunable(const struct ulnet_config *config, uint32_t index, const char *name,
			     char *value, size_t size);

/** An entry of the section `volume:`. Its pointers stay valid as those of a net do. */
struct ulnet_config_volume {
	uint32_t size;
	uint32_t flags; /**< ULNET_VOLUME_READ_ONLY and ULNET_VOLUME_PI */
	const char *name;
	/** A relative path in the file has the file's directory put before it. */
	const char *path;
	const char *id;    /**< or NULL */
	const char *place; /**< "FILE:LINE", for messages */
	/** For struct ulnet_target_access. Each ends with NULL, and may be empty. */
	const char *const *allow;
	const char *const *allow_read_only;
};

/** Describe volume number @p index; -ENOENT past the last. No two have the same name. */
int ulnet_config_volume_at(const struct ulnet_config *config, uint32_t index,
			   struct ulnet_config_volume *volume);

/** Describe entry number @p index of `peer:`; -ENOENT past the last. */
int ulnet_config_node_at(const struct ulnet_config *config, uint32_t index,
			 struct ulnet_node_opts *node);

/** Describe entry number @p index of `udsp:`; -ENOENT past the last. */
int ulnet_config_udsp_at(const struct ulnet_config *config, uint32_t index,
			 struct ulnet_udsp *rule);

/**
 * Describe route number @p index; -ENOENT past the last. -EHOSTUNREACH means that the route is
 * described, but a node with the configuration's nets skips it.
 */
int ulnet_config_route_at(const struct ulnet_config *config, uint32_t index,
			  struct ulnet_route *route);

/**
 * Report number @p index of the node-wide settings that the files give; -ENOENT past the last. The
 * names are those of `global:`, and "routing", "tiny_buffers", "small_buffers" and "large_buffers".
 */
int ulnet_config_setting_at(const struct ulnet_config *config, uint32_t index, const char **name,
			    uint32_t *value);

enum ulnet_config_flag {
	/** To import: remove what the text names, and give its settings their defaults. */
	ULNET_CONFIG_DELETE = 1,
	/** The program has chosen its nets: add and remove none. */
	ULNET_CONFIG_KEEP_NETS = 2,
	/** The program has its own allow list: @p allow of the options, and not the files'. */
	ULNET_CONFIG_KEEP_ALLOW = 4,
	/** For a client: nets are added with ULNET_NET_DIAL_ONLY, and forwarding stays off. */
	ULNET_CONFIG_CLIENT = 8,
	/** To import: -EEXIST if a NID to add is there already, -ENOENT if one to remove is not. */
	ULNET_CONFIG_EXCLUSIVE = 16,
	/** Change nothing, and fail for what can be known without trying. The engine may be NULL.
	 */
	ULNET_CONFIG_CHECK = 32,
	/** Refuse to have a NID that other hosts can reach, unless there is an allow list. */
	ULNET_CONFIG_NEED_ALLOW = 64,
};

struct ulnet_config_apply_opts {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_config_flag */
	/* For each net that is added, now or by an import, as in struct ulnet_net_opts. */
	const char *const *defaults; /**< settings over which the files win */
	const char *const *settings; /**< these win over the files */
	const char *const *allow; /**< with ULNET_CONFIG_KEEP_ALLOW, or without a configuration */
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	/**
	 * NIDs to add in place of the files' nets, each with the tunables that
	 * ulnet_config_net_for() finds. The wildcard takes a free NID on shm.
	 */
	const struct ulnet_nid *nids;
	uint32_t nid_count;
	/**
	 * With ULNET_CONFIG_CLIENT and without @p nids: the server, or the wildcard for all the
	 * files' nets. The interfaces that lead to the server or to its gateways are added first,
	 * and then those of the files' other nets that work. If the files have no way to it, or are
	 * the server's own, one net is added with ULNET_NET_TOWARD.
	 */
	struct ulnet_nid toward;
};

/**
 * Give @p engine the configuration's settings, nets, allow list, peers, rules, routes and
 * forwarding: all of them, or on failure none, and ulnet_last_error() has the file, the line and
 * the cause. A net that is open already keeps its tunables. The default net of files that name none
 * is not added beside the program's own nets.
 *
 * To reload, call it again: what the earlier configuration had and this one lacks is removed, and
 * what was added in another way stays. A program without files passes NULL for @p config, so that
 * imported nets get its options. @p opts may be NULL. It may block.
 */
int ulnet_config_apply(struct ulnet_engine *engine, const struct ulnet_config *config,
		       const struct ulnet_config_apply_opts *opts);

/**
 * Add what @p text, in either format, has to the engine: all of it, or on failure none. New nets
 * get the module options, the allow list and the options of the latest ulnet_config_apply(). An
 * `allow:` replaces that list. @p name stands for the file in messages, and may be empty. Warnings
 * are logged, and written to @p warnings, one on each line, unless that is NULL. It may block.
 */
int ulnet_config_import(struct ulnet_engine *engine, const char *name, const char *text,
			uint32_t flags, char *warnings, size_t size);

#ifdef __cplusplus
}
#endif

#endif
