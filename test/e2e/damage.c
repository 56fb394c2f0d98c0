/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linked into ulnet-perf, this spoils the client's first data operation as $DAMAGE says: "flip"
 * changes the last byte, "overrun" the byte after the first piece, and "stale" undoes a GET of the
 * last byte. Of requests and I/Os, it changes the last byte of the first that writes or reads.
 */
#include <stdlib.h>
#include <string.h>
#include <ulnet/request.h>
#include <ulnet/volume.h>

#include "perf/protocol.h"

int __real_ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);
int __real_ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);
int __wrap_ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);
int __wrap_ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);
int __real_ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *call,
			    ulnet_handle_t *handle);
int __wrap_ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *call,
			    ulnet_handle_t *handle);
int __real_ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *io,
			       ulnet_handle_t *handle);
int __wrap_ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *io,
			       ulnet_handle_t *handle);

static bool is_client, spoiled;
static struct ulnet_op original;
static struct ulnet_call original_call;
static char old_byte;

static char *
end_of(const struct ulnet_buf *buf, uint32_t piece)
{
	if (buf->iov == NULL)
		return (char *)buf->addr + buf->length;
	return (char *)buf->iov[piece].iov_base + buf->iov[piece].iov_len;
}

static char *
last_byte(const struct ulnet_buf *buf)
{
	return end_of(buf, buf->iov_count - 1) - 1;
}

int
__wrap_ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	is_client |= op->portal == PORTAL_OPEN;
	if (is_client && !spoiled && op->portal == PORTAL_DATA) {
		spoiled = true;
		*last_byte(&op->buf) ^= 0x10;
	}
	return __real_ulnet_put(core, op, handle);
}

static void
on_spoiled_get(const struct ulnet_event *event, void *arg)
{
	const char *damage = getenv("DAMAGE");

	if (damage != NULL && strcmp(damage, "overrun") == 0) {
		*end_of(&original.buf, 0) ^= 1;
		original.fn(event, arg);
		*end_of(&original.buf, 0) ^= 1;
		return;
	}
	if (damage != NULL && strcmp(damage, "stale") == 0)
		*last_byte(&original.buf) = old_byte;
	else
		*last_byte(&original.buf) ^= 0x10;
	original.fn(event, arg);
}

int
__wrap_ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	struct ulnet_op changed = *op;
	int rc;

	if (spoiled || op->portal != PORTAL_DATA)
		return __real_ulnet_get(core, op, handle);
	original = *op;
	old_byte = *last_byte(&op->buf);
	changed.fn = on_spoiled_get;
	rc = __real_ulnet_get(core, &changed, handle);
	spoiled = rc == 0;
	return rc;
}

static void
on_spoiled_reply(const struct ulnet_call_result *result, void *arg)
{
	*last_byte(&original_call.bulk) ^= 0x10;
	original_call.fn(result, arg);
}

int
__wrap_ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *call,
			ulnet_handle_t *handle)
{
	struct ulnet_call changed = *call;

	if (spoiled || call->access == 0)
		return __real_ulnet_call_start(client, call, handle);
	spoiled = true;
	original_call = *call;
	if (call->access == ULNET_BULK_PULL)
		*last_byte(&call->bulk) ^= 0x10;
	else
		changed.fn = on_spoiled_reply;
	return __real_ulnet_call_start(client, &changed, handle);
}

int
__wrap_ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *io,
			   ulnet_handle_t *handle)
{
	if (!spoiled)
		((char *)io->addr)[io->length - 1] ^= 0x10;
	spoiled = true;
	return __real_ulnet_volume_submit(volume, io, handle);
}
