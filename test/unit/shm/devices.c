/* SPDX-License-Identifier: BSD-3-Clause */
/* shm devices and connections for the tests of this directory. */
#include "devices.h"

#include <sys/mman.h>

static const struct ul_qp_attr qp_attr = {.send_depth = 8, .recv_depth = 8, .numa_node = -1};

void
device_open(struct device *device)
{
	const struct ul_dev_config config = {.nid = SHM_NET, .pick_address = true};

	CHECK_EQ(DRV->open(&config, &device->dev), 0);
	CHECK_EQ(DRV->listen(device->dev), 0);
	CHECK_EQ(DRV->cq_create(device->dev, 1 << 16, -1, &device->cq), 0);
}

void
device_close(struct device *device)
{
	DRV->cq_destroy(device->cq);
	DRV->close(device->dev);
}

uint32_t
device_addr(const struct device *device)
{
	return (uint32_t)device->dev->nid;
}

struct ul_cm_event
device_expect(struct device *device, enum ul_cm_type type)
{
	struct ul_cm_event event;

	while (!DRV->cm_poll(device->dev, &event))
		CHECK(is_readable(device->dev->fd, 20000));
	CHECK_EQ(event.type, type);
	return event;
}

void
device_settle(struct device *device)
{
	struct ul_cm_event event;

	STEP_UNTIL(!is_readable(device->dev->fd, 0), CHECK(!DRV->cm_poll(device->dev, &event)));
}

unsigned
device_poll(struct device *device)
{
	struct ul_wc wc[16];
	unsigned count = DRV->cq_poll(device->cq, wc, UL_COUNT(wc));

	for (unsigned i = 0; i < count; i++) {
		struct end *end = wc[i].qp->user;

		if (wc[i].type == UL_WC_RECV) {
			end->received++;
			end->last_imm = wc[i].imm;
		} else if (wc[i].type == UL_WC_ERROR) {
			end->error = wc[i].status;
		}
	}
	if (count != 0)
		DRV->cq_release(device->cq);
	return count;
}

void
end_dial(struct end *end, struct device *device, uint32_t addr)
{
	*end = (struct end){0};
	CHECK_EQ(DRV->dial(device->dev, addr, &end->qp), 0);
	device_expect(device, UL_CM_RESOLVED);
	CHECK_EQ(DRV->qp_setup(end->qp, device->cq, &qp_attr), 0);
	CHECK_EQ(DRV->connect(end->qp, NULL, 0), 0);
}

void
end_accept(struct end *end, struct device *device)
{
	*end = (struct end){.qp = device_expect(device, UL_CM_REQUEST).qp};
	CHECK_EQ(DRV->qp_setup(end->qp, device->cq, &qp_attr), 0);
	CHECK_EQ(DRV->accept(end->qp, NULL, 0), 0);
}

void
end_establish(struct end *end, struct device *device)
{
	CHECK(device_expect(device, UL_CM_ESTABLISHED).qp == end->qp);
	end->qp->user = end;
	DRV->qp_attach(end->qp);
}

void
end_connect(struct end *a, struct device *na, struct end *b, struct device *nb)
{
	end_dial(a, na, device_addr(nb));
	end_accept(b, nb);
	end_establish(a, na);
	end_establish(b, nb);
}

void
end_close(struct end *end)
{
	if (end->qp == NULL)
		return;
	if (end->qp->user != NULL)
		DRV->qp_detach(end->qp);
	DRV->qp_destroy(end->qp);
	end->qp = NULL;
}

void
end_send(struct end *end, uint32_t imm)
{
	CHECK(end->qp->slot != NULL);
	DRV->send(end->qp, 0, imm, UL_POST_IMM);
	DRV->doorbell(end->qp);
}

void
end_write(struct end *end, const struct area *from, const struct area *to)
{
	const struct ul_sge sge = {(uintptr_t)from->bytes, (uint32_t)from->size, from->mr->lkey};

	CHECK(end->qp->slot != NULL);
	DRV->write(end->qp, &sge, 1, (uintptr_t)to->bytes, to->mr->rkey, UL_POST_SIGNAL);
	DRV->doorbell(end->qp);
}

void
pair_open(struct pair *pair)
{
	device_open(&pair->na);
	device_open(&pair->nb);
	end_connect(&pair->a, &pair->na, &pair->b, &pair->nb);
}

void
pair_close(struct pair *pair)
{
	end_close(&pair->a);
	end_close(&pair->b);
	device_close(&pair->na);
	device_close(&pair->nb);
}

void
pair_poll(struct pair *pair)
{
	device_poll(&pair->na);
	device_poll(&pair->nb);
}

void
pair_lend(struct pair *pair, const struct area *from, const struct area *to)
{
	uint64_t before = ul_shm_qp(pair->b.qp)->import_bytes;

	end_write(&pair->a, from, to);
	STEP_UNTIL(pair->a.qp->completed == pair->a.qp->posted, pair_poll(pair));
	device_settle(&pair->na);
	device_settle(&pair->nb);
	CHECK_EQ(ul_shm_qp(pair->b.qp)->import_bytes, before + from->size);
}

void
area_open(struct area *area, struct device *device, size_t size, bool lendable, uint8_t value)
{
	struct ul_mr_attr attr = {.length = size, .access = WRITABLE};

	attr.fd = lendable ? ul_shm_file_create("area", size) : -1;
	CHECK(attr.fd >= 0 || !lendable);
	attr.addr = mmap(NULL, size, PROT_READ | PROT_WRITE,
			 lendable ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, attr.fd, 0);
	CHECK(attr.addr != MAP_FAILED);
	*area = (struct area){.dev = device->dev, .bytes = attr.addr, .size = size};
	memset(area->bytes, value, size);
	CHECK_EQ(DRV->mr_reg(device->dev, &attr, &area->mr), 0);
	ul_close(&attr.fd);
}

void
area_close(struct area *area)
{
	if (area->mr != NULL)
		DRV->mr_dereg(area->dev, area->mr);
	munmap(area->bytes, area->size);
}

bool
area_is(const struct area *area, uint8_t value)
{
	return all_are(area->bytes, area->size, value);
}
