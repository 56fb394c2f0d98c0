/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RPCs: a request, bulk transfers that the server directs, and a reply. A client makes calls; each
 * reaches a service as a request. A client or service belongs to one core, runs from its
 * ulnet_poll(), and after set-up neither allocates nor locks. Thread: the one attached to that
 * core.
 *
 * Detaching or draining the core ends its calls and requests. Its clients and services can then
 * only be destroyed, which must happen before the engine is destroyed.
 */
#ifndef ULNET_REQUEST_H
#define ULNET_REQUEST_H

#include <stdint.h>
#include <ulnet/op.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_MAX_MESSAGE 3952U /**< bytes of a request's or a reply's message */
#define ULNET_MAX_TRANSFERS 16U /**< pulls and pushes of one request at once */
#define ULNET_REPLY_PORTAL 63U  /**< reserved for the replies and bulk data of clients */

struct ulnet_client;
struct ulnet_service;

/** What the server may do with a call's bulk buffer. */
enum ulnet_bulk_access {
	ULNET_BULK_PULL = 1,
	ULNET_BULK_PUSH = 2,
};

typedef void ulnet_client_gone_fn(int status, void *arg);

struct ulnet_client_opts {
	uint32_t size;
	uint32_t portal; /**< the service's: 1 to 62 */
	struct ulnet_nid server;
	uint32_t calls;      /**< most calls at once: by default 128, at most 65,536 */
	uint32_t timeout_ms; /**< for calls that set no timeout; by default 30,000 */
	/**
	 * Optional. Runs once, when the client stops taking calls: when it is destroyed, or its
	 * core is drained or detached. Use it to fail work that the application has queued for it.
	 */
	ulnet_client_gone_fn *gone_fn;
	void *gone_arg;
};

/**
 * Prepare to call one service. Nothing is sent yet. On failure ulnet_last_error() has the cause.
 *
 * @retval -EHOSTUNREACH No net of the engine reaches the server.
 */
int ulnet_client_create(struct ulnet_core *core, const struct ulnet_client_opts *opts,
			struct ulnet_client **created);

/**
 * Cancel the client's calls, and free it once their callbacks have run.
 *
 * @retval -EAGAIN Not yet: poll, then call it again.
 */
int ulnet_client_destroy(struct ulnet_client *client);

/** Valid during the callback only. */
struct ulnet_call_result {
	uint32_t size;  /**< set by ulnet */
	int32_t status; /**< 0 or a negative errno */
	/**
	 * 1 if @p status came from the server. If 0, @p status is a transport error
	 * (doc/faults.md), and the server may have executed the request, or may yet do so.
	 */
	uint32_t replied;
	uint32_t length;
	const void *message; /**< of the reply, aligned to 8 bytes */
	uint64_t pushed;     /**< bytes of data that the server put into the bulk buffer */
	uint32_t pi_field;   /**< as in struct ulnet_event */
	uint32_t pi_block;
};

typedef void ulnet_call_fn(const struct ulnet_call_result *result, void *arg);

struct ulnet_call {
	uint32_t size;
	uint32_t access;     /**< enum ulnet_bulk_access, or 0 without a bulk buffer */
	const void *message; /**< copied */
	uint32_t length;
	uint32_t timeout_ms;   /**< for the whole call, including any wait for the window */
	struct ulnet_buf bulk; /**< up to 4 GiB less one byte; ulnet's until the callback */
	ulnet_call_fn *fn;
	void *arg;
};

/**
 * Start a call. Never blocks and never runs a callback. Calls queue in the client, in order, while
 * the window (the number of calls that the server allows at once) is full. An accepted call gets
 * exactly one callback, within a second of its deadline or of the loss of the server, and its bulk
 * buffer is not touched after that. A call is sent again only if the service has deferred it, so
 * it is never served twice. The data for a pull may leave with the request, so the bulk buffer must
 * be filled first. @p handle may be NULL.
 *
 * @retval -EAGAIN    The client has all its calls under way: poll, then try again.
 * @retval -EMSGSIZE  The message is longer than ULNET_MAX_MESSAGE.
 * @retval -ESHUTDOWN The client or its core is stopping.
 */
int ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *args,
		     ulnet_handle_t *handle);

/**
 * End a call early. Its callback runs from a later poll, within a second, with -ECANCELED unless it
 * had finished. The server is not told.
 *
 * @retval -ENOENT Its callback has run.
 */
int ulnet_call_cancel(struct ulnet_client *client, ulnet_handle_t handle);

/** A received request. It is read-only, and valid until ulnet_request_reply(). */
struct ulnet_request {
	uint32_t size; /**< set by ulnet */
	uint32_t length;
	const void *message;  /**< aligned to 8 bytes */
	uint32_t access;      /**< enum ulnet_bulk_access */
	uint32_t bulk_length; /**< of the client's buffer, without tuples */
	uint64_t deadline_ns; /**< by ulnet_time_ns() */
	struct ulnet_nid peer;
	/**
	 * context_size bytes for the application, aligned as by malloc(). They are zero at first,
	 * stay as the previous request left them, and last until the reply's callback has returned.
	 */
	void *context;
	uint64_t client; /**< a random number that names the caller's struct ulnet_client */
};

/** Handles a request. Each needs exactly one ulnet_request_reply(), now or later. */
typedef void ulnet_request_fn(struct ulnet_request *request, void *arg);

/** A transfer or a reply has ended, with 0 or a status of doc/faults.md. */
typedef void ulnet_request_done_fn(struct ulnet_request *request, int status, void *arg);

struct ulnet_service_opts {
	uint32_t size;
	uint32_t portal;   /**< 1 to 62; it is lazy while it has a service */
	uint32_t requests; /**< most requests held at once: by default 4,096, at most 65,536 */
	/** Most requests of one client at once, by default 128; fewer if many share the service. */
	uint32_t window;
	uint32_t context_size;   /**< at most 65,536 */
	uint32_t max_timeout_ms; /**< limit on handling one request; by default 120,000 */
	ulnet_request_fn *fn;
	void *arg;
};

/**
 * Serve a portal on this core. If every core has a service, each request is served on the core that
 * received it. On failure ulnet_last_error() has the cause.
 */
int ulnet_service_create(struct ulnet_core *core, const struct ulnet_service_opts *opts,
			 struct ulnet_service **created);

/**
 * Take no more requests, cancel transfers, give replies 0.1 s to leave, and free the service once
 * every request has been answered. The last service of a portal answers the requests that still
 * wait there with -ESHUTDOWN.
 *
 * @retval -EAGAIN Not yet: poll, then call it again.
 */
int ulnet_service_destroy(struct ulnet_service *service);

/**
 * Fill @p buf, of any length, from the client's bulk buffer at @p offset. Offsets leave tuples out,
 * and both ends must agree on protection information. Never blocks and never runs a callback. If it
 * is accepted, @p fn runs once, within a second of the request's deadline; until then the buffer is
 * ulnet's. A request's transfers may end in any order.
 *
 * A bulk buffer of up to 8 KiB has come with the request, so its pull costs no round trip. On tcp
 * the same holds up to 1 MiB, if the service's callback pulls all of it at once.
 *
 * @retval -EBUSY     The request has ULNET_MAX_TRANSFERS under way.
 * @retval -EACCES    The client does not allow this direction.
 * @retval -ERANGE    It would pass the end of the client's buffer.
 * @retval -ETIMEDOUT The deadline has passed.
 * @retval -ESHUTDOWN The service or its core is stopping.
 */
int ulnet_request_pull(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		       ulnet_request_done_fn *fn, void *arg);

/** Send @p buf to the client's bulk buffer and wait for its ACK. Else as ulnet_request_pull(). */
int ulnet_request_push(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		       ulnet_request_done_fn *fn, void *arg);

struct ulnet_reply {
	uint32_t size;
	int32_t status;      /**< 0, or a negative errno down to -4095 */
	const void *message; /**< copied; it may be the request's own */
	uint32_t length;
	uint32_t reserved;
	/**
	 * Data of any length for the start of the client's bulk buffer. It needs no ACK, which
	 * saves the round trip of a push. Up to 1 MiB without a message, the data is itself the
	 * reply.
	 */
	struct ulnet_buf data;
	/** Runs when @p data is free again, if given. Status 0 does not prove delivery. */
	ulnet_request_done_fn *fn;
	void *arg;
};

/**
 * Answer and release the request; a NULL @p reply is an empty success. Never blocks. A reply is
 * accepted even after the deadline or during a stop. Only on a core that has been detached or
 * drained does @p reply->fn run before this returns.
 *
 * @retval -EBUSY    A transfer is under way; like every refusal, it leaves the request unanswered.
 * @retval -EMSGSIZE The message is too long.
 * @retval -EACCES   There is data, and the client allows no push.
 * @retval -ERANGE   There is more data than the client has room for.
 */
int ulnet_request_reply(struct ulnet_request *request, const struct ulnet_reply *reply);

/**
 * Release a request without serving it. Its client sends it again later, until the call's deadline,
 * and meanwhile its other calls go ahead. Use this when what the request needs is stuck or has had
 * its share of the service, so that it does not hold a slot which other requests could use. The
 * retries are 1 to 256 ms apart for each client. Never blocks and never runs a callback.
 *
 * @retval -EBUSY A transfer is under way.
 */
int ulnet_request_defer(struct ulnet_request *request);

/**
 * End the request's transfers early, or its reply's data until the reply's callback has run: to get
 * buffers back from a client that has stopped. Their callbacks run from a later poll, within a
 * second, with -ECANCELED unless they had finished. If a reply's data is ended, the client gets the
 * reply -ECANCELED. As with ulnet_cancel(), the connection may have to be closed.
 */
int ulnet_request_abort(struct ulnet_request *request);

#ifdef __cplusplus
}
#endif

#endif
