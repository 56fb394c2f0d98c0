/* SPDX-License-Identifier: BSD-3-Clause */
/* The LNet header on the wire. */
#include "link/header.h"

#include "util/bytes.h"

/*
 * A routed header may pass through kernels, which know no process NIDs. So a process is written as
 * its host's NID, and a PID that is this plus its number. Kernels keep a PID, and answer to it.
 */
#define PROCESS_PID 0x07550000U

/* A large header ends with the fields of a small one, from the PIDs on. */
#define LARGE_EXTRA (UL_HDR_LARGE_SIZE - UL_HDR_SIZE)

static void
put_end(uint8_t *nid_at, uint8_t *pid_at, uint64_t nid, uint32_t pid)
{
	uint32_t process = ul_nid_process(nid);

	ul_put64(nid_at, process != 0 ? ul_nid_host(nid) : nid);
	ul_put32(pid_at, process != 0 ? PROCESS_PID + process : pid);
}

static uint64_t
get_end(uint64_t nid, uint32_t *pid)
{
	uint32_t process = *pid - PROCESS_PID;

	if (process - 1 >= ULNET_MAX_PROCESS ||
	    !(ul_net_type_is_ip((unsigned)(nid >> 48)) ||
	      (ul_nid_is_large(nid) && ul_nid_process(nid) == 0)))
		return nid;
	*pid = ULNET_PID;
	return ul_nid_with_process(nid, process);
}

const char *
ul_hdr_decode_routed(const uint8_t *wire, struct ul_hdr *hdr)
{
	hdr->other_pid = ul_get32(wire + 16);
	hdr->dst_nid = get_end(ul_get64(wire), &hdr->other_pid);
	hdr->src_nid = get_end(ul_get64(wire + 8), &hdr->pid);
	UL_FIELDS_READ();
	return ul_hdr_check_routed(hdr);
}

void
ul_hdr_encode(uint8_t *wire, const struct ul_hdr *hdr, uint64_t from, uint64_t to)
{
	if (UL_UNLIKELY(ul_hdr_is_routed(hdr))) {
		put_end(wire, wire + 16, hdr->dst_nid, hdr->pid);
		put_end(wire + 8, wire + 20, hdr->src_nid != 0 ? hdr->src_nid : from,
			hdr->other_pid);
	} else {
		ul_put64(wire, to);
		ul_put64(wire + 8, from);
		ul_put32(wire + 16, hdr->pid);
		ul_put32(wire + 20, ULNET_PID);
	}
	ul_put32(wire + 24, hdr->type);
	ul_put32(wire + 28, hdr->length);
	ul_put64(wire + 32, hdr->stamp);
	ul_put64(wire + 40, hdr->handle);
	ul_put64(wire + 48, hdr->match_bits);
	if (hdr->type == UL_HDR_PUT) {
		ul_put64(wire + 56, hdr->header_data);
		ul_put32(wire + 64, hdr->portal);
		ul_put32(wire + 68, hdr->offset);
	} else if (hdr->type == UL_HDR_GET) {
		ul_put32(wire + 56, hdr->portal);
		ul_put32(wire + 60, hdr->offset);
		ul_put64(wire + 64, hdr->wanted);
	} else {
		ul_put64(wire + 56, hdr->wanted);
		ul_put64(wire + 64, 0);
	}
}

void
ul_hdr_decode(const uint8_t *wire, struct ul_hdr *hdr, uint64_t *from, uint64_t *to)
{
	*to = ul_get64(wire);
	*from = ul_get64(wire + 8);
	*hdr = (struct ul_hdr){
		.pid = ul_get32(wire + 20),
		.type = ul_get32(wire + 24),
		.length = ul_get32(wire + 28),
		.stamp = ul_get64(wire + 32),
		.handle = ul_get64(wire + 40),
	};
	UL_FIELDS_READ();
	if (hdr->type != UL_HDR_REPLY)
		hdr->match_bits = ul_get64(wire + 48);
	if (hdr->type == UL_HDR_PUT) {
		hdr->header_data = ul_get64(wire + 56);
		hdr->portal = ul_get32(wire + 64);
		hdr->offset = ul_get32(wire + 68);
	} else if (hdr->type == UL_HDR_GET) {
		hdr->portal = ul_get32(wire + 56);
		hdr->offset = ul_get32(wire + 60);
		hdr->wanted = ul_get32(wire + 64);
	} else if (hdr->type == UL_HDR_ACK) {
		hdr->wanted = ul_get32(wire + 56);
	}
	UL_FIELDS_READ();
}

struct ul_large_ends
ul_large_ends_of(uint64_t self, uint64_t peer)
{
	struct ul_large_ends ends = {.self = self, .peer = peer};

	ul_nid_encode(ends.self_wire, self);
	ul_nid_encode(ends.peer_wire, peer);
	return ends;
}

static void
put_large(uint8_t *wire, uint64_t nid, uint64_t end, const uint8_t *end_wire)
{
	if (nid == end)
		memcpy(wire, end_wire, UL_NID_WIRE_SIZE);
	else
		ul_nid_encode(wire, nid);
}

void
ul_hdr_encode_large(uint8_t *wire, const struct ul_hdr *hdr, const struct ul_large_ends *ends)
{
	uint64_t to, from;

	ul_hdr_encode(wire + LARGE_EXTRA, hdr, ends->self, ends->peer);
	to = ul_get64(wire + LARGE_EXTRA);
	from = ul_get64(wire + LARGE_EXTRA + 8);
	put_large(wire, to, ends->peer, ends->peer_wire);
	put_large(wire + UL_NID_WIRE_SIZE, from, ends->self, ends->self_wire);
}

static uint64_t
get_large(const uint8_t *wire, uint64_t end, const uint8_t *end_wire, uint64_t sponsor)
{
	return memcmp(wire, end_wire, UL_NID_WIRE_SIZE) == 0 ? end : ul_nid_decode(wire, sponsor);
}

const char *
ul_hdr_decode_large(const uint8_t *wire, struct ul_hdr *hdr, const struct ul_large_ends *ends)
{
	uint64_t to, from;

	ul_hdr_decode(wire + LARGE_EXTRA, hdr, &from, &to);
	to = get_large(wire, ends->self, ends->self_wire, ends->peer);
	from = get_large(wire + UL_NID_WIRE_SIZE, ends->peer, ends->peer_wire, ends->peer);
	if (to == ends->self && from == ends->peer)
		return NULL;
	if (to == 0 || from == 0)
		return "a message with a malformed NID, or with one new IPv6 address too many";
	hdr->other_pid = ul_get32(wire + LARGE_EXTRA + 16);
	hdr->dst_nid = get_end(to, &hdr->other_pid);
	hdr->src_nid = get_end(from, &hdr->pid);
	return NULL;
}
