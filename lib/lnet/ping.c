/* SPDX-License-Identifier: BSD-3-Clause */
/* The ping buffer: what a node says about itself. */
#include "lnet/ping.h"

#include "lnet/md.h"
#include "util/bytes.h"

#define MAGIC 0x70696e67U
#define HEAD_SIZE 16U
#define ENTRY_SIZE 16U
#define STATUS_UP 0x15aac0deU
#define STATUS_DOWN 0xdeadfaceU

#define FEATURE_STATUS 0x02U
/* Multi-Rail and discovery. Kernels differ on what the first means alone, so they go together. */
#define FEATURES_MULTI_RAIL 0x18U
/* Large NIDs follow the small ones, which alone are counted; and the first is the primary NID. */
#define FEATURE_LARGE 0x20U
#define FEATURE_PRIMARY_LARGE 0x40U
#define SIZE_AT 28 /* of the whole buffer, with FEATURE_LARGE */
#define LARGE_ENTRY_SIZE (4 + UL_NID_WIRE_SIZE)

#define MAX_ENTRIES (UL_PING_SINK / ENTRY_SIZE)

static_assert(HEAD_SIZE + UL_MAX_NIS * LARGE_ENTRY_SIZE <= UL_GET_ROOM,
	      "the reply is built in place");

/* The interfaces that a buffer lists, the primary first. */
struct ni_list {
	const struct ulnet_net *nis[UL_MAX_NIS];
	unsigned count;
};

/* Add @ni to @list, which from its entry @first on is in order of age. */
static void
insert_by_age(struct ni_list *list, unsigned first, const struct ulnet_net *ni)
{
	unsigned place = list->count++;

	for (; place > first && list->nis[place - 1]->serial > ni->serial; place--)
		list->nis[place] = list->nis[place - 1];
	list->nis[place] = ni;
}

/*
 * Without Multi-Rail each interface poses as a node, so the NID that was asked comes first. Other
 * interfaces that only dial are left out, since their hosts' NIDs may be another process's.
 */
static void
list_single_rail(struct ni_list *list, const struct ulnet_net *asked)
{
	bool local = !ul_net_type_is_ip(ul_nid_type(asked->nid));

	if (asked->index != 0)
		list->nis[list->count++] = asked;
	UL_NI_FOREACH(ni, ul_links_of(asked->runtime))
		if (ni->index != 0 && ni != asked && !ni->dial_only &&
		    (local || ul_nid_type(ni->nid) != ULNET_NET_SHM))
			insert_by_age(list, asked->index != 0, ni);
}

/* The oldest interface is the primary. The others follow net by net, and by age. */
static void
list_rails(struct ni_list *list, const struct ul_links *links, bool processes)
{
	struct ni_list by_age = {0};
	const struct ulnet_net **rails = by_age.nis;

	UL_NI_FOREACH(ni, links)
		if (ul_net_type_is_ip(ul_nid_type(ni->nid)) && (!ni->dial_only || processes))
			insert_by_age(&by_age, 0, ni);
	for (unsigned i = 0; i < by_age.count; i++) {
		uint32_t net = rails[i] != NULL ? ul_nid_net(rails[i]->nid) : 0;

		for (unsigned j = i; j < by_age.count && net != 0; j++) {
			if (rails[j] != NULL && ul_nid_net(rails[j]->nid) == net) {
				list->nis[list->count++] = rails[j];
				rails[j] = NULL;
			}
		}
	}
}

static uint8_t *
put_entry(uint8_t *at, uint64_t nid, uint32_t status)
{
	if (ul_nid_is_large(nid)) {
		ul_put32(at, status);
		ul_nid_encode(at + 4, nid);
		return at + LARGE_ENTRY_SIZE;
	}
	ul_put64(at, nid);
	ul_put64(at + 8, status);
	return at + ENTRY_SIZE;
}

/* Append the entries of the large NIDs, or of the small ones. */
static uint8_t *
put_entries(uint8_t *at, const struct ni_list *list, bool large, bool processes)
{
	for (unsigned i = 0; i < list->count; i++) {
		const struct ulnet_net *ni = list->nis[i];

		if (ul_nid_is_large(ni->nid) == large)
			at = put_entry(at, processes ? ni->nid : ul_nid_host(ni->nid),
				       ul_router_reports_up(ni) ? STATUS_UP : STATUS_DOWN);
	}
	return at;
}

uint32_t
ul_ping_write(const struct ulnet_net *asked, bool processes, uint8_t *buffer)
{
	const struct ul_links *links = ul_links_of(asked->runtime);
	bool multi_rail = ul_lnet_of(asked->runtime)->settings.discovery &&
			  ul_net_type_is_ip(ul_nid_type(asked->nid)) &&
			  (processes || !asked->dial_only);
	uint32_t features = FEATURE_STATUS | (multi_rail ? FEATURES_MULTI_RAIL : 0) |
			    (ul_router_is_on(asked->runtime) ? 0 : UL_FEATURE_ROUTING_OFF);
	uint8_t *small_end = put_entry(buffer + HEAD_SIZE, UL_NID_LO, links->ni_changes), *end;
	struct ni_list list = {0};

	if (multi_rail)
		list_rails(&list, links, processes);
	else
		list_single_rail(&list, asked);
	small_end = put_entries(small_end, &list, false, multi_rail && processes);
	end = put_entries(small_end, &list, true, multi_rail && processes);
	if (end != small_end) {
		features |= FEATURE_LARGE |
			    (ul_nid_is_large(list.nis[0]->nid) ? FEATURE_PRIMARY_LARGE : 0);
		ul_put32(buffer + SIZE_AT, (uint32_t)(end - buffer));
	}
	ul_put32(buffer, MAGIC);
	ul_put32(buffer + 4, features);
	ul_put32(buffer + 8, ULNET_PID);
	ul_put32(buffer + 12, ((uint32_t)(small_end - buffer) - HEAD_SIZE) / ENTRY_SIZE);
	return (uint32_t)(end - buffer);
}

/* The NID's first byte gives the address's length less 4. A process NID has no such byte. */
static uint32_t
large_entry_size(const uint8_t *entry)
{
	return entry[4] >= UL_NID_PROCESS_FLAG >> 8 ? LARGE_ENTRY_SIZE
						    : UL_ROUND_UP(12U + entry[4], 4U);
}

/* Add the IPv6 NIDs between @at and @end to @entries. Any other entry is left out. */
static void
parse_large(const uint8_t *wire, uint32_t at, uint32_t end, uint64_t sender,
	    struct ulnet_ping_reply *reply, struct ulnet_ping_entry *entries)
{
	bool is_primary = reply->features & FEATURE_PRIMARY_LARGE;

	for (; at + LARGE_ENTRY_SIZE <= end;
	     at += large_entry_size(wire + at), is_primary = false) {
		uint64_t nid = ul_nid_decode(wire + at + 4, sender);
		uint32_t place = is_primary ? 0 : reply->count;

		if (!ul_nid_is_large(nid))
			continue;
		memmove(entries + place + 1, entries + place,
			(reply->count++ - place) * sizeof(*entries));
		entries[place] = (struct ulnet_ping_entry){
			.nid = ul_nid_unpack(nid),
			.up = ul_get32_as(wire + at, ul_get32(wire) != MAGIC) == STATUS_UP,
		};
	}
}

/*
 * Returns false if the reply is malformed. Entries that did not fit in the sink are left out. The
 * primary NID comes first in @entries, which has room for MAX_ENTRIES.
 */
static bool
parse(const uint8_t *wire, uint32_t length, uint64_t sender, struct ulnet_ping_reply *reply,
      struct ulnet_ping_entry *entries)
{
	bool big = length >= HEAD_SIZE && ul_get32(wire) != MAGIC;
	uint32_t count;

	if (length < HEAD_SIZE + ENTRY_SIZE || ul_get32_as(wire, big) != MAGIC)
		return false;
	length = UL_MIN(length, (uint32_t)UL_PING_SINK);
	count = UL_MIN(ul_get32_as(wire + 12, big), (UL_PING_SINK - HEAD_SIZE) / ENTRY_SIZE);
	if (count == 0 || HEAD_SIZE + count * ENTRY_SIZE > length)
		return false;
	*reply = (struct ulnet_ping_reply){
		.size = sizeof(*reply),
		.features = ul_get32_as(wire + 4, big),
		.pid = ul_get32_as(wire + 8, big),
		.sequence = ul_get32_as(wire + HEAD_SIZE + 8, big),
		.entries = entries,
	};
	for (size_t i = 1; i < count; i++) {
		const uint8_t *at = wire + HEAD_SIZE + i * ENTRY_SIZE;

		if (!ul_nid_key_is_valid(ul_get64_as(at, big)))
			continue;
		entries[reply->count++] = (struct ulnet_ping_entry){
			.nid = ul_nid_unpack(ul_get64_as(at, big)),
			.up = ul_get32_as(at + 8, big) == STATUS_UP,
		};
	}
	if (reply->features & FEATURE_LARGE)
		parse_large(wire, HEAD_SIZE + count * ENTRY_SIZE,
			    UL_MIN(length, ul_get32_as(wire + SIZE_AT, big)), sender, reply,
			    entries);
	return true;
}

void
ul_ping_deliver(struct ulnet_event *event, void *sink, ulnet_event_fn *fn, void *arg)
{
	struct ulnet_ping_entry entries[MAX_ENTRIES];
	struct ulnet_ping_reply reply;

	if (event->status == 0 &&
	    parse(sink, event->length, ul_nid_pack(&event->peer), &reply, entries))
		event->ping = &reply;
	else if (event->status == 0)
		event->status = -EPROTO;
	ulnet_buf_put(event->core, sink);
	fn(event, arg);
	event->ping = NULL;
}

static void
fill_listing(const struct ulnet_ping_reply *reply, struct ul_listing *listing)
{
	listing->multi_rail = (reply->features & FEATURES_MULTI_RAIL) == FEATURES_MULTI_RAIL;
	listing->is_router = !(reply->features & UL_FEATURE_ROUTING_OFF);
	listing->sequence = reply->sequence;
	listing->count = 0;
	for (uint32_t i = 0; i < reply->count && listing->count < UL_COUNT(listing->nids); i++) {
		if (!ul_nid_is_single(&reply->entries[i].nid))
			continue;
		listing->nids[listing->count] = ul_nid_pack(&reply->entries[i].nid);
		listing->up[listing->count++] =
			reply->entries[i].up || !(reply->features & FEATURE_STATUS);
	}
}

bool
ul_listing_parse(const uint8_t *buffer, uint32_t length, uint64_t sender,
		 struct ul_listing *listing)
{
	struct ulnet_ping_entry entries[MAX_ENTRIES];
	struct ulnet_ping_reply reply;

	if (!parse(buffer, length, sender, &reply, entries))
		return false;
	fill_listing(&reply, listing);
	return true;
}
