/* SPDX-License-Identifier: BSD-3-Clause */
/* Exposing a buffer. */
#include "lnet/match.h"
#include "lnet/parked.h"
#include "util/sized.h"

#define KNOWN_FLAGS (2U * ULNET_EXPOSE_LEND - 1)

static int
check(const struct ulnet_exposure *args)
{
	uint32_t flags = args->flags;

	if ((flags & ~KNOWN_FLAGS) != 0 || !(flags & (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET)) ||
	    args->reserved != 0 || args->fn == NULL || args->portal == 0 ||
	    args->portal >= ULNET_PORTALS ||
	    !(ul_nid_is_any(&args->peer) || ul_nid_is_single(&args->peer)))
		return -EINVAL;
	if (flags & ULNET_EXPOSE_LEND) {
		if ((flags & ULNET_EXPOSE_GET) || args->buf.length != 0 ||
		    !ul_buf_is_plain(&args->buf))
			return -EINVAL;
		return args->max_size <= ULNET_MAX_EAGER ? 0 : -EMSGSIZE;
	}
	int rc = ul_buf_check(&args->buf);

	return rc == 0 && args->max_size > ul_buf_length(&args->buf) ? -EINVAL : rc;
}

static void
describe(struct ul_entry *entry, const struct ulnet_exposure *args)
{
	entry->bits = args->match_bits & ~args->ignore_bits;
	entry->ignore = args->ignore_bits;
	entry->nid = ul_nid_pack(&args->peer);
	entry->portal = args->portal;
	entry->pid = args->peer_pid;
	entry->flags = args->flags;
	entry->threshold = args->threshold;
	entry->max_size = args->max_size;
	entry->length = args->flags & ULNET_EXPOSE_LEND ? UL_MAX(args->max_size, ULNET_MAX_LENT)
							: ul_buf_length(&args->buf);
	entry->next_offset = 0;
}

int
ulnet_expose(struct ulnet_core *core, const struct ulnet_exposure *exposure, ulnet_handle_t *handle)
{
	struct ulnet_exposure copy;
	struct ul_lnet_core *lnet;
	struct ul_entry *entry;
	int rc = 0;

	if (core == NULL || exposure == NULL)
		return -EINVAL;
	if (UL_UNLIKELY(exposure->size != sizeof(*exposure))) {
		rc = ul_sized_read(&copy, sizeof(copy), exposure,
				   UL_SIZE_THROUGH(struct ulnet_exposure, reserved));
		exposure = &copy;
	}
	if (rc == 0)
		rc = check(exposure);
	if (rc != 0)
		return rc;
	if (core->refusing)
		return -ESHUTDOWN;
	lnet = ul_lnet_core_of(core);
	entry = lnet->exposed < ul_lnet_of(core->runtime)->max_exposed
			? ul_pool_get(lnet->pools[UL_ENTRY_POOL])
			: NULL;
	if (entry == NULL)
		return -EAGAIN;
	describe(entry, exposure);
	if (ul_lnet_has_peers(lnet) && entry->nid != 0)
		entry->nid = ul_path_name(core, entry->nid);
	rc = ul_match_insert(lnet, entry);
	if (rc != 0) {
		ul_pool_put(lnet->pools[UL_ENTRY_POOL], entry);
		return rc;
	}
	lnet->exposed++;
	ul_md_open(&entry->md, core, UL_ENTRY_POOL, &exposure->buf, exposure->fn, exposure->arg);
	entry->md.event = ULNET_EVENT_UNLINK;
	entry->md.expecting = true;
	if (exposure->timeout_ms != 0)
		ul_timer_start(&core->exec.timers, &entry->md.deadline, exposure->timeout_ms);
	if (handle != NULL)
		*handle = entry->md.handle;
	ul_parked_offer(entry);
	return 0;
}
