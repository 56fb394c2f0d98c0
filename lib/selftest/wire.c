/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and writing selftest's messages, and its data pattern. */
#include "wire.h"

#include <endian.h>
#include <string.h>
#include <ulnet/buf.h>

#define MAGIC 0xeeb0f00dU
#define PING_MAGIC 0xbabefaceU
#define PATTERN UINT64_C(0xeeb0eeb1eeb2eeb3)
#define WORD 8U
#define PAGE 4096U
#define TARGETS_PER_PAGE (PAGE / UL_ST_TARGET_SIZE)
#define SECOND_NS 1000000000U

/* The type of a reply is one more than its request's. */
static const struct {
	uint32_t portal, type;
} services[] = {
	[UL_ST_DEBUG] = {UL_ST_CONSOLE_PORTAL, 10}, [UL_ST_MAKE] = {UL_ST_CONSOLE_PORTAL, 0},
	[UL_ST_REMOVE] = {UL_ST_CONSOLE_PORTAL, 2}, [UL_ST_BATCH] = {UL_ST_CONSOLE_PORTAL, 4},
	[UL_ST_TEST] = {UL_ST_CONSOLE_PORTAL, 8},   [UL_ST_STAT] = {UL_ST_CONSOLE_PORTAL, 6},
	[UL_ST_BRW] = {UL_ST_TEST_PORTAL, 12},      [UL_ST_PING] = {UL_ST_TEST_PORTAL, 14},
};

struct source {
	const uint8_t *bytes;
	bool big_endian;
};

static uint64_t
get(const struct source *from, size_t offset, size_t size)
{
	uint64_t value = 0;

	if (from->big_endian) {
		memcpy((char *)&value + sizeof(value) - size, from->bytes + offset, size);
		return be64toh(value);
	}
	memcpy(&value, from->bytes + offset, size);
	return le64toh(value);
}

static uint32_t
get32(const struct source *from, size_t offset)
{
	return (uint32_t)get(from, offset, 4);
}

/* A value too large for the field wraps, as the kernel's counters do. */
static void
put(uint8_t *msg, size_t offset, size_t size, uint64_t value)
{
	value = htole64(value);
	memcpy(msg + offset, &value, size);
}

static struct ul_st_sid
get_sid(const struct source *from, size_t offset)
{
	return (struct ul_st_sid){get(from, offset, 8), get(from, offset + 8, 8)};
}

static bool
open_message(struct source *from, const uint8_t *msg, size_t length, uint32_t type)
{
	*from = (struct source){.bytes = msg};
	if (length != UL_ST_MSG_SIZE)
		return false;
	from->big_endian = get32(from, 0) != MAGIC;
	return get32(from, 0) == MAGIC && get32(from, 8) == type;
}

static void
begin_message(uint8_t *msg, uint32_t type, uint32_t features)
{
	memset(msg, 0, UL_ST_MSG_SIZE);
	put(msg, 0, 4, MAGIC);
	put(msg, 4, 4, UL_ST_VERSION);
	put(msg, 8, 4, type);
	put(msg, 20, 4, features);
}

/* Skips the test's offset into the first page, which does not affect what goes on the wire. */
static struct ul_st_brw
get_brw_parameters(const struct source *from, uint32_t features)
{
	uint32_t length = get32(from, 86);

	if (features & UL_ST_SIZES_IN_BYTES)
		return (struct ul_st_brw){
			.direction = (uint32_t)get(from, 82, 2),
			.check = (uint32_t)get(from, 84, 2),
			.length = length,
		};
	return (struct ul_st_brw){
		.direction = get32(from, 82),
		.check = get32(from, 90),
		.length = length <= UINT32_MAX / PAGE ? length * PAGE : UINT32_MAX,
	};
}

static void
get_test(const struct source *from, struct ul_st_request *request)
{
	request->bulk_id = get(from, 32, 8);
	request->sid = get_sid(from, 40);
	request->test = (struct ul_st_test_spec){
		.batch = get(from, 56, 8),
		.service = get32(from, 64),
		.loop = get32(from, 68),
		.concurrency = get32(from, 72),
		.is_client = from->bytes[76] != 0,
		.stop_on_error = from->bytes[77] != 0,
		.target_count = get32(from, 78),
		.brw = get_brw_parameters(from, request->features),
	};
}

static bool
get_body(const struct source *from, struct ul_st_request *request)
{
	switch (request->service) {
	case UL_ST_PING:
		request->ping.sequence = get32(from, 36);
		return get32(from, 32) == PING_MAGIC;
	case UL_ST_BRW:
		request->bulk_id = get(from, 32, 8);
		request->brw.direction = get32(from, 40);
		request->brw.length = get32(from, 44);
		request->brw.check = get32(from, 48);
		return true;
	case UL_ST_TEST:
		get_test(from, request);
		return true;
	case UL_ST_MAKE:
		request->make.force = get32(from, 48) != 0;
		strncpy(request->make.name, (const char *)from->bytes + 52, UL_ST_NAME_SIZE - 1);
		break;
	case UL_ST_BATCH:
		request->batch.id = get(from, 48, 8);
		request->batch.op = get32(from, 56);
		request->batch.index = get32(from, 60);
		request->batch.argument = get32(from, 64);
		break;
	default:
		break;
	}
	request->sid = get_sid(from, 32);
	return true;
}

bool
ul_st_request_read(const uint8_t *msg, size_t length, uint32_t portal, uint64_t match_bits,
		   struct ul_st_request *request)
{
	struct source from;

	if (match_bits >= sizeof(services) / sizeof(services[0]) ||
	    services[match_bits].portal != portal ||
	    !open_message(&from, msg, length, services[match_bits].type))
		return false;
	memset(request, 0, sizeof(*request));
	request->service = (uint32_t)match_bits;
	request->version = get32(&from, 4);
	request->features = get32(&from, 20);
	request->big_endian = from.big_endian;
	request->reply_id = get(&from, 24, 8);
	return request->version != UL_ST_VERSION || get_body(&from, request);
}

/* Messages in use and routed traffic stay zero: ulnet has no such count, and does not route. */
static void
put_stats(uint8_t *msg, const struct ul_st_stats *stats)
{
	put(msg, 44, 4, stats->age_ms);
	put(msg, 48, 4, stats->running_batches);
	put(msg, 52, 4, stats->ending_sessions);
	put(msg, 56, 4, stats->brw_errors);
	put(msg, 60, 4, stats->ping_errors);
	put(msg, 64, 4, stats->own[UL_ST_FAILED]);
	put(msg, 68, 4, stats->own[UL_ST_SENT]);
	put(msg, 72, 4, stats->own[UL_ST_RECEIVED]);
	put(msg, 76, 4, stats->own[UL_ST_DROPPED]);
	put(msg, 80, 4, stats->own[UL_ST_EXPIRED]);
	put(msg, 84, 8, stats->own[UL_ST_BULK_GOT]);
	put(msg, 92, 8, stats->own[UL_ST_BULK_PUT]);
	put(msg, 108, 4, stats->errors);
	put(msg, 112, 4, stats->send_count);
	put(msg, 116, 4, stats->recv_count);
	put(msg, 124, 4, stats->drop_count);
	put(msg, 128, 8, stats->send_length);
	put(msg, 136, 8, stats->recv_length);
	put(msg, 152, 8, stats->drop_length);
}

void
ul_st_reply_write(uint8_t *msg, uint32_t service, const struct ul_st_reply *reply)
{
	begin_message(msg, services[service].type + 1, reply->features);
	put(msg, 24, 4, reply->status);
	if (services[service].portal == UL_ST_CONSOLE_PORTAL) {
		put(msg, 28, 8, reply->sid.nid);
		put(msg, 36, 8, reply->sid.stamp);
	}
	switch (service) {
	case UL_ST_MAKE:
	case UL_ST_DEBUG:
		put(msg, 44, 4, reply->timeout_s);
		memcpy(msg + (service == UL_ST_MAKE ? 48 : 52), reply->name, UL_ST_NAME_SIZE);
		break;
	case UL_ST_BATCH:
		put(msg, 44, 4, reply->active);
		break;
	case UL_ST_STAT:
		put_stats(msg, &reply->stats);
		break;
	case UL_ST_PING:
		put(msg, 28, 4, PING_MAGIC);
		put(msg, 32, 4, reply->sequence);
		break;
	default:
		break;
	}
}

void
ul_st_request_write(uint8_t *msg, const struct ul_st_request *request)
{
	begin_message(msg, services[request->service].type, request->features);
	put(msg, 24, 8, request->reply_id);
	if (request->service == UL_ST_PING) {
		put(msg, 32, 4, PING_MAGIC);
		put(msg, 36, 4, request->ping.sequence);
		put(msg, 40, 8, request->ping.sent_ns / SECOND_NS);
		put(msg, 48, 8, request->ping.sent_ns % SECOND_NS);
	} else {
		put(msg, 32, 8, request->bulk_id);
		put(msg, 40, 4, request->brw.direction);
		put(msg, 44, 4, request->brw.length);
		put(msg, 48, 4, request->brw.check);
	}
}

bool
ul_st_reply_read(const uint8_t *msg, size_t length, uint32_t service, struct ul_st_reply *reply)
{
	struct source from;

	if (!open_message(&from, msg, length, services[service].type + 1) ||
	    get32(&from, 4) != UL_ST_VERSION)
		return false;
	reply->big_endian = from.big_endian;
	reply->features = get32(&from, 20);
	reply->status = get32(&from, 24);
	reply->sequence = get32(&from, 32);
	return service != UL_ST_PING || reply->status != 0 || get32(&from, 28) == PING_MAGIC;
}

/* No entry crosses a page: those of the second start 4 bytes late, and the last PID is cut off. */
bool
ul_st_target_read(const uint8_t *list, uint32_t index, bool big_endian, struct ulnet_nid *nid)
{
	size_t at = index / TARGETS_PER_PAGE * PAGE + index % TARGETS_PER_PAGE * UL_ST_TARGET_SIZE;
	uint64_t value = get(&(struct source){list, big_endian}, at, 8);

	*nid = (struct ulnet_nid){
		.type = (uint16_t)(value >> 48),
		.number = (uint16_t)(value >> 32),
		.addr = {(uint32_t)value},
	};
	return nid->type != ULNET_NET_ANY && nid->type != UINT16_MAX;
}

bool
ul_st_brw_is_valid(const struct ul_st_brw *brw, uint32_t features)
{
	uint32_t unit = features & UL_ST_SIZES_IN_BYTES ? WORD : PAGE;

	return (brw->direction == UL_ST_READ || brw->direction == UL_ST_WRITE) &&
	       brw->check >= UL_ST_CHECK_NONE && brw->check <= UL_ST_CHECK_DISCARD &&
	       brw->length != 0 && brw->length <= ULNET_MAX_PAYLOAD && brw->length % unit == 0;
}

void
ul_st_pattern_fill(void *data, size_t length)
{
	put(data, 0, WORD, PATTERN);
	for (size_t at = WORD; at < length; at *= 2)
		memcpy((char *)data + at, data, at < length - at ? at : length - at);
}

/* The offset of the last word in the page that starts at @at; the last page may be short. */
static size_t
last_word(const struct ul_st_brw *brw, size_t at)
{
	return (at + PAGE < brw->length ? at + PAGE : brw->length) - WORD;
}

void
ul_st_pattern_erase(void *data, const struct ul_st_brw *brw)
{
	if (brw->check == UL_ST_CHECK_FULL)
		memset(data, 0, brw->length);
	for (size_t at = 0; brw->check == UL_ST_CHECK_SIMPLE && at < brw->length; at += PAGE) {
		put(data, at, WORD, 0);
		put(data, last_word(brw, at), WORD, 0);
	}
}

bool
ul_st_pattern_holds(const void *data, const struct ul_st_brw *brw, bool big_endian)
{
	struct source from = {data, big_endian};

	if (brw->check == UL_ST_CHECK_FULL)
		return get(&from, 0, WORD) == PATTERN &&
		       memcmp(from.bytes, from.bytes + WORD, brw->length - WORD) == 0;
	for (size_t at = 0; brw->check == UL_ST_CHECK_SIMPLE && at < brw->length; at += PAGE)
		if (get(&from, at, WORD) != PATTERN ||
		    get(&from, last_word(brw, at), WORD) != PATTERN)
			return false;
	return true;
}
