/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys that are not the wire's 64 bits, and the 20-byte form of a NID. */
#include "link/nid.h"

#define LARGE_EXTRA 12 /* the first byte: an address's length, less 4 */

UL_COLD void
ul_nid_store_marked(struct ulnet_nid *to, uint64_t nid)
{
	to->type = (uint16_t)ul_nid_type(nid);
	to->process = ul_nid_process(nid);
	if (ul_nid_is_large(nid))
		ul_inet6_lookup((uint32_t)nid, to->addr);
}

void
ul_nid_encode(uint8_t *wire, uint64_t nid)
{
	struct ulnet_nid unpacked = ul_nid_unpack(nid);
	uint32_t head = (uint32_t)(nid >> 32);

	if (ul_nid_is_large(nid) && unpacked.process == 0)
		head = (uint32_t)LARGE_EXTRA << 24 | ul_nid_net(nid);
	head = htonl(head);
	memcpy(wire, &head, sizeof(head));
	ul_inet6_to_bytes(wire + sizeof(head), unpacked.addr);
}

uint64_t
ul_nid_decode(const uint8_t *wire, uint64_t sponsor)
{
	uint32_t head, address[4], token;
	bool process = wire[0] >= UL_NID_PROCESS_FLAG >> 8;
	uint64_t nid;

	memcpy(&head, wire, sizeof(head));
	ul_inet6_from_bytes(address, wire + sizeof(head));
	nid = (uint64_t)ntohl(head) << 32;
	if ((address[1] | address[2] | address[3]) == 0)
		return (process || wire[0] == 0) && ul_nid_key_is_valid(nid | address[0])
			       ? nid | address[0]
			       : 0;
	if (process ? !ul_nid_key_is_valid(nid) : wire[0] != LARGE_EXTRA)
		return 0;
	if ((process ? ul_nid_type(nid) : wire[1]) != ULNET_NET_TCP ||
	    ul_inet6_check(address) != NULL)
		return 0;
	token = ul_inet6_intern_for(address, ul_nid_host(sponsor));
	if (token == UL_INET6_NONE)
		return 0;
	return ul_nid_with_process(
		ul_nid_at((uint32_t)ULNET_NET_TCP << 16 | (uint16_t)(nid >> 32), token),
		ul_nid_process(nid));
}

int
ul_nid_compare(uint64_t a, uint64_t b)
{
	uint8_t left[UL_NID_WIRE_SIZE], right[UL_NID_WIRE_SIZE];

	ul_nid_encode(left, a);
	ul_nid_encode(right, b);
	return memcmp(left, right, sizeof(left));
}
