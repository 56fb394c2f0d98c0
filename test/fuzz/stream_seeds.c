/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeds for the stream fuzzer: each valid exchange, in each wire form. */
#include "stream.h"

#define BULK 8000
#define MESSAGE(name, ...)                                                                         \
	{                                                                                          \
		.action = SEND, .type = O2IB_##name - O2IB_NOOP, __VA_ARGS__                       \
	}
#define OPEN_TO_ALL (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET)

static const struct step served[] = {
	{.action = EXPOSE, .type = OPEN_TO_ALL, .portal = 1, .length = BULK, .flags = 3},
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_PUT, .portal = 1, .length = 100, .flags = 8),
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_GET, .length = 272, .credits = 1),
	MESSAGE(PUT_REQ, .lnet_type = UL_HDR_PUT, .portal = 1, .length = BULK),
	{.action = WRITE, .length = BULK / 2},
	MESSAGE(PUT_DONE, .length = BULK),
	MESSAGE(GET_REQ, .lnet_type = UL_HDR_GET, .portal = 1, .length = BULK, .frags = 2),
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_GET, .portal = 1, .length = BULK),
	MESSAGE(PUT_ACK, .length = BULK),
};

static const struct step putting[] = {
	{.action = PUT, .length = 300, .flags = BUFFER_ACK_OR_FILLS},
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_ACK, .length = 300, .credits = 1),
	{.action = PUT, .length = BULK, .flags = BUFFER_ACK_OR_FILLS | BUFFER_UNREGISTERED},
	MESSAGE(PUT_ACK, .length = BULK, .frags = 1),
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_ACK, .length = BULK, .credits = 1),
	{.action = PUT, .length = BULK},
	MESSAGE(PUT_NAK, .length = -EAGAIN),
};

static const struct step getting[] = {
	{.action = GET, .length = BULK, .flags = BUFFER_ACK_OR_FILLS},
	{.action = WRITE, .length = BULK},
	MESSAGE(GET_DONE, .length = BULK, .credits = 1),
	{.action = GET, .length = 3000},
	MESSAGE(PUT_REQ, .lnet_type = UL_HDR_REPLY, .length = 3000),
	{.action = WRITE, .length = 3000},
	MESSAGE(PUT_DONE, .length = 3000),
	{.action = PING},
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_REPLY, .length = 48),
};

static const struct step waiting[] = {
	MESSAGE(IMMEDIATE, .lnet_type = UL_HDR_PUT, .portal = VICTIM_LAZY_PORTAL, .length = 64),
	MESSAGE(PUT_REQ, .lnet_type = UL_HDR_PUT, .portal = VICTIM_LAZY_PORTAL, .length = 200),
	MESSAGE(PUT_REQ, .lnet_type = UL_HDR_PUT, .portal = VICTIM_LAZY_PORTAL, .length = BULK),
	{.action = EXPOSE,
	 .type = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
	 .portal = VICTIM_LAZY_PORTAL},
	MESSAGE(PUT_DONE, .length = 200),
	{.action = PAUSE, .length = 600},
};

static const struct step ending[] = {
	{.action = GET, .length = BULK, .flags = BUFFER_ACK_OR_FILLS},
	{.action = CANCEL},
	{.action = PUT, .length = BULK, .flags = BUFFER_SHORT_DEADLINE},
	MESSAGE(NOOP, .frags = 1, .lnet_type = O2IB_CTRL_CLOSE, .offset = 1000, .portal = 2),
	{.action = HANG_UP},
	{.action = LITERAL, .length = 8},
};

static void
add_seeds(const struct step *steps, size_t size)
{
	static const uint8_t victims[] = {0, VICTIM_TWO_CORES | VICTIM_SHALLOW,
					  VICTIM_CKSUM | VICTIM_NO_WINDOWS};

	for (unsigned i = 0; i < FORMS * UL_COUNT(victims); i++) {
		fuzz_seed_begin();
		fuzz_seed_add(&(struct preamble){victims[i / FORMS], (uint8_t)(i % FORMS), 7, 1},
			      sizeof(struct preamble));
		fuzz_seed_add(steps, size);
	}
}

void
fuzz_make_seeds(void)
{
	add_seeds(served, sizeof(served));
	add_seeds(putting, sizeof(putting));
	add_seeds(getting, sizeof(getting));
	add_seeds(waiting, sizeof(waiting));
	add_seeds(ending, sizeof(ending));
}
