/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers between two engines of one process, through the public API. */
#include "transfer.h"

#include <sys/mman.h>

#include "mem/buf.h"

struct node *sender, *receiver;
struct ulnet_event receiver_event;

/* In parts, because a log handler or a peer callback may use the sender's engine at once. */
void
pair_start_with(struct node_config config)
{
	rig_begin_live();
	sender = node_create(config);
	CHECK_EQ(node_add_net(sender, config), 0);
	node_attach(sender);
	receiver = node_start(config);
}

/* Only payloads above max_immediate are mapped, so that is set low. */
void
pair_start(const char *first, const char *second)
{
	ulnet_log_set_level(ULNET_LOG_ERROR);
	pair_start_with((struct node_config){
		.settings = LIST("transaction_timeout=20", "max_immediate=3976", first, second)});
}

/* The records are static, so that the tests of the process's size do not see them grow. */
static int
move(struct node *initiator, struct node *target, struct ulnet_buf to, struct ulnet_buf from,
     bool by_get)
{
	static struct op exposed, op;

	exposed = op = (struct op){0};
	EXPOSE(target, .into = &exposed, .threshold = 1, .buf = by_get ? from : to,
	       .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK);
	if (by_get)
		GET(initiator, target, .into = &op, .buf = to);
	else
		PUT(initiator, target, .into = &op, .buf = from, .flags = ULNET_PUT_ACK);
	if (outcome(&op) != 0)
		ulnet_cancel(exposed.core, exposed.handle);
	WAIT_FOR(exposed.ended);
	receiver_event = initiator == receiver ? op.final : exposed.latest;
	return op.status;
}

int
pair_move(struct ulnet_buf to, struct ulnet_buf from, bool by_get)
{
	return move(by_get ? receiver : sender, by_get ? sender : receiver, to, from, by_get);
}

int
pair_loop(struct ulnet_buf to, struct ulnet_buf from, bool by_get)
{
	return move(sender, sender, to, from, by_get);
}

void
pair_verify(struct ulnet_buf to, struct ulnet_buf from)
{
	static char want[ULNET_MAX_PAYLOAD], got[ULNET_MAX_PAYLOAD];
	static uint64_t seed;

	for (unsigned by_get = 0; by_get < 2; by_get++) {
		fill(want, from.length, test_random(&seed));
		CHECK_EQ(ul_buf_write(&from, 0, want, from.length, NULL), 0);
		CHECK_EQ(pair_move(to, from, by_get), 0);
		CHECK(receiver_event.status == 0 && receiver_event.length == from.length);
		CHECK_EQ(ul_buf_read(&to, 0, got, from.length, NULL), 0);
		CHECK(memcmp(got, want, from.length) == 0);
	}
}

char *
map_pages(void *addr, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (addr != NULL ? MAP_FIXED : 0);
	void *mapped = mmap(addr, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	CHECK(mapped != MAP_FAILED);
	return mapped;
}
