/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite's two devices, their connections and their memory. */
#include "conformance/devices.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/log.h"

#define SETTLE_ROUNDS 100
#define CQ_ENTRIES 1024U
#define OUTBOX_BUFFERS 64
#define GUARD ((size_t)sysconf(_SC_PAGESIZE))

struct devices devs;

void
side_open(struct side *side, const struct ul_dev_config *config)
{
	int rc = devs.ops->open(config, &side->dev);

	if (rc == 0)
		rc = devs.ops->listen(side->dev);
	if (rc != 0)
		printf("# %s\n", ulnet_last_error());
	CHECK_EQ(rc, 0);
	if (devs.fixture->opened != NULL)
		devs.fixture->opened(side->dev);
	devs.caps = side->dev->caps;
	CHECK_EQ(devs.ops->cq_create(side->dev, UL_MIN(CQ_ENTRIES, devs.caps.max_cqe), -1,
				     &side->cq),
		 0);
	side->outbox = area_new(side, (size_t)OUTBOX_BUFFERS * UL_MSG_SIZE, 0);
}

void
devices_open(void)
{
	devices_close();
	side_open(&devs.a, &devs.fixture->config[0]);
	side_open(&devs.b, &devs.fixture->config[1]);
}

struct end *
devices_connect(void)
{
	devices_open();
	return end_connect();
}

static void
close_side(struct side *side)
{
	for (unsigned i = 0; i < side->end_count; i++) {
		end_destroy(&side->ends[i]);
		free(side->ends[i].inbox);
	}
	if (side->key_mapped)
		devs.ops->key_unmap(side->dev, side->key);
	if (side->key != NULL)
		devs.ops->key_destroy(side->dev, side->key);
	for (unsigned i = 0; i < side->area_count; i++) {
		struct area *area = &side->areas[i];

		area_deregister(area);
		munmap(area->bytes - GUARD, area->size + 2 * GUARD);
		if (area->fd >= 0)
			close(area->fd);
	}
	if (side->cq != NULL)
		devs.ops->cq_destroy(side->cq);
	if (side->dev != NULL)
		devs.ops->close(side->dev);
	memset(side, 0, sizeof(*side));
}

void
devices_close(void)
{
	close_side(&devs.a);
	close_side(&devs.b);
	/* The rig has no nodes, and only does the waiting. A modelled device needs no rest. */
	rig_begin_live();
	rig_add_poller(devices_poll, devs.fixture->step == NULL ? 1 : 0);
	devs.attr = (struct ul_qp_attr){QP_DEPTH, QP_DEPTH, .numa_node = -1};
}

static struct end *
add_end(struct side *side, struct ul_qp *qp)
{
	struct end *end;

	CHECK(side->end_count < MAX_ENDS);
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
	CHECK(wc->length <= UL_MAX(UL_MSG_SIZE, devs.caps.slot_size) &&
	      (uintptr_t)wc->data % 8 == 0);
	(void)((const volatile uint8_t *)wc->data)[UL_SLOT_MIN - 1];
	inbox[end->received++] =
		(struct message){wc->length, wc->imm, digest_of(wc->data, wc->length)};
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
	while (devs.ops->cm_poll(side->dev, &event)) {
		take_event(side, &event);
		any = true;
	}
	if (side->paused)
		return any;
	count = devs.ops->cq_poll(side->cq, wc, UL_COUNT(wc));
	CHECK(count <= UL_COUNT(wc));
	for (unsigned i = 0; i < count; i++)
		take_completion(side, &wc[i]);
	if (count != 0)
		devs.ops->cq_release(side->cq);
	return any || count != 0;
}

bool
devices_poll(void)
{
	bool any;

	if (devs.fixture->step != NULL)
		devs.fixture->step();
	any = pump_side(&devs.a);
	return pump_side(&devs.b) || any;
}

void
devices_settle(void)
{
	for (unsigned i = 0; i < SETTLE_ROUNDS; i++)
		if (!devices_poll() && devs.fixture->step == NULL)
			usleep(100);
}

bool
end_is_over(const struct end *end)
{
	return end->events[UL_CM_REJECTED] || end->events[UL_CM_FAILED] ||
	       end->events[UL_CM_DISCONNECTED];
}

struct end *
end_dial(struct side *from, uint32_t addr)
{
	struct ul_qp *qp;
	struct end *end;

	CHECK_EQ(devs.ops->dial(from->dev, addr, &qp), 0);
	end = add_end(from, qp);
	WAIT_FOR(end->events[UL_CM_RESOLVED] || end_is_over(end));
	return end;
}

void
end_setup(struct end *end)
{
	CHECK_EQ(devs.ops->qp_setup(end->qp, end->side->cq, &devs.attr), 0);
}

struct end *
end_request(struct end *dialler, const void *data, size_t length)
{
	struct side *far = dialler->side == &devs.a ? &devs.b : &devs.a;
	unsigned before = far->end_count;

	CHECK(!end_is_over(dialler));
	end_setup(dialler);
	CHECK_EQ(devs.ops->connect(dialler->qp, data, length), 0);
	WAIT_FOR(far->end_count > before);
	dialler->peer = &far->ends[before];
	dialler->peer->peer = dialler;
	return dialler->peer;
}

void
end_accept(struct end *acceptor, const void *data, size_t length)
{
	end_setup(acceptor);
	CHECK_EQ(devs.ops->accept(acceptor->qp, data, length), 0);
	WAIT_FOR(acceptor->events[UL_CM_ESTABLISHED] && acceptor->peer->events[UL_CM_ESTABLISHED]);
}

void
end_attach(struct end *end)
{
	end->qp->user = end;
	end->attached = true;
	devs.ops->qp_attach(end->qp);
}

struct end *
end_establish(void)
{
	struct end *end = end_dial(&devs.a, (uint32_t)devs.b.dev->nid);

	end_accept(end_request(end, "hello", 5), "welcome", 7);
	return end;
}

struct end *
end_connect(void)
{
	struct end *end = end_establish();

	end_attach(end);
	end_attach(end->peer);
	return end;
}

void
end_destroy(struct end *end)
{
	if (end->attached)
		devs.ops->qp_detach(end->qp);
	if (end->qp != NULL)
		devs.ops->qp_destroy(end->qp);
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

	CHECK(pages != MAP_FAILED && side->area_count < MAX_AREAS);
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
	CHECK_EQ(devs.ops->mr_reg(side->dev, &attr, &area->mr), 0);
	return area;
}

struct area *
area_new(struct side *side, size_t size, unsigned access)
{
	return add_area(side, size, access, -1);
}

struct area *
area_new_shared(struct side *side, size_t size, unsigned access)
{
	int fd = memfd_create("conformance", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	CHECK(fd >= 0 && ftruncate(fd, (off_t)(GUARD + size)) == 0);
	CHECK_EQ(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	return add_area(side, size, access, fd);
}

void
area_deregister(struct area *area)
{
	if (area->mr != NULL)
		devs.ops->mr_dereg(area->side->dev, area->mr);
	area->mr = NULL;
}

struct ul_sge
area_sge(const struct area *area, size_t offset, size_t length)
{
	return (struct ul_sge){(uintptr_t)area->bytes + offset, (uint32_t)length, area->mr->lkey};
}

/* No byte is 0, so every byte that lands in a zeroed area is noticed. */
void
fill_nonzero(void *bytes, size_t length, uint64_t seed)
{
	for (size_t done = 0; done < length; done += 8) {
		uint64_t word = test_random(&seed) | UINT64_C(0x0101010101010101);

		memcpy((char *)bytes + done, &word, UL_MIN(sizeof(word), length - done));
	}
}

uint64_t
digest_of(const void *bytes, size_t length)
{
	uint64_t digest = length;

	for (size_t i = 0; i < length; i++)
		digest = digest * 1000003 + ((const uint8_t *)bytes)[i];
	return digest;
}

static bool
can_send(const struct end *end)
{
	return end->qp->slot != NULL &&
	       (end->peer == NULL || end->sent - end->peer->received < devs.attr.recv_depth);
}

void
end_send(struct end *end, uint32_t length, uint32_t imm, unsigned flags)
{
	if (!can_send(end)) {
		devs.ops->doorbell(end->qp);
		WAIT_FOR(can_send(end));
	}
	CHECK((uintptr_t)end->qp->slot % 4 == 0);
	if (devs.caps.no_immediate)
		flags &= ~(unsigned)UL_POST_IMM;
	if (length <= devs.caps.slot_size) {
		uint8_t message[UL_SLOT_MAX];
		uint32_t head = end->sent % 64;

		fill_nonzero(message, length, end->sent);
		if (devs.ops->fill_slot != NULL && length >= head + UL_FILL_MIN)
			devs.ops->fill_slot(end->qp, (char *)end->qp->slot + head, message + head,
					    length - head);
		else
			head = length;
		memcpy(end->qp->slot, message, head);
		devs.ops->send(end->qp, length, imm, flags);
	} else {
		/* Each end of a case's first connections has a part of the outbox to itself. */
		size_t index = (size_t)(end - end->side->ends) * QP_DEPTH + end->sent % QP_DEPTH;
		struct ul_sge sge = area_sge(end->side->outbox, index * UL_MSG_SIZE, length);

		CHECK(index < OUTBOX_BUFFERS && devs.attr.send_depth <= QP_DEPTH);
		fill_nonzero(end->side->outbox->bytes + index * UL_MSG_SIZE, length, end->sent);
		devs.ops->send_from(end->qp, &sge, imm, flags);
	}
	end->sent++;
}

void
end_expect(struct end *end, unsigned number, uint32_t length, uint32_t imm)
{
	uint8_t want[UL_SLOT_MAX];

	WAIT_FOR(end->received > number || end->error != 0);
	if (end->received <= number)
		CHECK_EQ(end->error, 0);
	fill_nonzero(want, length, number);
	CHECK_EQ(end->inbox[number].length, length);
	CHECK_EQ(end->inbox[number].imm, devs.caps.no_immediate ? 0 : imm);
	CHECK_EQ(end->inbox[number].digest, digest_of(want, length));
}

void
end_flush(struct end *end)
{
	end_send(end, 8, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(end->qp);
	WAIT_FOR(end->peer->received == end->sent || end->error != 0);
	CHECK_EQ(end->error, 0);
	end_expect(end->peer, end->sent - 1, 8, 0);
}

void
expect_refused_write(struct end *end, struct ul_sge sge, uint64_t addr, uint32_t rkey)
{
	unsigned received = end->peer->received;
	uint32_t mark;

	WAIT_FOR(end->qp->slot != NULL);
	devs.ops->write(end->qp, &sge, 1, addr, rkey, UL_POST_SIGNAL);
	mark = end->qp->posted;
	if (end->qp->slot != NULL)
		end_send(end, 8, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(end->qp);
	WAIT_FOR(end->error != 0);
	devices_settle();
	/* Otherwise the sender learns only that the connection has ended. */
	if (!devs.caps.local_completion) {
		CHECK_EQ(end->error, -EACCES);
		CHECK(!ul_reached(end->qp->completed, mark));
	}
	CHECK_EQ(end->peer->received, received);
}

int
conformance_run(const struct fixture *fixture, int argc, char **argv)
{
	int status;

	devs.fixture = fixture;
	devs.ops = fixture->driver;
	status = test_main(argc, argv);
	devices_close();
	return status;
}
