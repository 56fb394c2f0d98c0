/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and writing selftest's messages, and its data pattern. */
#include "wire.h"

#include <ulnet/buf.h>

#include "util/bytes.h"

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

static struct ul_st_sid
get_sid(const uint8_t *at, bool big)
{
	return (struct ul_st_sid){ul_get64_as(at, big), ul_get64_as(at + 8, big)};
}

/* Whether @msg is a message of @type. Sets *@big to whether its sender is big-endian. */
static bool
open_message(const uint8_t *msg, size_t length, uint32_t type, bool *big)
{
	if (length != UL_ST_MSG_SIZE)
		return false;
	*big = ul_get32(msg) != MAGIC;
	return ul_get32_as(msg, *big) == MAGIC && ul_get32_as(msg + 8, *big) == type;
}

static void
begin_message(uint8_t *msg, uint32_t type, uint32_t features)
{
	memset(msg, 0, UL_ST_MSG_SIZE);
	ul_put32(msg, MAGIC);
	ul_put32(msg + 4, UL_ST_VERSION);
	ul_put32(msg + 8, type);
	ul_put32(msg + 20, features);
}

/* Skips the test's offset into the first page, which does not affect what goes on the wire. */
static struct ul_st_brw
get_brw_parameters(const uint8_t *msg, bool big, uint32_t features)
{
	uint32_t length = ul_get32_as(msg + 86, big);

	if (features & UL_ST_SIZES_IN_BYTES)
		return (struct ul_st_brw){
			.direction = ul_get16_as(msg + 82, big),
			.check = ul_get16_as(msg + 84, big),
			.length = length,
		};
	return (struct ul_st_brw){
		.direction = ul_get32_as(msg + 82, big),
		.check = ul_get32_as(msg + 90, big),
		.length = length <= UINT32_MAX / PAGE ? length * PAGE : UINT32_MAX,
	};
}

static void
get_test(const uint8_t *msg, bool big, struct ul_st_request *request)
{
	request->bulk_id = ul_get64_as(msg + 32, big);
	request->sid = get_sid(msg + 40, big);
	request->test = (struct ul_st_test_spec){
		.batch = ul_get64_as(msg + 56, big),
		.service = ul_get32_as(msg + 64, big),
		.loop = ul_get32_as(msg + 68, big),
		.concurrency = ul_get32_as(msg + 72, big),
		.is_client = msg[76] != 0,
		.stop_on_error = msg[77] != 0,
		.target_count = ul_get32_as(msg + 78, big),
		.brw = get_brw_parameters(msg, big, request->features),
	};
}

static bool
get_body(const uint8_t *msg, bool big, struct ul_st_request *request)
{
	switch (request->service) {
	case UL_ST_PING:
		request->ping.sequence = ul_get32_as(msg + 36, big);
		return ul_get32_as(msg + 32, big) == PING_MAGIC;
	case UL_ST_BRW:
		request->bulk_id = ul_get64_as(msg + 32, big);
		request->brw.direction = ul_get32_as(msg + 40, big);
		request->brw.length = ul_get32_as(msg + 44, big);
		request->brw.check = ul_get32_as(msg + 48, big);
		return true;
	case UL_ST_TEST:
		get_test(msg, big, request);
		return true;
	case UL_ST_MAKE:
		request->make.force = ul_get32_as(msg + 48, big) != 0;
		strncpy(request->make.name, (const char *)msg + 52, UL_ST_NAME_SIZE - 1);
		break;
	case UL_ST_BATCH:
		request->batch.id = ul_get64_as(msg + 48, big);
		request->batch.op = ul_get32_as(msg + 56, big);
		request->batch.index = ul_get32_as(msg + 60, big);
		request->batch.argument = ul_get32_as(msg + 64, big);
		break;
	default:
		break;
	}
	request->sid = get_sid(msg + 32, big);
	return true;
}

bool
ul_st_request_read(const uint8_t *msg, size_t length, uint32_t portal, uint64_t match_bits,
		   struct ul_st_request *request)
{
	bool big;

	if (match_bits >= UL_COUNT(services) || services[match_bits].portal != portal ||
	    !open_message(msg, length, services[match_bits].type, &big))
		return false;
	memset(request, 0, sizeof(*request));
	request->service = (uint32_t)match_bits;
	request->version = ul_get32_as(msg + 4, big);
	request->features = ul_get32_as(msg + 20, big);
	request->big_endian = big;
	request->reply_id = ul_get64_as(msg + 24, big);
	return request->version != UL_ST_VERSION || get_body(msg, big, request);
}

/*
 * The fields for messages in use stay zero, as ulnet does not count those. A count too large for
 * its field wraps, as in the kernel.
 */
static void
put_stats(uint8_t *msg, const struct ul_st_stats *stats)
{
	ul_put32(msg + 44, stats->age_ms);
	ul_put32(msg + 48, stats->running_batches);
	ul_put32(msg + 52, stats->ending_sessions);
	ul_put32(msg + 56, stats->brw_errors);
	ul_put32(msg + 60, stats->ping_errors);
	ul_put32(msg + 64, (uint32_t)stats->own[UL_ST_FAILED]);
	ul_put32(msg + 68, (uint32_t)stats->own[UL_ST_SENT]);
	ul_put32(msg + 72, (uint32_t)stats->own[UL_ST_RECEIVED]);
	ul_put32(msg + 76, (uint32_t)stats->own[UL_ST_DROPPED]);
	ul_put32(msg + 80, (uint32_t)stats->own[UL_ST_EXPIRED]);
	ul_put64(msg + 84, stats->own[UL_ST_BULK_GOT]);
	ul_put64(msg + 92, stats->own[UL_ST_BULK_PUT]);
	ul_put32(msg + 108, (uint32_t)stats->errors);
	ul_put32(msg + 112, (uint32_t)stats->send_count);
	ul_put32(msg + 116, (uint32_t)stats->recv_count);
	ul_put32(msg + 120, (uint32_t)stats->route_count);
	ul_put32(msg + 124, (uint32_t)stats->drop_count);
	ul_put64(msg + 128, stats->send_length);
	ul_put64(msg + 136, stats->recv_length);
	ul_put64(msg + 144, stats->route_length);
	ul_put64(msg + 152, stats->drop_length);
}

void
ul_st_reply_write(uint8_t *msg, uint32_t service, const struct ul_st_reply *reply)
{
	begin_message(msg, services[service].type + 1, reply->features);
	ul_put32(msg + 24, reply->status);
	if (services[service].portal == UL_ST_CONSOLE_PORTAL) {
		ul_put64(msg + 28, reply->sid.nid);
		ul_put64(msg + 36, reply->sid.stamp);
	}
	switch (service) {
	case UL_ST_MAKE:
	case UL_ST_DEBUG:
		ul_put32(msg + 44, reply->timeout_s);
		memcpy(msg + (service == UL_ST_MAKE ? 48 : 52), reply->name, UL_ST_NAME_SIZE);
		break;
	case UL_ST_BATCH:
		ul_put32(msg + 44, reply->active);
		break;
	case UL_ST_STAT:
		put_stats(msg, &reply->stats);
		break;
	case UL_ST_PING:
		ul_put32(msg + 28, PING_MAGIC);
		ul_put32(msg + 32, reply->sequence);
		break;
	default:
		break;
	}
}

void
ul_st_request_write(uint8_t *msg, const struct ul_st_request *request)
{
	begin_message(msg, services[request->service].type, request->features);
	ul_put64(msg + 24, request->reply_id);
	if (request->service == UL_ST_PING) {
		ul_put32(msg + 32, PING_MAGIC);
		ul_put32(msg + 36, request->ping.sequence);
		ul_put64(msg + 40, request->ping.sent_ns / SECOND_NS);
		ul_put64(msg + 48, request->ping.sent_ns % SECOND_NS);
	} else {
		ul_put64(msg + 32, request->bulk_id);
		ul_put32(msg + 40, request->brw.direction);
		ul_put32(msg + 44, request->brw.length);
		ul_put32(msg + 48, request->brw.check);
	}
}

bool
ul_st_reply_read(const uint8_t *msg, size_t length, uint32_t service, struct ul_st_reply *reply)
{
	bool big;

	if (!open_message(msg, length, services[service].type + 1, &big) ||
	    ul_get32_as(msg + 4, big) != UL_ST_VERSION)
		return false;
	reply->big_endian = big;
	reply->features = ul_get32_as(msg + 20, big);
	reply->status = ul_get32_as(msg + 24, big);
	reply->sequence = ul_get32_as(msg + 32, big);
	return service != UL_ST_PING || reply->status != 0 ||
	       ul_get32_as(msg + 28, big) == PING_MAGIC;
}

/*
 * No entry crosses a page: the second page's entries start 4 bytes late, so the list's length cuts
 * off the last entry's PID.
 */
bool
ul_st_target_read(const uint8_t *list, uint32_t index, bool big_endian, struct ulnet_nid *nid)
{
	size_t at = index / TARGETS_PER_PAGE * PAGE + index % TARGETS_PER_PAGE * UL_ST_TARGET_SIZE;
	uint64_t value = ul_get64_as(list + at, big_endian);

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
ul_st_pattern_fill(uint8_t *data, size_t length)
{
	ul_put64(data, PATTERN);
	for (size_t at = WORD; at < length; at *= 2)
		memcpy(data + at, data, UL_MIN(at, length - at));
}

/* The offset of the last word in the page that starts at @at; the last page may be short. */
static size_t
last_word(const struct ul_st_brw *brw, size_t at)
{
	return UL_MIN(at + PAGE, brw->length) - WORD;
}

void
ul_st_pattern_erase(uint8_t *data, const struct ul_st_brw *brw)
{
	if (brw->check == UL_ST_CHECK_FULL)
		memset(data, 0, brw->length);
	for (size_t at = 0; brw->check == UL_ST_CHECK_SIMPLE && at < brw->length; at += PAGE) {
		ul_put64(data + at, 0);
		ul_put64(data + last_word(brw, at), 0);
	}
}

bool
ul_st_pattern_holds(const uint8_t *data, const struct ul_st_brw *brw, bool big_endian)
{
	if (brw->check == UL_ST_CHECK_FULL)
		return ul_get64_as(data, big_endian) == PATTERN &&
		       memcmp(data, data + WORD, brw->length - WORD) == 0;
	for (size_t at = 0; brw->check == UL_ST_CHECK_SIMPLE && at < brw->length; at += PAGE)
		if (ul_get64_as(data + at, big_endian) != PATTERN ||
		    ul_get64_as(data + last_word(brw, at), big_endian) != PATTERN)
			return false;
	return true;
}
