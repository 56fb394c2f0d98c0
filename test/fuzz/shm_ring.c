/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An shm connection whose peer leaves anything in the shared memory. The input is a script for
 * both ends. The victim must not crash or hang, write outside what it exposed, or break the
 * promises of driver.h.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/path.h"

#define DRV (&ul_shm_driver)
#define REQUIRE(cond) ((cond) ? (void)0 : fail(#cond))

#define SOURCE_SIZE ((size_t)64 * 1024)
/* The victim's memory is in stripes. Each odd stripe is exposed by another kind of key. */
#define STRIPE ((size_t)8192)
#define SINK_SIZE (9 * STRIPE)

struct side {
	struct ul_dev *dev;
	struct ul_cq *cq;
	struct ul_qp *qp;
	uint8_t *source; /* in a memfd */
	struct ul_mr *source_mr;
	bool broken;
};

struct input {
	const uint8_t *data;
	size_t size;
};

static struct side victim, peer;
static uint8_t sink[SINK_SIZE];
static struct ul_mr *private_mr;
static struct ul_key *window, *indirect;
static bool window_bound;
static struct ul_key targets[4]; /* an MR, an indirect key, the window, and an MR without rights */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static _Noreturn void
fail(const char *what)
{
	(void)fprintf(stderr, "failed: %s\n", what);
	abort();
}

/* The next @bytes of the input as a number; zeros after its end. */
static uint64_t
take(struct input *in, size_t bytes)
{
	size_t some = UL_MIN(bytes, in->size);
	uint64_t value = 0;

	ul_copy(&value, in->data, some);
	in->data += some;
	in->size -= some;
	return value;
}

/* Mostly small, so that it often lands near a limit. */
static uint64_t
take_number(struct input *in)
{
	return take(in, 1U << take(in, 1) % 4);
}

static struct ul_mr *
must_register(struct side *side, void *addr, size_t length, unsigned access, int fd)
{
	const struct ul_mr_attr attr = {.addr = addr, .length = length, .access = access, .fd = fd};
	struct ul_mr *mr;

	REQUIRE(DRV->mr_reg(side->dev, &attr, &mr) == 0);
	return mr;
}

static void
side_open(struct side *side)
{
	const struct ul_dev_config config = {.nid = UINT64_C(200) << 48, .pick_address = true};
	int fd = ul_shm_file_create("source", SOURCE_SIZE);

	REQUIRE(DRV->open(&config, &side->dev) == 0 && DRV->listen(side->dev) == 0);
	side->source = mmap(NULL, SOURCE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(side->source != MAP_FAILED);
	memset(side->source, 0xff, SOURCE_SIZE);
	side->source_mr = must_register(side, side->source, SOURCE_SIZE, 0, fd);
	close(fd);
}

static void
set_up_once(void)
{
	const unsigned local = UL_ACCESS_LOCAL_WRITE;
	struct ul_mr *mr;

	side_open(&victim);
	side_open(&peer);
	mr = must_register(&victim, sink + STRIPE, STRIPE, local | UL_ACCESS_REMOTE_WRITE, -1);
	private_mr = must_register(&victim, sink, SINK_SIZE, local | UL_ACCESS_BIND, -1);
	REQUIRE(DRV->key_create(victim.dev, &indirect) == 0);
	targets[0] = (struct ul_key){mr->rkey, (uintptr_t)(sink + STRIPE)};
	targets[3] = (struct ul_key){private_mr->rkey, (uintptr_t)sink};
}

static void
map_indirect(void)
{
	const struct ul_sge pieces[] = {
		{(uintptr_t)(sink + 5 * STRIPE), STRIPE, private_mr->lkey},
		{(uintptr_t)(sink + 3 * STRIPE), STRIPE, private_mr->lkey},
	};

	REQUIRE(DRV->key_map(victim.dev, indirect, pieces, UL_COUNT(pieces)) == 0);
	targets[1] = *indirect;
}

/* Both ends run in this thread, so the expected event is already queued. */
static struct ul_qp *
expect(struct side *side, enum ul_cm_type type)
{
	struct ul_cm_event event;

	REQUIRE(DRV->cm_poll(side->dev, &event) && event.type == type);
	return event.qp;
}

static void
make_queues(struct side *side)
{
	const struct ul_qp_attr attr = {.send_depth = 8, .recv_depth = 8, .numa_node = -1};

	REQUIRE(DRV->cq_create(side->dev, 16, -1, &side->cq) == 0);
	REQUIRE(DRV->qp_setup(side->qp, side->cq, &attr) == 0);
	side->broken = false;
}

static void
post_write(struct side *side, uint64_t length, const struct ul_key *to)
{
	const struct ul_sge sge = {(uintptr_t)side->source, (uint32_t)(length % SOURCE_SIZE + 1),
				   side->source_mr->lkey};

	if (side->qp->slot != NULL)
		DRV->write(side->qp, &sge, 1, to->addr, to->rkey, 0);
	DRV->doorbell(side->qp);
}

static void
post_sends(struct side *side, struct input *in)
{
	uint32_t length = (uint32_t)(take(in, 2) % (UL_SLOT_MAX + 1));
	unsigned flags = (unsigned)take(in, 1) % 4;

	for (uint64_t count = take(in, 1); count > 0 && side->qp->slot != NULL; count--) {
		memset(side->qp->slot, 1, UL_SLOT_MAX);
		DRV->send(side->qp, length, 0, flags);
	}
	DRV->doorbell(side->qp);
}

static void
poll_side(struct side *side, unsigned max)
{
	const struct ul_shm_qp *qp = ul_shm_qp(side->qp);
	uint32_t completed = side->qp->completed;
	struct ul_wc wc[64];
	unsigned count = DRV->cq_poll(side->cq, wc, max);

	REQUIRE(count <= max);
	for (unsigned i = 0; i < count; i++) {
		const uint8_t *data = wc[i].data;

		REQUIRE(wc[i].qp == side->qp && !side->broken);
		side->broken = wc[i].type == UL_WC_ERROR;
		if (wc[i].type != UL_WC_RECV)
			continue;
		REQUIRE(wc[i].length <= UL_SLOT_MAX && (uintptr_t)data % 8 == 0);
		REQUIRE(data >= qp->rx.end - UL_SHM_RING);
		REQUIRE(data + UL_MAX(wc[i].length, UL_SLOT_MIN) <= qp->rx.end + UL_SHM_SPILL);
	}
	if (count != 0)
		DRV->cq_release(side->cq);
	REQUIRE(side->qp->completed - completed <= side->qp->posted - completed);
}

static void
connect_sides(void)
{
	struct ul_cm_event event;

	REQUIRE(DRV->dial(peer.dev, (uint32_t)victim.dev->nid, &peer.qp) == 0);
	expect(&peer, UL_CM_RESOLVED);
	make_queues(&peer);
	REQUIRE(DRV->connect(peer.qp, NULL, 0) == 0);
	victim.qp = expect(&victim, UL_CM_REQUEST);
	make_queues(&victim);
	REQUIRE(DRV->accept(victim.qp, NULL, 0) == 0);
	DRV->qp_attach(expect(&peer, UL_CM_ESTABLISHED));
	DRV->qp_attach(expect(&victim, UL_CM_ESTABLISHED));
	REQUIRE(DRV->window_create(victim.qp, &window) == 0);
	window_bound = false;
	targets[2] = *window;
	/* One honest WRITE, so that the victim maps the peer's file. */
	post_write(&peer, STRIPE - 1, &targets[0]);
	poll_side(&victim, 1);
	REQUIRE(!DRV->cm_poll(peer.dev, &event) && !DRV->cm_poll(victim.dev, &event));
	REQUIRE(ul_shm_qp(victim.qp)->import_bytes == SOURCE_SIZE && sink[STRIPE] == 0xff);
}

static void
disconnect(struct side *side)
{
	DRV->qp_detach(side->qp);
	DRV->qp_destroy(side->qp);
	DRV->cq_destroy(side->cq);
}

/* A record that the victim will read next, whose every field is the input's. */
static void
forge_record(struct input *in)
{
	const struct ul_shm_cursor *rx = &ul_shm_qp(victim.qp)->rx;
	struct ul_shm_write *record = (struct ul_shm_write *)(void *)rx->at;
	const struct ul_key *target = &targets[take(in, 1) % UL_COUNT(targets)];
	enum ul_shm_kind kind = (enum ul_shm_kind)(take(in, 1) % 4);
	uint32_t length = (uint32_t)take_number(in);

	record->addr = target->addr + take_number(in);
	record->length = length;
	record->rest = length + take_number(in);
	record->file = (uint32_t)take_number(in);
	record->offset = take_number(in);
	record->header = ul_shm_header(rx->stamp, kind, (uint16_t)length,
				       target->rkey ^ (uint32_t)take_number(in));
}

static void
scribble(struct input *in)
{
	struct ul_shm_qp *qp = ul_shm_qp(peer.qp);
	const struct {
		void *base;
		size_t size;
	} areas[] = {
		{qp->segment, sizeof(*qp->segment)},
		{qp->mine, sizeof(*qp->mine)},
		{qp->theirs, sizeof(*qp->theirs)},
		{qp->peer_doorbell, sizeof(*qp->peer_doorbell)},
		{ul_shm_qp(victim.qp)->rx.at, UL_SHM_SPILL},
	};
	size_t which = take(in, 1) % UL_COUNT(areas);
	uint32_t *words = areas[which].base;
	size_t index = take_number(in) % (areas[which].size / sizeof(*words));

	words[index] = (uint32_t)take_number(in);
}

static bool
stripe_is_clean(size_t index)
{
	static const uint8_t zeros[STRIPE];

	return memcmp(sink + index * STRIPE, zeros, STRIPE) == 0;
}

static void
close_window(void)
{
	if (window_bound)
		DRV->invalidate(victim.qp, window);
	else
		REQUIRE(stripe_is_clean(7));
	memset(sink + 7 * STRIPE, 0, STRIPE);
	window_bound = false;
}

static void
toggle_window(void)
{
	bool open = !window_bound;

	close_window();
	if (open) {
		DRV->bind(victim.qp, window, private_mr, sink + 7 * STRIPE, STRIPE);
		targets[2] = *window;
		window_bound = true;
	}
}

static void
step(struct input *in)
{
	struct side *side = take(in, 1) % 2 ? &peer : &victim;
	const struct ul_key *target;

	switch (take(in, 1) % 8) {
	case 0:
		forge_record(in);
		poll_side(&victim, 64);
		break;
	case 1:
		scribble(in);
		break;
	case 2:
		post_sends(side, in);
		break;
	case 3:
		target = &targets[take(in, 1) % UL_COUNT(targets)];
		post_write(side, take(in, 2), target);
		break;
	case 4:
		poll_side(side, (unsigned)take(in, 1) % 65);
		break;
	case 5:
		DRV->cq_arm(side->cq);
		DRV->cq_disarm(side->cq);
		break;
	case 6:
		toggle_window();
		break;
	default: /* the peer claims to have read some more */
		ul_shm_qp(peer.qp)->mine->tail += (uint32_t)take_number(in);
		break;
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = {data, size};

	if (victim.dev == NULL)
		set_up_once();
	map_indirect();
	connect_sides();
	while (in.size > 0)
		step(&in);
	for (int i = 0; i < 4; i++)
		poll_side(&victim, 64);
	close_window();
	for (size_t i = 0; i < SINK_SIZE / STRIPE; i += 2)
		REQUIRE(stripe_is_clean(i));
	disconnect(&peer);
	disconnect(&victim);
	DRV->key_unmap(victim.dev, indirect);
	return 0;
}
