/* SPDX-License-Identifier: BSD-3-Clause */
/* The ping buffer: what a node says about itself. */
#include "lnet/md.h"
#include "util/bytes.h"

#define MAGIC 0x70696e67U
#define HEAD_SIZE 16U
#define ENTRY_SIZE 16U
#define STATUS_UP 0x15aac0deU
#define STATUS_DOWN 0xdeadfaceU

/* Feature bits. The Multi-Rail bit is not set. */
#define FEATURE_STATUS 0x02U

static_assert(HEAD_SIZE + UL_MAX_NIS * ENTRY_SIZE <= UL_GET_ROOM, "the reply is built in place");

static uint8_t *
put_entry(uint8_t *at, uint64_t nid, uint32_t status)
{
	ul_put64(at, nid);
	ul_put64(at + 8, status);
	return at + ENTRY_SIZE;
}

static uint8_t *
put_ni(uint8_t *at, const struct ulnet_net *ni)
{
	return put_entry(at, ul_nid_host(ni->nid),
			 ul_router_reports_up(ni) ? STATUS_UP : STATUS_DOWN);
}

/*
 * The NID that was asked comes first, as the primary NID: each interface poses as a node.
 * Other interfaces that only dial are left out, since their hosts' NIDs may be another process's.
 */
uint32_t
ul_ping_write(const struct ulnet_net *asked, uint8_t *reply)
{
	const struct ul_links *links = ul_links_of(asked->runtime);
	bool local = asked->index == 0 || ul_nid_type(asked->nid) == ULNET_NET_SHM;
	uint8_t *at = put_entry(reply + HEAD_SIZE, UL_NID_LO, links->ni_changes);
	uint32_t length;

	if (asked->index != 0)
		at = put_ni(at, asked);
	UL_NI_FOREACH(ni, links)
		if (ni->index != 0 && ni != asked && !ni->dial_only &&
		    (local || ul_nid_type(ni->nid) != ULNET_NET_SHM))
			at = put_ni(at, ni);
	length = (uint32_t)(at - reply);
	ul_put32(reply, MAGIC);
	ul_put32(reply + 4,
		 FEATURE_STATUS | (ul_router_is_on(asked->runtime) ? 0 : UL_FEATURE_ROUTING_OFF));
	ul_put32(reply + 8, ULNET_PID);
	ul_put32(reply + 12, (length - HEAD_SIZE) / ENTRY_SIZE);
	return length;
}

/* Returns false if the reply is malformed. Entries that did not fit in the sink are left out. */
static bool
parse(const uint8_t *wire, uint32_t length, struct ulnet_ping_reply *reply,
      struct ulnet_ping_entry *entries)
{
	bool big = ul_get32(wire) != MAGIC;
	uint32_t count;

	if (length < HEAD_SIZE + ENTRY_SIZE || ul_get32_as(wire, big) != MAGIC)
		return false;
	count = UL_MIN(ul_get32_as(wire + 12, big), (UL_PING_SINK - HEAD_SIZE) / ENTRY_SIZE);
	if (count == 0 || HEAD_SIZE + count * ENTRY_SIZE > length)
		return false;
	*reply = (struct ulnet_ping_reply){
		.size = sizeof(*reply),
		.features = ul_get32_as(wire + 4, big),
		.pid = ul_get32_as(wire + 8, big),
		.sequence = ul_get32_as(wire + HEAD_SIZE + 8, big),
		.count = count - 1,
		.entries = entries,
	};
	for (size_t i = 1; i < count; i++) {
		const uint8_t *at = wire + HEAD_SIZE + i * ENTRY_SIZE;

		entries[i - 1] = (struct ulnet_ping_entry){
			.nid = ul_nid_unpack(ul_get64_as(at, big)),
			.up = ul_get32_as(at + 8, big) == STATUS_UP,
		};
	}
	return true;
}

void
ul_ping_deliver(struct ulnet_event *event, void *sink, ulnet_event_fn *fn, void *arg)
{
	struct ulnet_ping_entry entries[UL_PING_SINK / ENTRY_SIZE];
	struct ulnet_ping_reply reply;

	if (event->status == 0 && parse(sink, event->length, &reply, entries))
		event->ping = &reply;
	else if (event->status == 0)
		event->status = -EPROTO;
	ulnet_buf_put(event->core, sink);
	fn(event, arg);
	event->ping = NULL;
}
