/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client of ulnet-target; doc/volume.md has the guarantees. A volume lives on
 * one core and runs from its ulnet_poll(). To use more cores, open it on each.
 * Thread: the one attached to that core.
 */
#ifndef ULNET_VOLUME_H
#define ULNET_VOLUME_H

#include <stdint.h>
#include <sys/uio.h>
#include <ulnet/op.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_VOLUME_MAX_NAME 255U /**< bytes */
#define ULNET_VOLUME_ID_SIZE 64U
#define ULNET_VOLUME_MAX_EXTENTS 256U /**< in the answer to one ULNET_VOLUME_EXTENTS */

struct ulnet_volume;
struct ulnet_volume_info;
struct ulnet_volume_list;

/** @p status is 0 or a negative errno. The callback may submit I/O, but must not poll. */
typedef void ulnet_volume_fn(int status, void *arg);

struct ulnet_volume_opts {
	uint32_t size;
	uint32_t depth; /**< most I/Os at once: by default 128, at most 32,768 */
	struct ulnet_nid target;
	const char *name;
	/** An I/O fails after this long, however often it was sent; by default 120,000. */
	uint32_t timeout_ms;
	/** An I/O is sent again after this long without an answer; by default 30,000. */
	uint32_t resend_ms;
	/**
	 * Runs once, when the volume is open or cannot be opened: -ENOENT if the target has no such
	 * volume, -EACCES if this host may not use it, or a status of doc/faults.md. Either way,
	 * ulnet_volume_close() must follow.
	 */
	ulnet_volume_fn *fn;
	void *arg;
	/**
	 * Optional; it gets @p arg. Runs with 0 when the volume has grown, has become read-only or
	 * writable, or is back in service: see ulnet_volume_get_info(). Runs with -ENODEV, -EACCES
	 * or -EMEDIUMTYPE when it has been removed, closed to this host or replaced. To notice
	 * these in time, the client asks the target once a second.
	 */
	ulnet_volume_fn *changed_fn;
	/**
	 * Optional, and copied: ulnet_volume_get_info() of another handle to this volume, such as
	 * another core's. The new handle acts as if it had been opened along with that one. It
	 * takes no other storage, its flushes fail after the same losses, and it waits for a target
	 * that is down. It stays usable whatever @p fn reports. If the back end keeps no record
	 * (doc/backends.md), only handles with a sibling notice the loss of each other's writes.
	 */
	const struct ulnet_volume_info *sibling;
};

/**
 * Begin to open a volume. I/O may be submitted at once. On failure ulnet_last_error() has the
 * cause.
 *
 * @retval -EHOSTUNREACH No net of the engine reaches the target.
 * @retval -ENAMETOOLONG The name is longer than ULNET_VOLUME_MAX_NAME.
 */
int ulnet_volume_open(struct ulnet_core *core, const struct ulnet_volume_opts *opts,
		      struct ulnet_volume **opened);

/**
 * End every I/O with -ECANCELED, and free the volume once their callbacks have run. It does not
 * flush. Call it before the engine is destroyed.
 *
 * @retval -EAGAIN Not yet: poll, then call it again.
 */
int ulnet_volume_close(struct ulnet_volume *volume);

enum ulnet_volume_flag {
	ULNET_VOLUME_READ_ONLY = 1,
	/** Every transfer carries T10 protection information, which ulnet adds and checks. */
	ULNET_VOLUME_PI = 2,
};

struct ulnet_volume_info {
	uint32_t size;
	uint32_t flags;        /**< enum ulnet_volume_flag */
	uint64_t capacity;     /**< in bytes */
	uint32_t block_size;   /**< I/O in whole blocks is the fastest; it may be 1 */
	uint32_t max_transfer; /**< limit on the size of all blocks that a read or write touches */
	uint32_t max_range;    /**< most bytes in one discard or write of zeroes */
	uint32_t reserved;
	uint64_t reconnects; /**< times that the volume has been reopened */
	/** The storage's identity, padded with zero bytes. It outlasts restarts of the target. */
	char id[ULNET_VOLUME_ID_SIZE];
	uint64_t history[2]; /**< opaque; for ulnet_volume_opts.sibling */
};

/**
 * Describe the volume. Its capacity and ULNET_VOLUME_READ_ONLY are as of the latest reconnection or
 * ULNET_VOLUME_REFRESH. The capacity never falls, and the limits stay those of the first open.
 *
 * @retval -ENOTCONN It has not been opened yet, or could not be.
 */
int ulnet_volume_get_info(const struct ulnet_volume *volume, struct ulnet_volume_info *info);

enum ulnet_volume_op {
	ULNET_VOLUME_READ = 1,
	ULNET_VOLUME_WRITE = 2,
	/**
	 * Make durable every write, from any client, that had ended when the flush was submitted.
	 * If a write that ended since the volume was opened may have been lost, every flush fails.
	 */
	ULNET_VOLUME_FLUSH = 3,
	/**
	 * A hint. Afterwards each byte of the range is zero or as it was, or on a block device
	 * whatever that device returns for discarded blocks.
	 */
	ULNET_VOLUME_DISCARD = 4,
	ULNET_VOLUME_WRITE_ZEROES = 5,
	/**
	 * Find the holes in a range of any length but 0. The answer goes to the struct
	 * ulnet_volume_extents at @p addr.
	 */
	ULNET_VOLUME_EXTENTS = 6,
	/** Bring ulnet_volume_get_info() up to date. */
	ULNET_VOLUME_REFRESH = 7,
};

enum ulnet_volume_extent_flag {
	ULNET_VOLUME_HOLE = 1, /**< the extent has no space allocated */
	ULNET_VOLUME_ZERO = 2, /**< the extent reads as zero */
};

struct ulnet_volume_extent {
	uint32_t length; /**< never 0 */
	uint32_t flags;  /**< enum ulnet_volume_extent_flag; 0 for data, or if unknown */
};

/** Consecutive extents from the I/O's offset. They may cover less than its length, never more. */
struct ulnet_volume_extents {
	uint32_t count; /**< at least 1 */
	uint32_t reserved;
	struct ulnet_volume_extent extents[ULNET_VOLUME_MAX_EXTENTS];
};

enum ulnet_volume_io_flag {
	ULNET_VOLUME_FUA = 1,      /**< the I/O ends only when its change is durable */
	ULNET_VOLUME_MAY_TRIM = 2, /**< a write of zeroes may give the space back */
	/** A write of zeroes that is no faster than a write fails with -ENOTSUP, changing nothing.
	 */
	ULNET_VOLUME_FAST_ZERO = 4,
};

struct ulnet_volume_io {
	uint32_t size;
	uint32_t op;     /**< enum ulnet_volume_op */
	uint32_t flags;  /**< enum ulnet_volume_io_flag */
	uint32_t length; /**< 0 for a flush or a refresh, as is @p offset */
	uint64_t offset;
	/**
	 * A read's or a write's memory, at @p addr or in a list; ulnet's until the callback. A list
	 * of more than ULNET_MAX_PIECES costs a copy.
	 */
	void *addr;
	const struct iovec *iov;
	uint32_t iov_count;
	uint32_t reserved;
	ulnet_volume_fn *fn;
	void *arg;
};

/**
 * Start an I/O. Never blocks and never runs a callback. An accepted I/O gets exactly one callback,
 * within a second of the volume's timeout, and is sent again until then if the connection or the
 * target is lost. I/Os under way together are not ordered. Once a change (a write, discard or write
 * of zeroes) has ended, even with an error, it cannot overwrite a later change, whether made
 * through this handle or one opened later. A change that is sent again leaves alone what other
 * clients have written since. Any offset and length will do: the target merges parts of blocks. @p
 * handle may be NULL.
 *
 * An I/O that is submitted before the volume has opened waits for that. Its callback then reports
 * a failed open, or -EMSGSIZE. I/O ends with -ENODEV once the volume has been removed from its
 * target, and with -EACCES once this host may no longer use it.
 *
 * @retval -EAGAIN    The volume is at its depth, or part of a block needs a pool buffer and there
 *                    is none: poll, then try again.
 * @retval -EMSGSIZE  Longer than max_transfer or max_range.
 * @retval -ENOTCONN  The volume could not be opened.
 * @retval -ESHUTDOWN It is being closed, or its core has stopped.
 */
int ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *args,
			ulnet_handle_t *handle);

/**
 * End an I/O early. Its callback runs from a later poll, with -ECANCELED unless it had finished.
 * The volume's other I/Os under way may be sent again.
 *
 * @retval -ENOENT Its callback has run.
 */
int ulnet_volume_cancel(struct ulnet_volume *volume, ulnet_handle_t handle);

struct ulnet_volume_entry {
	uint64_t capacity; /**< in bytes */
	uint32_t flags;    /**< enum ulnet_volume_flag, for this host */
	uint32_t reserved;
	char name[ULNET_VOLUME_MAX_NAME + 1];
};

/** @p entries, sorted by name, last until ulnet_volume_list_close(). After a failure none. */
typedef void ulnet_volume_list_fn(int status, const struct ulnet_volume_entry *entries,
				  uint32_t count, void *arg);

struct ulnet_volume_list_opts {
	uint32_t size;
	uint32_t timeout_ms; /**< by default 30,000 */
	struct ulnet_nid target;
	ulnet_volume_list_fn *fn; /**< runs once, with 0 or a status of doc/faults.md */
	void *arg;
};

/**
 * Ask a target which volumes this host may open. ulnet_volume_list_close() must follow. It
 * allocates memory, also as the answer arrives. On failure ulnet_last_error() has the cause.
 *
 * @retval -EHOSTUNREACH No net of the engine reaches the target.
 */
int ulnet_volume_list_open(struct ulnet_core *core, const struct ulnet_volume_list_opts *opts,
			   struct ulnet_volume_list **opened);

/**
 * Free the list. If its callback has not run, it first runs with -ECANCELED.
 *
 * @retval -EAGAIN Not yet: poll, then call it again.
 */
int ulnet_volume_list_close(struct ulnet_volume_list *list);

#ifdef __cplusplus
}
#endif

#endif
