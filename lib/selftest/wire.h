/* SPDX-License-Identifier: BSD-3-Clause */
/* Selftest's messages and data pattern. Either byte order is read; little-endian is written. */
#ifndef UL_SELFTEST_WIRE_H
#define UL_SELFTEST_WIRE_H

#include <ulnet/nid.h>

#define UL_ST_MSG_SIZE 160U
#define UL_ST_NAME_SIZE 32U
#define UL_ST_VERSION 1U
#define UL_ST_SIZES_IN_BYTES 1U /* the only feature */
#define UL_ST_TARGET_SIZE 12U
#define UL_ST_MAX_TARGETS 682U /* two pages; a console garbles longer lists */
#define UL_ST_FOREVER UINT32_MAX

enum ul_st_portal {
	UL_ST_TEST_PORTAL = 50,
	UL_ST_CONSOLE_PORTAL = 51,
	UL_ST_REPLY_PORTAL = 52, /* bulk data too */
};

/* Also the match bits of a request. */
enum ul_st_service {
	UL_ST_DEBUG = 0,
	UL_ST_MAKE = 1,
	UL_ST_REMOVE = 2,
	UL_ST_BATCH = 3,
	UL_ST_TEST = 4,
	UL_ST_STAT = 5,
	UL_ST_BRW = 11,
	UL_ST_PING = 12,
};

enum ul_st_batch_op {
	UL_ST_RUN = 1,
	UL_ST_STOP = 2,
	UL_ST_QUERY = 3,
};

/* From the client's point of view. */
enum ul_st_direction {
	UL_ST_READ = 1,
	UL_ST_WRITE = 2,
};

enum ul_st_check {
	UL_ST_CHECK_NONE = 1,
	UL_ST_CHECK_SIMPLE = 2,
	UL_ST_CHECK_FULL = 3,
	UL_ST_CHECK_DISCARD = 4,
};

struct ul_st_sid {
	uint64_t nid, stamp;
};

#define UL_ST_NO_SID ((struct ul_st_sid){UINT64_MAX, UINT64_MAX})

struct ul_st_brw {
	uint32_t direction, check;
	uint32_t length; /* in bytes, whatever the features */
};

struct ul_st_test_spec {
	uint64_t batch;
	uint32_t service, loop, concurrency, target_count;
	bool is_client, stop_on_error;
	struct ul_st_brw brw;
};

struct ul_st_request {
	uint32_t service, version, features;
	bool big_endian;
	uint64_t reply_id, bulk_id;
	struct ul_st_sid sid;
	union {
		struct {
			bool force;
			char name[UL_ST_NAME_SIZE];
		} make;
		struct {
			uint64_t id;
			uint32_t op, index, argument;
		} batch;
		struct ul_st_test_spec test;
		struct {
			uint32_t sequence;
			uint64_t sent_ns;
		} ping;
		struct ul_st_brw brw;
	};
};

/* The node's own counters, since it started. */
enum ul_st_counter {
	UL_ST_FAILED, /* LNet operations */
	UL_ST_SENT,   /* requests */
	UL_ST_RECEIVED,
	UL_ST_DROPPED,
	UL_ST_EXPIRED,
	UL_ST_BULK_GOT, /* bytes that this node moved as a server */
	UL_ST_BULK_PUT,
	UL_ST_COUNTERS,
};

struct ul_st_stats {
	uint32_t age_ms, running_batches, ending_sessions, brw_errors, ping_errors;
	uint64_t own[UL_ST_COUNTERS];
	uint64_t errors, send_count, recv_count, drop_count, send_length, recv_length, drop_length;
	uint64_t route_count, route_length;
};

struct ul_st_reply {
	uint32_t status; /* a positive errno */
	uint32_t features;
	bool big_endian;
	struct ul_st_sid sid;
	uint32_t timeout_s, active, sequence;
	char name[UL_ST_NAME_SIZE];
	struct ul_st_stats stats;
};

/* Returns false if the message must be dropped unanswered. Does not validate field values. */
bool ul_st_request_read(const uint8_t *msg, size_t length, uint32_t portal, uint64_t match_bits,
			struct ul_st_request *request);
void ul_st_reply_write(uint8_t *msg, uint32_t service, const struct ul_st_reply *reply);

/* The client side, for brw and ping only. */
void ul_st_request_write(uint8_t *msg, const struct ul_st_request *request);
bool ul_st_reply_read(const uint8_t *msg, size_t length, uint32_t service,
		      struct ul_st_reply *reply);

/* Read entry @index of a target list. Returns false if the NID is a wildcard. */
bool ul_st_target_read(const uint8_t *list, uint32_t index, bool big_endian, struct ulnet_nid *nid);

/* Never send a brw request that fails this check: a kernel server would halt on it. */
bool ul_st_brw_is_valid(const struct ul_st_brw *brw, uint32_t features);

/* Put the pattern in every word, which satisfies every check. */
void ul_st_pattern_fill(uint8_t *data, size_t length);

/* Clear the words that the check reads, so that data which never arrives cannot pass. */
void ul_st_pattern_erase(uint8_t *data, const struct ul_st_brw *brw);

bool ul_st_pattern_holds(const uint8_t *data, const struct ul_st_brw *brw, bool big_endian);

#endif
