/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of the self-test. Each step builds on those before it. */
#include <isa-l/crc.h>
#include <poll.h>
#include <ulnet/buf.h>

#include "verbs/self_test.h"

#define SHORT_MESSAGE 8U
#define BATCHES 3U                     /* for each length */
#define BATCH (UL_SELF_TEST_DEPTH / 2) /* so many SENDs of any length fit the queue */
#define PIECE 100U
#define BLOCK 512U
#define WIRE_BLOCK (BLOCK + ULNET_PI_TUPLE_SIZE)
#define REF_TAG 7U

static struct ul_sge
piece_of(const struct ul_self_test *test, const uint8_t *at, uint32_t length)
{
	return (struct ul_sge){(uintptr_t)at, length, test->mr->lkey};
}

static bool
send_batch(struct ul_self_test *test, struct ul_qp *qp, uint32_t length, unsigned count)
{
	test->length = length;
	for (unsigned i = 0; i < count; i++)
		ul_self_test_send(test, qp);
	return ul_self_test_complete(test, qp);
}

/* Send single requests (by BlueFlame) and batches (by doorbell) until every ring has wrapped. */
static bool
send_inline(struct ul_self_test *test)
{
	static const uint32_t lengths[] = {SHORT_MESSAGE, 44, 200, UL_SLOT_MIN};

	for (size_t i = 0; i < BATCHES * UL_COUNT(lengths); i++)
		if (!send_batch(test, test->sender, lengths[i / BATCHES],
				i % BATCHES == 0 ? 1 : BATCH))
			return false;
	return true;
}

static bool
send_from_memory(struct ul_self_test *test)
{
	return send_batch(test, test->sender, UL_MSG_SIZE, 1);
}

static bool
wake_on_completion(struct ul_self_test *test)
{
	struct pollfd event = {.fd = test->cq->fd, .events = POLLIN};
	bool woken = test->ops->cq_arm(test->cq);

	test->length = SHORT_MESSAGE;
	ul_self_test_send(test, test->sender);
	test->ops->doorbell(test->sender);
	while (woken && poll(&event, 1, 0) != 1)
		woken = ul_self_test_nap(test);
	test->ops->cq_disarm(test->cq);
	if (!woken)
		return UL_FAIL(false, "an armed completion queue raises no event");
	return ul_self_test_complete(test, test->sender);
}

/* As in a transfer, the SEND behind the WRITE tells the receiver that the bytes are there. */
static bool
write_and_announce(struct ul_self_test *test, const struct ul_sge *sge, unsigned count,
		   struct ul_key key)
{
	memset(test->sink, 0, UL_SELF_TEST_AREA);
	test->ops->write(test->sender, sge, count, key.addr, key.rkey, 0);
	return send_batch(test, test->sender, SHORT_MESSAGE, 1);
}

static bool
has_landed(const struct ul_self_test *test, size_t to, size_t from, size_t length)
{
	return memcmp(test->sink + to, test->source + from, length) == 0 ||
	       UL_FAIL(false, "a WRITE completed, but its bytes are not in place");
}

static bool
write_pieces(struct ul_self_test *test)
{
	const struct ul_sge pieces[] = {piece_of(test, test->source + 1, PIECE),
					piece_of(test, test->source + UL_MSG_SIZE, UL_MSG_SIZE)};
	struct ul_key key = {test->mr->rkey, (uintptr_t)test->sink};

	return write_and_announce(test, pieces, UL_COUNT(pieces), key) &&
	       has_landed(test, 0, 1, PIECE) && has_landed(test, PIECE, UL_MSG_SIZE, UL_MSG_SIZE);
}

/* Check that a WRITE through @key is refused. That breaks the connection, so reconnect. */
static bool
is_refused(struct ul_self_test *test, struct ul_key key)
{
	struct ul_sge sge = piece_of(test, test->source, PIECE);

	memset(test->sink, 0, UL_SELF_TEST_AREA);
	test->ops->write(test->sender, &sge, 1, key.addr, key.rkey, UL_POST_SIGNAL);
	if (!ul_self_test_wait(test, test->sender))
		return false;
	if (test->sender_error == 0 || test->sink[0] != 0)
		return UL_FAIL(false, "a WRITE went through the invalidated key");
	return ul_self_test_connect(test);
}

static bool
bind_window(struct ul_self_test *test)
{
	struct ul_sge sge = piece_of(test, test->source, PIECE);
	int rc = test->ops->window_create(test->receiver, &test->window);

	if (rc != 0)
		return UL_FAIL(false, "cannot make a window: %s", strerror(-rc));
	test->ops->bind(test->receiver, test->window, test->mr, test->sink, PIECE);
	return send_batch(test, test->receiver, SHORT_MESSAGE, 1) &&
	       write_and_announce(test, &sge, 1, *test->window) && has_landed(test, 0, 0, PIECE);
}

static bool
invalidate_window(struct ul_self_test *test)
{
	test->ops->invalidate(test->receiver, test->window);
	return ul_self_test_complete(test, test->receiver) && is_refused(test, *test->window);
}

static bool
is_mapped(struct ul_self_test *test, int rc)
{
	test->key_mapped = rc == 0;
	return rc == 0 || UL_FAIL(false, "the key cannot be configured; the log has the cause");
}

static void
unmap_key(struct ul_self_test *test)
{
	test->ops->key_unmap(test->dev, test->key);
	test->key_mapped = false;
}

static bool
map_indirect_key(struct ul_self_test *test)
{
	const struct ul_sge pieces[] = {piece_of(test, test->sink, PIECE),
					piece_of(test, test->sink + UL_MSG_SIZE, PIECE)};
	struct ul_sge sge = piece_of(test, test->source, 2 * PIECE);
	int rc = test->ops->key_create(test->dev, &test->key);

	if (rc != 0)
		return UL_FAIL(false, "cannot make a key: %s", strerror(-rc));
	return is_mapped(test,
			 test->ops->key_map(test->dev, test->key, pieces, UL_COUNT(pieces))) &&
	       write_and_announce(test, &sge, 1, *test->key) && has_landed(test, 0, 0, PIECE) &&
	       has_landed(test, UL_MSG_SIZE, PIECE, PIECE);
}

static bool
invalidate_indirect_key(struct ul_self_test *test)
{
	struct ul_key stale = *test->key;

	unmap_key(test);
	return is_refused(test, stale);
}

/* Write one block whose guard is XORed with @guard_error, and check the key's verdict. */
static bool
check_block(struct ul_self_test *test, uint16_t guard_error)
{
	const struct ul_protection protection = {
		.block_size = BLOCK, .blocks = 1, .ref_tag = REF_TAG, .sink = true};
	struct ul_sge data = piece_of(test, test->sink, BLOCK);
	struct ul_sge wire = piece_of(test, test->source, WIRE_BLOCK);
	uint64_t guard = crc16_t10dif(0, test->source, BLOCK) ^ guard_error;
	uint64_t tuple = htobe64(guard << 48 | REF_TAG);
	uint32_t block, wrong;

	memcpy(test->source + BLOCK, &tuple, sizeof(tuple));
	if (!is_mapped(test, test->ops->key_protect(test->dev, test->key, &data, 1, &protection)) ||
	    !write_and_announce(test, &wire, 1, *test->key))
		return false;
	unmap_key(test);
	wrong = test->ops->key_check(test->key, 1, &block);
	if (guard_error != 0)
		return wrong == ULNET_PI_GUARD || UL_FAIL(false, "a wrong guard was not reported");
	return wrong == 0 ? has_landed(test, 0, 0, BLOCK)
			  : UL_FAIL(false, "a right tuple was refused");
}

static bool
check_tuples(struct ul_self_test *test)
{
	return check_block(test, 0) && check_block(test, 1);
}

const struct ul_self_test_step ul_self_test_steps[] = {
	{"inline send", send_inline, UL_SELF_TEST_ALWAYS},
	{"send", send_from_memory, UL_SELF_TEST_ALWAYS},
	{"completion event", wake_on_completion, UL_SELF_TEST_ALWAYS},
	{"write", write_pieces, UL_SELF_TEST_ALWAYS},
	{"window", bind_window, UL_SELF_TEST_WINDOWS},
	{"invalidated window", invalidate_window, UL_SELF_TEST_WINDOWS},
	{"indirect key", map_indirect_key, UL_SELF_TEST_INDIRECT},
	{"invalidated indirect key", invalidate_indirect_key, UL_SELF_TEST_INDIRECT},
	{"t10 check", check_tuples, UL_SELF_TEST_INTEGRITY},
	{0},
};
