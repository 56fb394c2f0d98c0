/* SPDX-License-Identifier: BSD-3-Clause */
/* Network identifiers. Thread: any. */
#ifndef ULNET_NID_H
#define ULNET_NID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ulnet_net_type {
	ULNET_NET_ANY = 0,
	ULNET_NET_TCP = 2,
	ULNET_NET_O2IB = 5,
	ULNET_NET_LO = 9,
	ULNET_NET_SHM = 200, /**< ulnet's own; no kernel uses this number */
};

/** One interface of one process. All zero is the wildcard. */
struct ulnet_nid {
	uint16_t type;   /**< enum ulnet_net_type, or another fabric's number */
	uint16_t number; /**< the 1 of "o2ib1" */
	union {
		/**
		 * 0, or on tcp and o2ib the number of a process that only dials (see
		 * ULNET_NET_DIAL_ONLY). Clear it to compare by host.
		 */
		uint32_t process;
		uint32_t flags; /**< the same field */
	};
	/**
	 * In host byte order. An IPv4 address or a number is addr[0], and the rest is zero. An IPv6
	 * address, on tcp only, takes all four, the most significant first.
	 */
	uint32_t addr[4];
};

/** The highest process number in a NID. */
#define ULNET_MAX_PROCESS 16382

/** Room for the text of any NID, with its terminator. */
#define ULNET_NID_STRLEN 64

/** The process identifier of every kernel node and of ulnet. */
#define ULNET_PID 12345

/**
 * Read "192.0.2.1@o2ib1", "2001:db8::1@tcp", "7@shm", "0@lo", or with a process number
 * "U17-192.0.2.1@tcp". A bare IP address means "@tcp", and white space around the text is ignored.
 * On -EINVAL, ulnet_last_error() says what is wrong.
 */
int ulnet_nid_parse(const char *text, struct ulnet_nid *nid);

/**
 * As ulnet_nid_parse(), but on tcp and o2ib the address may be a host's name. Its IPv4 address is
 * preferred. This may wait for a name server.
 */
int ulnet_nid_resolve(const char *text, struct ulnet_nid *nid);

/**
 * Read a list such as "192.0.2.[1-9/2]@tcp,store7@o2ib" into @p nids, and return how many it has.
 * Commas or spaces separate its items, and each NID is read as by ulnet_nid_resolve().
 *
 * @retval -EINVAL The list is empty or wrong.
 * @retval -E2BIG  It has more than @p max NIDs.
 */
int ulnet_nid_expand(const char *text, struct ulnet_nid *nids, uint32_t max);

/** Write the NID into @p text, cut to @p size as snprintf() does, and return @p text. */
const char *ulnet_nid_format(const struct ulnet_nid *nid, char *text, size_t size);

/** Whether the two are the same NID. The wildcard equals only itself. */
bool ulnet_nid_equal(const struct ulnet_nid *a, const struct ulnet_nid *b);

/** Whether the address is other than zero, which stands for one that is yet to be chosen. */
bool ulnet_nid_has_address(const struct ulnet_nid *nid);

/** Whether the address is an IPv6 one. */
bool ulnet_nid_is_ipv6(const struct ulnet_nid *nid);

/** Whether other hosts can reach the NID: it is on tcp or o2ib, and not in 127.0.0.0/8 or ::1. */
bool ulnet_nid_is_external(const struct ulnet_nid *nid);

#ifdef __cplusplus
}
#endif

#endif
