/* SPDX-License-Identifier: BSD-3-Clause */
/* The LNet header on the wire. */
#include "link/header.h"

#include <ulnet/nid.h>

#include "util/bytes.h"

void
ul_hdr_encode(uint8_t *wire, const struct ul_hdr *hdr, uint64_t from, uint64_t to)
{
	ul_put64(wire, to);
	ul_put64(wire + 8, from);
	ul_put32(wire + 16, hdr->pid);
	ul_put32(wire + 20, ULNET_PID);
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
