/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volume server: it serves any storage to the clients of <ulnet/volume.h>. The application
 * supplies a back end that reads and writes whole blocks. The target does the rest: sessions,
 * resends, parts of blocks, FUA, access lists, statistics, and a share of each core for each volume
 * and client. doc/backends.md is the guide, and examples/ramdisk_volume.c a whole server.
 *
 * A call that takes a core must come from that core's thread, and never blocks. The calls that
 * manage volumes may come from any thread, while cores poll. They take a mutex that no core takes,
 * and never wait for a core or for I/O. On failure they change nothing, and ulnet_last_error() has
 * the cause.
 */
#ifndef ULNET_TARGET_H
#define ULNET_TARGET_H

#include <stddef.h>
#include <stdint.h>
#include <ulnet/stats.h>
#include <ulnet/volume.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_TARGET_MAX_VOLUMES 1024U
#define ULNET_TARGET_MAX_CONTEXT 1024U

struct ulnet_target;
struct ulnet_run;

/** Create a target without volumes. An engine can have one at a time. */
int ulnet_target_create(struct ulnet_engine *engine, struct ulnet_target **created);

/**
 * Remove every volume and free the target. Call it before the engine is destroyed.
 *
 * @retval -EBUSY A core has not stopped serving; nothing was done.
 */
int ulnet_target_destroy(struct ulnet_target *target);

/**
 * Serve on @p core, from its ulnet_poll(). Start every core that is attached: a request is served
 * on the core that receives it.
 *
 * @retval -EALREADY The core is serving, or has not finished stopping.
 */
int ulnet_target_start(struct ulnet_target *target, struct ulnet_core *core);

/**
 * Stop serving on @p core, before it is detached. Clients send again what it had not yet begun.
 *
 * @retval -EAGAIN Not yet: poll the core and the back ends, then call it again.
 */
int ulnet_target_stop(struct ulnet_target *target, struct ulnet_core *core);

/** What a back end is asked to do. Any may be under way together, on several cores. */
enum ulnet_backend_op {
	ULNET_BACKEND_READ = 1,
	ULNET_BACKEND_WRITE = 2,
	/** Make durable every change that has completed, on any core. */
	ULNET_BACKEND_FLUSH = 3,
	/** A hint. -ENOTSUP counts as success. */
	ULNET_BACKEND_DISCARD = 4,
	/** After -ENOTSUP the target writes zeroes, unless the client asked for a fast zero. */
	ULNET_BACKEND_WRITE_ZEROES = 5,
	/**
	 * Describe the range, or a first part of it, in the struct ulnet_volume_extents at @p buf.
	 * After -ENOTSUP the whole range counts as data.
	 */
	ULNET_BACKEND_EXTENTS = 6,
	/**
	 * Put the storage's present size in @p offset, so that growth is noticed. It comes with an
	 * open, with an I/O past the end, and now and then while clients ask for the size.
	 */
	ULNET_BACKEND_GET_SIZE = 7,
	/** Call ulnet_run_write_record() on a thread that may block. */
	ULNET_BACKEND_RECORD = 8,
};

/** One operation. It belongs to the back end from submit() to ulnet_backend_complete(). */
struct ulnet_backend_io {
	uint32_t op; /**< enum ulnet_backend_op; complete an unknown one with -ENOTSUP */
	/** For a write of zeroes, ULNET_VOLUME_MAY_TRIM and ULNET_VOLUME_FAST_ZERO. */
	uint32_t flags;
	uint64_t offset; /**< in bytes; a multiple of the block size, as is @p length */
	uint32_t length;
	uint32_t reserved;
	void *buf; /**< the data, aligned to 4096 bytes or as get_buffer() gave it */
	/** ULNET_TARGET_MAX_CONTEXT bytes for the back end, aligned as by malloc(). */
	void *context;
};

/**
 * End an operation with 0 or a negative errno. Call it on the thread of the core that submitted it:
 * from submit(), from a callback, or between polls. -ENOMEDIUM says that the storage is gone for
 * good. The target may submit the next operation before this returns, but never from within
 * submit().
 */
void ulnet_backend_complete(struct ulnet_backend_io *io, int status);

/** Only submit() is required. The functions that take a channel run on its core, and must not
 * block. */
struct ulnet_backend {
	uint32_t size;
	uint32_t reserved;
	const char *kind; /**< for listings, such as "file" */
	void (*submit)(void *channel, struct ulnet_backend_io *io);
	/**
	 * Runs on a core before its first operation on the volume. Without it the channel is @p
	 * arg. After a failure that request gets -EIO, and the next one tries again.
	 */
	int (*open_channel)(void *arg, struct ulnet_core *core, void **channel);
	/** Runs once the channel is idle, after the volume's removal or as the core stops. */
	void (*close_channel)(void *channel);
	/**
	 * Supply the memory for @p length bytes of data, up to max_transfer, in place of ulnet's
	 * pools. Data moves straight between it and the net. After NULL the target asks again
	 * later.
	 */
	void *(*get_buffer)(void *channel, uint32_t length);
	void (*put_buffer)(void *channel, void *buf, uint32_t length);
	/**
	 * Make the storage at least *@p size bytes long, or with 0 leave it alone, and set *@p size
	 * to its size. It runs in ulnet_target_grow_volume(), and may block. -ENOTSUP if it cannot
	 * grow.
	 */
	int (*grow)(void *arg, uint64_t *size);
	/**
	 * The volume has been removed and its channels are closed: the target's last use of @p arg
	 * and of the run. It comes on a core or in a managing call, and must neither block nor call
	 * the target.
	 */
	void (*close)(void *arg);
};

/**
 * Who may use a volume: lists of NID ranges such as "192.0.2.[1-9]@tcp", each NULL or ending with
 * NULL. If both are empty, every peer that may connect may write. Otherwise a peer in neither gets
 * -EACCES, and a peer in both may write.
 */
struct ulnet_target_access {
	const char *const *allow;
	const char *const *allow_read_only;
};

enum ulnet_target_volume_flag {
	/* ULNET_VOLUME_READ_ONLY and ULNET_VOLUME_PI, and: */
	/** A change that has completed lasts as long as the storage itself, as in a RAM disk. */
	ULNET_TARGET_NO_CACHE = 0x100,
};

struct ulnet_target_volume_opts {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_volume_flag and enum ulnet_target_volume_flag */
	const char *name;
	/**
	 * The storage's identity, up to ULNET_VOLUME_ID_SIZE bytes. It must change when the data is
	 * lost: clients refuse other storage than they first opened. By default it is random.
	 */
	const char *id;
	const char *source;    /**< optional, for listings: a path or a device's name */
	uint64_t capacity;     /**< in bytes: a multiple of the block size, and not 0 */
	uint32_t block_size;   /**< by default 1, at most 65,536; with pi, raised to 512 */
	uint32_t max_transfer; /**< most bytes of a read or write; by default and at most 1 MiB */
	struct ulnet_target_access access;
	const struct ulnet_backend *backend; /**< copied, as are all the texts */
	void *arg;
	struct ulnet_run *run; /**< optional: what outlasts a restart; see ulnet_run_begin() */
};

/**
 * Serve a volume. After a failure the back end's close() does not run.
 *
 * @retval -EEXIST A volume has that name.
 * @retval -ENOSPC There are ULNET_TARGET_MAX_VOLUMES.
 */
int ulnet_target_add_volume(struct ulnet_target *target,
			    const struct ulnet_target_volume_opts *opts);

/**
 * Stop serving a volume; its name is free at once. Its clients' I/O ends with -ENODEV. The back
 * end's close() runs when its operations have completed, which may be before this returns.
 *
 * @retval -ENOENT No volume has that name; the same for the calls below.
 */
int ulnet_target_remove_volume(struct ulnet_target *target, const char *name);

/**
 * Grow a volume to @p capacity bytes, or with 0 to the size that its storage has now. This waits
 * for the back end's grow(). If there is none, the caller vouches for @p capacity.
 *
 * @retval -EINVAL It would shrink, or is no multiple of the block size.
 */
int ulnet_target_grow_volume(struct ulnet_target *target, const char *name, uint64_t capacity);

/** Replace a volume's access lists. They govern every I/O that begins after this returns. */
int ulnet_target_set_access(struct ulnet_target *target, const char *name,
			    const struct ulnet_target_access *access);

/** Statistics are indexed by enum ulnet_volume_op, from READ to EXTENTS. */
#define ULNET_TARGET_OPS 8U

/** Requests that were answered. A resend counts once, when it is served. */
struct ulnet_target_counts {
	uint64_t ops;   /**< including the errors */
	uint64_t bytes; /**< of those that succeeded */
	uint64_t errors;
};

struct ulnet_target_volume_info {
	uint32_t size;  /**< set by ulnet */
	uint32_t flags; /**< as in struct ulnet_target_volume_opts */
	const char *name, *id, *source, *kind;
	void *arg; /**< the back end's; it may have been closed since */
	uint64_t capacity;
	uint32_t block_size;
	/** 0, -ENOMEDIUM if the storage is gone, or the errno with which a flush has failed. */
	int32_t status;
	struct ulnet_target_access access; /**< neither list is NULL */
	uint32_t clients;                  /**< open handles */
	uint32_t in_flight;
	struct ulnet_target_counts counts[ULNET_TARGET_OPS];
	struct ulnet_latency
		latency[ULNET_TARGET_OPS]; /**< from a request's arrival to its answer */
};

/** One peer's use of one volume. Its counts last until it closes its last handle. */
struct ulnet_target_client_info {
	uint32_t size;  /**< set by ulnet */
	uint32_t flags; /**< ULNET_VOLUME_READ_ONLY if it may not write */
	const char *volume;
	struct ulnet_nid peer;
	uint32_t handles;
	uint32_t reserved;
	uint64_t idle_ns; /**< since its latest request */
	uint32_t in_flight[ULNET_TARGET_OPS];
	uint64_t in_flight_bytes;
	uint64_t oldest_ns; /**< the age of its oldest I/O under way, or 0 */
	struct ulnet_target_counts counts[ULNET_TARGET_OPS];
};

/** The information is valid during the call only. The callback must not manage the target. */
typedef void ulnet_target_volume_fn(const struct ulnet_target_volume_info *info, void *arg);
typedef void ulnet_target_client_fn(const struct ulnet_target_client_info *info, void *arg);

/** Call @p fn for the volume @p name, or with NULL for each, in the order of their names. */
int ulnet_target_list_volumes(struct ulnet_target *target, const char *name,
			      ulnet_target_volume_fn *fn, void *arg);

/** Call @p fn for each client of the volume @p name, or with NULL of each, by volume and NID. */
int ulnet_target_list_clients(struct ulnet_target *target, const char *name,
			      ulnet_target_client_fn *fn, void *arg);

/*
 * What a writable volume leaves for the next target. A run is the time for
 * which one target serves the volume. It leaves a table of the clients' latest changes, so that the
 * next run does not repeat a resent one, and optionally a record of whether acknowledged changes
 * may have been lost. doc/backends.md says what clients get without them.
 *
 * The calls below may block, so make none on a data core.
 */

/**
 * A struct ulnet_run is this many zeroed bytes of the caller's, aligned to 64, most of which are
 * never touched. They hold no pointer. In shared memory, another process can end the run of a
 * target that died.
 */
size_t ulnet_run_size(void);

enum ulnet_run_item {
	ULNET_RUN_RECORD = 0,  /**< under 64 bytes; it must be replaced whole or not at all */
	ULNET_RUN_RESENDS = 1, /**< up to 11 MiB; any first part of it is valid */
};

/** Where a volume's items are kept. Each function returns 0 or a negative errno. */
struct ulnet_run_store {
	uint32_t size;
	uint32_t reserved;
	/** Read an item into memory from malloc(). -ENOENT if it has never been saved. */
	int (*load)(void *arg, enum ulnet_run_item item, void **data, size_t *length);
	/** Replace an item, durably. */
	int (*save)(void *arg, enum ulnet_run_item item, const void *data, size_t length);
	/**
	 * Make the volume's completed changes durable; -ENOMEDIUM if the storage is gone. If it is
	 * NULL, the caller does that before ulnet_run_end(), and omits that call after a failure.
	 */
	int (*sync)(void *arg);
	void *arg;
};

enum ulnet_run_flag {
	/** Keep a record. The back end must then carry out ULNET_BACKEND_RECORD. */
	ULNET_RUN_KEEP_RECORD = 1,
	/**
	 * Instead, save the record only as the run begins and ends. It vouches for a run that ended
	 * in order. After any other, clients fare as without a record.
	 */
	ULNET_RUN_RECORD_END = 2,
};

/**
 * Take over from the previous run, before the volume is added. @p storage is a fingerprint of the
 * storage: items that were saved for another one do not vouch for this. On failure
 * ulnet_last_error() has the cause.
 *
 * @retval 1 Begun, but the previous run may have lost acknowledged changes.
 * @retval -EPROTONOSUPPORT An item has a format that this release does not know.
 */
int ulnet_run_begin(struct ulnet_run *run, const struct ulnet_run_store *store, uint64_t storage,
		    uint32_t flags);

/** Carry out a ULNET_BACKEND_RECORD, and return the status with which to complete it. */
int ulnet_run_write_record(struct ulnet_run *run, const struct ulnet_run_store *store);

/**
 * Sync the storage and save the items, after the back end's close() or the target's death. It may
 * be repeated.
 *
 * @return 0, or the errno of a failed sync or save of the record, now or during the run.
 */
int ulnet_run_end(struct ulnet_run *run, const struct ulnet_run_store *store);

/**
 * Put the name of the state directory in @p path, as snprintf() would, and return @p path. If @p
 * dir is NULL that is $STATE_DIRECTORY, or /var/lib/ulnet for root and ~/.local/state/ulnet for
 * others.
 */
const char *ulnet_state_dir(const char *dir, char *path, size_t size);

/**
 * A load() and a save() for struct ulnet_run_store. The items of the volume @p id are files in the
 * state directory, which is created if need be. Tables of resends are deleted after a week.
 */
int ulnet_state_load(const char *dir, const char *id, enum ulnet_run_item item, void **data,
		     size_t *length);
int ulnet_state_save(const char *dir, const char *id, enum ulnet_run_item item, const void *data,
		     size_t length);

#ifdef __cplusplus
}
#endif

#endif
