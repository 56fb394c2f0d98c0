/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite's two devices, their connections and their memory. */
#include "conformance/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "util/log.h"

#define PATIENCE_NS (30000 * UL_MS) /* spent only by a case that fails */
#define SETTLE_ROUNDS 100
#define CQ_ENTRIES 1024U
#define OUTBOX_BUFFERS 64
#define GUARD ((size_t)sysconf(_SC_PAGESIZE))

struct rig rig;

static uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * UL_MS + (uint64_t)now.tv_nsec;
}

void
rig_open_side(struct side *side, const struct ul_dev_config *config)
{
	int rc = rig.ops->open(config, &side->dev);

	if (rc == 0)
		rc = rig.ops->listen(side->dev);
	if (rc != 0)
		printf("# %s\n", ulnet_last_error());
	CHECK_EQ(rc, 0);
	rig.caps = side->dev->caps;
	CHECK_EQ(rig.ops->cq_create(side->dev, UL_MIN(CQ_ENTRIES, rig.caps.max_cqe), -1, &side->cq),
		 0);
	side->outbox = rig_area(side, (size_t)OUTBOX_BUFFERS * UL_MSG_SIZE, 0);
}

void
rig_open(void)
{
	rig_close();
	rig_open_side(&rig.a, &rig.fixture->config[0]);
	rig_open_side(&rig.b, &rig.fixture->config[1]);
}

struct end *
rig_open_connected(void)
{
	rig_open();
	return rig_connect();
}

static void
close_side(struct side *side)
{
	for (unsigned i = 0; i < side->end_count; i++) {
		rig_destroy(&side->ends[i]);
		free(side->ends[i].inbox);
	}
	if (side->key_mapped)
		rig.ops->key_unmap(side->dev, side->key);
	if (side->key != NULL)
		rig.ops->key_destroy(side->dev, side->key);
	for (unsigned i = 0; i < side->area_count; i++) {
		struct area *area = &side->areas[i];

		rig_deregister(area);
		munmap(area->bytes - GUARD, area->size + 2 * GUARD);
		if (area->fd >= 0)
			close(area->fd);
	}
	if (side->cq != NULL)
		rig.ops->cq_destroy(side->cq);
	if (side->dev != NULL)
		rig.ops->close(side->dev);
	memset(side, 0, sizeof(*side));
}

void
rig_close(void)
{
	close_side(&rig.a);
	close_side(&rig.b);
	rig.attr = (struct ul_qp_attr){RIG_DEPTH, RIG_DEPTH, .numa_node = -1};
}

static struct end *
add_end(struct side *side, struct ul_qp *qp)
{
	struct end *end;

	CHECK(side->end_count < RIG_ENDS);
	end = &side->ends[side->end_count++];
	*end = (struct end){.side = side, .qp = qp};
	return end;
}

static struct end *
end_of(struct side *side, const struct ul_qp *qp)
{
	CHECK(qp != NULL);
	for (unsigned i = 0; i < side->end_count; i++)
		if (side->ends[i].qp == qp)
			return &side->ends[i];
	test_abort("only a QP that exists is named", __FILE__, __LINE__);
}

static void
take_event(struct side *side, const struct ul_cm_event *event)
{
	struct end *end;

	if (event->type == UL_CM_DEVICE)
		return;
	end = event->type == UL_CM_REQUEST ? add_end(side, event->qp) : end_of(side, event->qp);
	CHECK(event->length <= sizeof(event->data));
	CHECK_EQ(++end->events[event->type], 1);
	end->event[event->type] = *event;
}

static void
take_message(struct end *end, const struct ul_wc *wc)
{
	struct message *inbox = reallocarray(end->inbox, end->received + 1, sizeof(*inbox));

	CHECK(inbox != NULL);
	end->inbox = inbox;
	CHECK(wc->length <= UL_MSG_SIZE && (uintptr_t)wc->data % 8 == 0);
	(void)((const volatile uint8_t *)wc->data)[UL_SLOT_MIN - 1];
	inbox[end->received++] =
		(struct message){wc->length, wc->imm, rig_digest(wc->data, wc->length)};
}

static void
take_completion(struct side *side, const struct ul_wc *wc)
{
	struct end *end;

	if (wc->type == UL_WC_ERROR && wc->qp == NULL) {
		side->overruns++;
		return;
	}
	end = end_of(side, wc->qp);
	CHECK(end->attached && wc->qp->user == end);
	CHECK(ul_reached(wc->qp->posted, wc->qp->completed));
	if (wc->type == UL_WC_RECV) {
		take_message(end, wc);
	} else if (wc->type == UL_WC_SENT) {
		end->sent_wcs++;
	} else {
		CHECK(wc->type == UL_WC_ERROR && wc->status < 0);
		if (end->error == 0)
			end->error = wc->status;
	}
}

static bool
pump_side(struct side *side)
{
	struct ul_cm_event event;
	struct ul_wc wc[7];
	unsigned count;
	bool any = false;

	if (side->cq == NULL)
		return false;
	while (rig.ops->cm_poll(side->dev, &event)) {
		take_event(side, &event);
		any = true;
	}
	if (side->paused)
		return any;
	count = rig.ops->cq_poll(side->cq, wc, UL_COUNT(wc));
	CHECK(count <= UL_COUNT(wc));
	for (unsigned i = 0; i < count; i++)
		take_completion(side, &wc[i]);
	if (count != 0)
		rig.ops->cq_release(side->cq);
	return any || count != 0;
}

bool
rig_pump(void)
{
	bool any;

	if (rig.fixture->step != NULL)
		rig.fixture->step();
	any = pump_side(&rig.a);
	return pump_side(&rig.b) || any;
}

uint64_t
rig_deadline(void)
{
	return now_ns() + PATIENCE_NS;
}

bool
rig_pump_until(uint64_t deadline)
{
	if (!rig_pump() && rig.fixture->step == NULL)
		usleep(100);
	return now_ns() < deadline;
}

void
rig_settle(void)
{
	for (unsigned i = 0; i < SETTLE_ROUNDS; i++)
		rig_pump_until(UINT64_MAX);
}

bool
rig_has_ended(const struct end *end)
{
	return end->events[UL_CM_REJECTED] || end->events[UL_CM_FAILED] ||
	       end->events[UL_CM_DISCONNECTED];
}

struct end *
rig_dial(struct side *from, uint32_t addr)
{
	struct ul_qp *qp;
	struct end *end;

	CHECK_EQ(rig.ops->dial(from->dev, addr, &qp), 0);
	end = add_end(from, qp);
	WAIT_FOR(end->events[UL_CM_RESOLVED] || rig_has_ended(end));
	return end;
}

void
rig_setup(struct end *end)
{
	CHECK_EQ(rig.ops->qp_setup(end->qp, end->side->cq, &rig.attr), 0);
}

struct end *
rig_request(struct end *dialler, const void *data, size_t length)
{
	struct side *far = dialler->side == &rig.a ? &rig.b : &rig.a;
	unsigned before = far->end_count;

	CHECK(!rig_has_ended(dialler));
	rig_setup(dialler);
	CHECK_EQ(rig.ops->connect(dialler->qp, data, length), 0);
	WAIT_FOR(far->end_count > before);
	dialler->peer = &far->ends[before];
	dialler->peer->peer = dialler;
	return dialler->peer;
}

void
rig_accept(struct end *acceptor, const void *data, size_t length)
{
	rig_setup(acceptor);
	CHECK_EQ(rig.ops->accept(acceptor->qp, data, length), 0);
	WAIT_FOR(acceptor->events[UL_CM_ESTABLISHED] && acceptor->peer->events[UL_CM_ESTABLISHED]);
}

void
rig_attach(struct end *end)
{
	end->qp->user = end;
	end->attached = true;
	rig.ops->qp_attach(end->qp);
}

struct end *
rig_establish(void)
{
	struct end *end = rig_dial(&rig.a, (uint32_t)rig.b.dev->nid);

	rig_accept(rig_request(end, "hello", 5), "welcome", 7);
	return end;
}

struct end *
rig_connect(void)
{
	struct end *end = rig_establish();

	rig_attach(end);
	rig_attach(end->peer);
	return end;
}

void
rig_destroy(struct end *end)
{
	if (end->attached)
		rig.ops->qp_detach(end->qp);
	if (end->qp != NULL)
		rig.ops->qp_destroy(end->qp);
	end->attached = false;
	end->qp = NULL;
}

static struct area *
add_area(struct side *side, size_t size, unsigned access, int fd)
{
	const int rw = PROT_READ | PROT_WRITE;
	uint8_t *pages = mmap(NULL, size + 2 * GUARD, rw, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ul_mr_attr attr = {pages + GUARD, size, access, .fd = fd};
	struct area *area;

	CHECK(pages != MAP_FAILED && side->area_count < RIG_AREAS);
	area = &side->areas[side->area_count++];
	*area = (struct area){.side = side, .bytes = attr.addr, .size = size, .fd = fd};
	/* Not at the start of the file, to show that the offset counts. */
	if (fd >= 0) {
		attr.fd_offset = GUARD;
		CHECK(mmap(attr.addr, size, rw, MAP_SHARED | MAP_FIXED, fd, (off_t)GUARD) ==
		      attr.addr);
	}
	/* Pages that were never written may be pinned as the shared page of zeros. */
	memset(attr.addr, 0, size);
	CHECK_EQ(rig.ops->mr_reg(side->dev, &attr, &area->mr), 0);
	return area;
}

struct area *
rig_area(struct side *side, size_t size, unsigned access)
{
	return add_area(side, size, access, -1);
}

struct area *
rig_shared_area(struct side *side, size_t size, unsigned access)
{
	int fd = memfd_create("conformance", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	CHECK(fd >= 0 && ftruncate(fd, (off_t)(GUARD + size)) == 0);
	CHECK_EQ(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	return add_area(side, size, access, fd);
}

void
rig_deregister(struct area *area)
{
	if (area->mr != NULL)
		rig.ops->mr_dereg(area->side->dev, area->mr);
	area->mr = NULL;
}

struct ul_sge
rig_sge(const struct area *area, size_t offset, size_t length)
{
	return (struct ul_sge){(uintptr_t)area->bytes + offset, (uint32_t)length, area->mr->lkey};
}

/* No byte is 0, so each one that lands in a fresh area shows. */
void
rig_fill(void *bytes, size_t length, uint64_t seed)
{
	for (size_t done = 0; done < length; done += 8) {
		uint64_t word = test_random(&seed) | UINT64_C(0x0101010101010101);

		memcpy((char *)bytes + done, &word, UL_MIN(sizeof(word), length - done));
	}
}

uint64_t
rig_digest(const void *bytes, size_t length)
{
	uint64_t digest = length;

	for (size_t i = 0; i < length; i++)
		digest = digest * 1000003 + ((const uint8_t *)bytes)[i];
	return digest;
}

bool
rig_is_zero(const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)bytes)[i] != 0)
			return false;
	return true;
}

static bool
can_send(const struct end *end)
{
	return end->qp->slot != NULL &&
	       (end->peer == NULL || end->sent - end->peer->received < rig.attr.recv_depth);
}

void
rig_send(struct end *end, uint32_t length, uint32_t imm, unsigned flags)
{
	if (!can_send(end)) {
		rig.ops->doorbell(end->qp);
		WAIT_FOR(can_send(end));
	}
	CHECK((uintptr_t)end->qp->slot % 4 == 0);
	if (rig.caps.no_immediate)
		flags &= ~(unsigned)UL_POST_IMM;
	if (length <= rig.caps.slot_size) {
		rig_fill(end->qp->slot, length, end->sent);
		rig.ops->send(end->qp, length, imm, flags);
	} else {
		/* Each end of a case's first connections has a part of the outbox to itself. */
		size_t index = (size_t)(end - end->side->ends) * RIG_DEPTH + end->sent % RIG_DEPTH;
		struct ul_sge sge = rig_sge(end->side->outbox, index * UL_MSG_SIZE, length);

		CHECK(index < OUTBOX_BUFFERS && rig.attr.send_depth <= RIG_DEPTH);
		rig_fill(end->side->outbox->bytes + index * UL_MSG_SIZE, length, end->sent);
		rig.ops->send_from(end->qp, &sge, imm, flags);
	}
	end->sent++;
}

void
rig_expect(struct end *end, unsigned number, uint32_t length, uint32_t imm)
{
	uint8_t want[UL_MSG_SIZE];

	WAIT_FOR(end->received > number || end->error != 0);
	if (end->received <= number)
		CHECK_EQ(end->error, 0);
	rig_fill(want, length, number);
	CHECK_EQ(end->inbox[number].length, length);
	CHECK_EQ(end->inbox[number].imm, rig.caps.no_immediate ? 0 : imm);
	CHECK_EQ(end->inbox[number].digest, rig_digest(want, length));
}

void
rig_flush(struct end *end)
{
	rig_send(end, 8, 0, UL_POST_SIGNAL);
	rig.ops->doorbell(end->qp);
	WAIT_FOR(end->peer->received == end->sent || end->error != 0);
	CHECK_EQ(end->error, 0);
	rig_expect(end->peer, end->sent - 1, 8, 0);
}
