/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any bytes as a ping buffer, with small and large NIDs in either byte order. Each NID that comes
 * out must be valid, and must be in the input.
 */
#include "lnet/ping.h"

#include "link/nid.h"
#include "text_seeds.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SENDER UINT64_C(0x00020000c0000201)
#define INPUTS_PER_TABLE 4096

#define LO "\0\0\0\0\0\0\x09\0"
#define UP "\xde\xc0\xaa\x15"
#define SMALL "\x02\x02\0\xc0\0\0\x02\0" UP "\0\0\0\0"
#define ADDRESS "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01"
#define LARGE UP "\x0c\x02\0\x01" ADDRESS
#define PROCESS UP "\x80\x07\0\x01" ADDRESS
#define LONGER UP "\x10\x11\0\0" ADDRESS "\0\0\0\0"
#define SEED(bytes)                                                                                \
	{                                                                                          \
		bytes, sizeof(bytes) - 1                                                           \
	}

static const struct {
	const char *bytes;
	size_t size;
} seeds[] = {
	SEED("gnip\x1e\0\0\0\x39\x30\0\0\x02\0\0\0" LO "\1\0\0\0\0\0\0\0" SMALL),
	SEED("gnip\x7e\0\0\0\x39\x30\0\0\x01\0\0\0" LO "\1\0\0\0\x38\0\0\0" LARGE),
	SEED("gnip\x7e\0\0\0\x39\x30\0\0\x02\0\0\0" LO
	     "\1\0\0\0\x7c\0\0\0" SMALL LARGE LONGER PROCESS),
	SEED("ping\0\0\0\x3e\0\0\x30\x39\0\0\0\x01\0\x09\0\0\0\0\0\0\0\0\0\1\0\0\0\x38" LARGE),
};

static void
require(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "broken: %s\n", what);
		abort();
	}
}

static bool
is_in(const uint8_t *data, size_t size, uint64_t nid)
{
	uint64_t swapped = __builtin_bswap64(nid);
	uint8_t wire[UL_NID_WIRE_SIZE];

	if (!ul_nid_is_large(nid))
		return memmem(data, size, &nid, sizeof(nid)) != NULL ||
		       memmem(data, size, &swapped, sizeof(swapped)) != NULL;
	ul_nid_encode(wire, nid);
	return memmem(data, size, wire, sizeof(wire)) != NULL;
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	for (size_t i = 0; i < UL_COUNT(seeds); i++)
		write_seed(i, seeds[i].bytes, seeds[i].size);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned inputs;
	struct ul_listing listing;

	/* Otherwise the sender's quota would soon keep every large NID out. */
	if (inputs++ % INPUTS_PER_TABLE == 0)
		ul_inet6_reset(1);
	if (!ul_listing_parse(data, (uint32_t)size, SENDER, &listing))
		return 0;
	require(listing.count <= UL_COUNT(listing.nids), "the count is within the list");
	for (uint32_t i = 0; i < listing.count; i++) {
		struct ulnet_nid nid = ul_nid_unpack(listing.nids[i]);

		require(ul_nid_is_single(&nid), "a listed NID is valid");
		require(is_in(data, size, listing.nids[i]), "a listed NID is in the buffer");
	}
	return 0;
}
