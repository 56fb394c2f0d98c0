/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations and their events. Thread: the one attached to the core. */
#ifndef ULNET_OP_H
#define ULNET_OP_H

#include <stdint.h>
#include <ulnet/buf.h>
#include <ulnet/engine.h>
#include <ulnet/nid.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Portal 0 is LNet's own. Lustre's services use 1 to 33 and its selftest 50 to 52. */
#define ULNET_PORTALS 64

/** Identifies an operation or exposed buffer. Never 0. Using a stale handle is harmless. */
typedef uint64_t ulnet_handle_t;

enum ulnet_event_type {
	ULNET_EVENT_PUT_DONE = 1,   /**< final event of ulnet_put() */
	ULNET_EVENT_GET_DONE = 2,   /**< final event of ulnet_get() */
	ULNET_EVENT_PING_DONE = 3,  /**< final event of ulnet_ping() */
	ULNET_EVENT_PUT = 4,        /**< a peer's PUT into an exposed buffer ended */
	ULNET_EVENT_GET = 5,        /**< a peer's GET from an exposed buffer ended */
	ULNET_EVENT_UNLINK = 6,     /**< final event of ulnet_expose() */
	ULNET_EVENT_WATCH_DONE = 7, /**< final event of ulnet_watch() */
};

struct ulnet_ping_entry {
	struct ulnet_nid nid;
	uint32_t up;
	uint32_t reserved;
};

/** What a node says about itself. */
struct ulnet_ping_reply {
	uint32_t size; /**< set by ulnet */
	uint32_t features;
	uint32_t pid;
	uint32_t sequence; /**< rises when the list changes */
	uint32_t count;
	uint32_t reserved;
	const struct ulnet_ping_entry *entries; /**< the primary NID first; without 0@lo */
};

/**
 * Valid during the callback only. After a final event ulnet never touches the buffer again, and
 * the handle is stale. doc/faults.md explains each status.
 */
struct ulnet_event {
	uint32_t type;  /**< enum ulnet_event_type */
	int32_t status; /**< 0 or a negative errno */
	struct ulnet_core *core;
	ulnet_handle_t handle;
	/**
	 * Bytes transferred. For a PUT that asked for an ACK, the bytes that the target kept; for a
	 * PUT without an ACK, the bytes that were sent.
	 */
	uint32_t length;
	uint32_t requested; /**< the length the initiator asked for */

	/* The initiator's request. For ULNET_EVENT_UNLINK, zero. */
	uint64_t match_bits;
	uint64_t header_data;
	uint32_t portal;
	/** For PUT and GET events, the offset in the exposed buffer; otherwise in the request. */
	uint32_t offset;
	/** For PUT and GET events, the initiator's primary NID; otherwise as in the operation. */
	struct ulnet_nid peer;
	uint32_t peer_pid;

	/* Set with -EBADMSG if the local buffer's protection check failed; otherwise zero. */
	uint32_t pi_field; /**< enum ulnet_pi_field */
	uint32_t pi_block; /**< counted from the start of the buffer */
	uint32_t size; /**< of the library's structure: a later version may add fields at the end */

	/** With ULNET_EXPOSE_LEND: the PUT's payload, readable until the callback returns. */
	const void *data;
	const struct ulnet_ping_reply *ping; /**< for a successful ping */

	/**
	 * For PUT and GET events: 1 + the index of the initiator's core, or 0 if that is unknown.
	 * Copy it into each operation that answers the request. If the answer must come from a
	 * certain one of several NIDs, it says that too, so do not use it as an index.
	 */
	uint32_t peer_core;
	uint32_t reserved;
};

typedef void ulnet_event_fn(const struct ulnet_event *event, void *arg);

enum ulnet_op_flag {
	/** PUT: finish only when the target has acknowledged the data. */
	ULNET_PUT_ACK = 1,
	/**
	 * GET: the caller knows that the peer will fill the whole buffer. This saves a round trip
	 * with a kernel peer, but if that peer answers with less, the data is lost.
	 */
	ULNET_GET_FILLS = 2,
};

struct ulnet_op {
	uint32_t size;
	uint32_t flags;        /**< enum ulnet_op_flag */
	struct ulnet_nid peer; /**< any NID of the peer */
	/** The local NID to send from, to exactly @p peer. The wildcard lets ulnet pick both. */
	struct ulnet_nid source;
	uint64_t match_bits;
	uint64_t header_data; /**< PUT: handed to the target's callback */
	uint32_t portal;
	uint32_t offset; /**< for ULNET_EXPOSE_REMOTE_OFFSET buffers; must be 0 on portal 0 */
	struct ulnet_buf buf;
	ulnet_event_fn *fn;
	void *arg;
	/** Counted from the next poll. The default is the net's transaction_timeout. */
	uint32_t timeout_ms;
	union {
		/**
		 * An event's peer_core: use a connection to that core of the peer while there can
		 * be one, so that the peer's other threads cannot delay the operation. With 0 any
		 * will do, and the connection of the peer's latest request is preferred.
		 */
		uint32_t peer_core;
		uint32_t reserved; /**< the same field */
	};
};

/**
 * Send the buffer to the peer's matching buffer. Never blocks and never runs a callback. An
 * accepted operation gets exactly one final event, within a second of its deadline; a refused
 * operation gets none. Operations are not ordered: a PUT may overtake an earlier one. Without
 * ULNET_PUT_ACK, success means only that the buffer is free again. @p op is copied, and @p handle
 * may be NULL.
 *
 * @retval -EAGAIN        Too many operations: poll, then try again.
 * @retval -EHOSTUNREACH  No net of this core reaches the peer.
 * @retval -EADDRNOTAVAIL @p source is none of the engine's NIDs on the peer's net.
 * @retval -EMSGSIZE      More than ULNET_MAX_PAYLOAD bytes or ULNET_MAX_PIECES pieces.
 * @retval -ESHUTDOWN     The core is stopping or draining.
 */
int ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

/** Fetch up to the buffer's length from the peer's matching buffer. Otherwise as ulnet_put(). */
int ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

/** Ask a node for its NIDs. It uses peer, source, fn, arg and timeout_ms of @p op. */
int ulnet_ping(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

/**
 * Learn when this core loses a connection to the peer, while waiting for a PUT from that peer. The
 * watch sends nothing, and ends with the reason when a connection that is open now, or opens later,
 * is lost. Meanwhile the peer counts as owing an answer (see peer_timeout), and its connections are
 * not closed as idle. A watch takes a descriptor, and is cancelled like any operation. It uses
 * peer, peer_core, source, fn, arg and timeout_ms of @p op, where 0 means no deadline.
 */
int ulnet_watch(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

enum ulnet_expose_flag {
	ULNET_EXPOSE_PUT = 1,
	ULNET_EXPOSE_GET = 2,
	/** Use the offset in the request. Otherwise each request starts where the last ended. */
	ULNET_EXPOSE_REMOTE_OFFSET = 4,
	ULNET_EXPOSE_TRUNCATE = 8, /**< cut a too long request, instead of dropping it */
	ULNET_EXPOSE_NO_ACK = 16,  /**< ignore requests for an ACK */
	/** Unlink with status 0 once used up. Otherwise the buffer stays until cancelled. */
	ULNET_EXPOSE_AUTO_UNLINK = 32,
	/**
	 * No buffer: the callback reads each PUT in place. It has up to max_size bytes, which is
	 * ULNET_MAX_LENT by default and at most ULNET_MAX_EAGER.
	 */
	ULNET_EXPOSE_LEND = 64,
};

struct ulnet_exposure {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_expose_flag */
	/** The only initiator that matches, or the wildcard. A host's NID includes its processes.
	 */
	struct ulnet_nid peer;
	uint64_t match_bits;
	uint64_t ignore_bits;
	uint32_t portal;    /**< 1 to 63 */
	uint32_t peer_pid;  /**< the only process identifier that matches, or 0 */
	uint32_t threshold; /**< operations until it is used up, or 0 for no limit */
	/** Most bytes for one request. With local offsets, less room means used up. */
	uint32_t max_size;
	struct ulnet_buf buf; /**< up to 4 GiB less one byte */
	ulnet_event_fn *fn;
	void *arg;
	uint32_t timeout_ms; /**< then unlink with -ETIMEDOUT; 0 for never */
	uint32_t reserved;
};

/**
 * Let peers PUT into or GET from a buffer. The buffer gets one event for each matched request,
 * always on this core, and then exactly one ULNET_EVENT_UNLINK.
 *
 * A request tries the buffers of the core it arrived on before those of the others. On a core,
 * buffers with ignore bits come before those without, and within each kind the oldest comes first.
 * A request that matches nothing is dropped unanswered, as in LNet, except that a GET from a ulnet
 * node ends with -ENODATA.
 *
 * @retval -EAGAIN    Out of entries: poll, then try again.
 * @retval -ENOSPC    The portal has max_patterns (ulnet_get_limits()) already. Each distinct value
 *                    of ignore_bits is one pattern for each of: no peer, a host, and a process.
 * @retval -ESHUTDOWN The core is stopping or draining.
 */
int ulnet_expose(struct ulnet_core *core, const struct ulnet_exposure *exposure,
		 ulnet_handle_t *handle);

/**
 * End an operation or an exposed buffer early. Its final event comes from a later poll, within a
 * second, with -ECANCELED unless it had finished. A transfer under way is given a moment to end;
 * if it does not, its connection is closed.
 *
 * @retval -ENOENT Its final event has run, or the handle is not this core's.
 */
int ulnet_cancel(struct ulnet_core *core, ulnet_handle_t handle);

/**
 * On a lazy portal a PUT that matches nothing waits for a buffer, for ever unless the net has a
 * lazy_timeout. While too many PUTs wait, their senders are held back. Turning @p lazy off drops
 * the waiting PUTs, unless a service (request.h) uses the portal. Thread: any.
 */
int ulnet_portal_set_lazy(struct ulnet_engine *engine, uint32_t portal, bool lazy);

#ifdef __cplusplus
}
#endif

#endif
