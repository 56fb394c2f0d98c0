/* SPDX-License-Identifier: BSD-3-Clause */
/* JSON-RPC 2.0 on a stream of bytes. */
#ifndef UL_CONTROL_RPC_H
#define UL_CONTROL_RPC_H

#include "util/base.h"

#define UL_RPC_MAX_REQUEST (4U << 20) /* bytes, of a whole batch too */

struct ul_rpc_stream {
	/* Wait for up to @size bytes. Returns their number, or 0 once the stream has ended. */
	size_t (*read)(struct ul_rpc_stream *stream, void *data, size_t size);
	/* Write all of @data. Returns false once the stream has ended. */
	bool (*write)(struct ul_rpc_stream *stream, const void *data, size_t size);
	/* Called before and after each command. If it returns false before, the stream has ended.
	 */
	bool (*set_busy)(struct ul_rpc_stream *stream, bool busy);
};

/*
 * Answer requests from the table of commands, in order and one line each, until the stream ends or
 * brings something that is not JSON.
 */
void ul_rpc_serve(struct ul_rpc_stream *stream);

/* Write an error that answers no request: the negative errno @error, with the error text. */
void ul_rpc_refuse(struct ul_rpc_stream *stream, int error);

#endif
