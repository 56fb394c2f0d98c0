/* SPDX-License-Identifier: BSD-3-Clause */
/* Idle QPs, sleeping cores, and keys revoked by another thread. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "devices.h"

#define IDLE_QPS 1000
#define ROUNDS 3000

static void
idle_all(struct device *device)
{
	STEP_UNTIL(ul_list_empty(&ul_shm_cq(device->cq)->active), device_poll(device));
}

static unsigned
resident_pages(const struct end *end)
{
	unsigned char pages[sizeof(struct ul_shm_segment) / 4096] = {0};
	unsigned count = 0;

	CHECK_EQ(mincore(ul_shm_qp(end->qp)->segment, sizeof(struct ul_shm_segment), pages), 0);
	for (size_t i = 0; i < UL_COUNT(pages); i++)
		count += pages[i] & 1U;
	return count;
}

TEST(idle_qps_are_not_polled_yet_answer_at_once)
{
	static struct end a[IDLE_QPS], b[IDLE_QPS];
	struct rlimit limit;
	struct device na, nb;
	unsigned fds;

	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
	if (limit.rlim_max < 2 * IDLE_QPS + 64) {
		test_skip("the hard limit on descriptors is too low");
		return;
	}
	limit.rlim_cur = limit.rlim_max;
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
	device_open(&na);
	device_open(&nb);
	fds = count_fds();
	for (unsigned i = 0; i < IDLE_QPS; i++)
		end_connect(&a[i], &na, &b[i], &nb);
	CHECK_EQ(count_fds() - fds, 2 * IDLE_QPS);
	idle_all(&na);
	idle_all(&nb);
	CHECK(resident_pages(&a[0]) <= 2);
	for (unsigned i = 0; i < IDLE_QPS; i += 37) {
		end_send(&a[i], i);
		CHECK_EQ(device_poll(&nb), 1);
		CHECK_EQ(b[i].received, 1);
		idle_all(&nb);
	}
	/* Every QP sends at once to a sleeping CQ, and no QP is starved or forgotten. */
	CHECK(DRV->cq_arm(na.cq));
	for (unsigned i = 0; i < IDLE_QPS; i++)
		end_send(&b[i], i);
	CHECK(is_readable(na.cq->fd, 0));
	DRV->cq_disarm(na.cq);
	for (unsigned i = 0; i < IDLE_QPS; i++)
		STEP_UNTIL(a[i].received == 1, device_poll(&na));
	for (unsigned i = 0; i < IDLE_QPS; i++) {
		end_close(&a[i]);
		end_close(&b[i]);
	}
	CHECK_EQ(count_fds(), fds);
	device_close(&na);
	device_close(&nb);
}

TEST(a_wiped_bell_loses_no_message)
{
	struct ul_shm_cq_doorbell *doorbell;
	struct pair pair;

	pair_open(&pair);
	doorbell = ul_shm_cq(pair.nb.cq)->doorbell;
	idle_all(&pair.nb);
	end_send(&pair.a, 1);
	memset(doorbell, 0, sizeof(*doorbell));
	STEP_UNTIL(pair.b.received == 1, device_poll(&pair.nb));

	CHECK(DRV->cq_arm(pair.nb.cq));
	end_send(&pair.a, 2);
	memset(doorbell, 0, sizeof(*doorbell));
	CHECK(is_readable(pair.nb.cq->fd, 0));
	DRV->cq_disarm(pair.nb.cq);
	CHECK_EQ(device_poll(&pair.nb), 1);
	pair_close(&pair);
}

TEST(a_sender_whose_datagrams_are_stuck_still_wakes_a_peer)
{
	struct device stopped;
	struct pair pair;

	pair_open(&pair);
	device_open(&stopped);
	CHECK_EQ(setsockopt(ul_shm_cq(pair.na.cq)->wake, SOL_SOCKET, SO_SNDBUF, &(int){1},
			    sizeof(int)),
		 0);
	while (ul_shm_wake_send(ul_shm_cq(pair.na.cq)->wake, ul_shm_cq(stopped.cq)->wake_id, 0) ==
	       0)
		continue;
	CHECK(DRV->cq_arm(pair.nb.cq));
	end_send(&pair.a, 1);
	CHECK(!is_readable(pair.nb.cq->fd, 0));
	device_settle(&pair.nb);
	CHECK(is_readable(pair.nb.cq->fd, 0));
	DRV->cq_disarm(pair.nb.cq);
	CHECK_EQ(device_poll(&pair.nb), 1);
	CHECK(DRV->cq_arm(pair.nb.cq) && !is_readable(pair.nb.cq->fd, 0));
	DRV->cq_disarm(pair.nb.cq);
	device_close(&stopped);
	pair_close(&pair);
}

static void
run_control_threads(struct pair *pair)
{
	usleep(500);
	device_settle(&pair->na);
	device_settle(&pair->nb);
	pair_poll(pair);
}

TEST(an_idle_ring_gives_its_pages_back_unless_they_hold_messages)
{
	struct pair pair;
	unsigned sent = 0;

	pair_open(&pair);
	ul_shm_dev(pair.na.dev)->idle_ms = 1;
	ul_shm_start_timer(ul_shm_dev(pair.na.dev), 1);
	for (unsigned round = 0; round < 3; round++) {
		while (pair.a.qp->slot != NULL)
			end_send(&pair.a, ++sent);
		STEP_UNTIL(pair.b.received >= sent - 2000, pair_poll(&pair));
		for (unsigned i = 0; i < 10; i++) {
			usleep(1000);
			device_settle(&pair.na);
			device_poll(&pair.na);
		}
		CHECK(resident_pages(&pair.a) > 50);
		STEP_UNTIL(pair.b.received == sent, pair_poll(&pair));
		CHECK_EQ(pair.b.last_imm, sent);
		STEP_UNTIL(resident_pages(&pair.a) <= 3 && pair.a.qp->slot != NULL,
			   run_control_threads(&pair));
	}
	pair_close(&pair);
}

TEST(a_sender_is_woken_only_when_it_waits_for_room)
{
	struct pair pair;

	pair_open(&pair);
	end_send(&pair.a, 0);
	CHECK(DRV->cq_arm(pair.na.cq));
	CHECK_EQ(device_poll(&pair.nb), 1);
	CHECK(!is_readable(pair.na.cq->fd, 0));
	DRV->cq_disarm(pair.na.cq);

	STEP_UNTIL(pair.a.qp->slot == NULL, end_send(&pair.a, 0));
	device_poll(&pair.na);
	CHECK(DRV->cq_arm(pair.na.cq));
	device_poll(&pair.nb);
	CHECK(is_readable(pair.na.cq->fd, 0));
	DRV->cq_disarm(pair.na.cq);
	device_poll(&pair.na);
	CHECK(pair.a.qp->slot != NULL);
	pair_close(&pair);
}

/* Poll once, and sleep if the poll found nothing. False if no wake-up came. */
static bool
poll_or_sleep(struct device *device)
{
	bool woken;

	if (device_poll(device) != 0)
		return true;
	woken = !DRV->cq_arm(device->cq) || is_readable(device->cq->fd, 10000);
	DRV->cq_disarm(device->cq);
	return woken;
}

/* The threads below assert nothing: a failed CHECK() off the case's thread aborts the process. */
static void *
echo(void *arg)
{
	struct pair *pair = arg;

	for (unsigned answered = 0; answered < ROUNDS && poll_or_sleep(&pair->nb);) {
		for (; answered < pair->b.received; answered++)
			DRV->send(pair->b.qp, 0, 0, 0);
		DRV->doorbell(pair->b.qp);
	}
	return NULL;
}

TEST(two_sleepers_lose_no_wake_up)
{
	static struct pair pair;
	struct area from, to;
	pthread_t thread;

	pair_open(&pair);
	area_open(&from, &pair.na, MIB, false, 1);
	area_open(&to, &pair.nb, MIB, false, 0);
	CHECK_EQ(pthread_create(&thread, NULL, echo, &pair), 0);
	for (unsigned i = 1; i <= ROUNDS; i++) {
		if (i % 100 == 0)
			end_write(&pair.a, &from, &to);
		while (pair.a.qp->slot == NULL)
			CHECK(poll_or_sleep(&pair.na));
		end_send(&pair.a, i);
		while (pair.a.received < i)
			CHECK(poll_or_sleep(&pair.na));
	}
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(area_is(&to, 1));
	area_close(&from);
	area_close(&to);
	pair_close(&pair);
}

struct flood {
	struct pair pair;
	struct ul_sge sge;
	struct ul_key target;
	atomic_bool flowing;
};

/* Act as the data cores of both ends, and WRITE until the connection breaks. */
static void *
flood(void *arg)
{
	struct flood *f = arg;
	struct ul_qp *qp = f->pair.a.qp;
	uint32_t first = qp->completed;

	while (f->pair.a.error == 0) {
		if (qp->slot != NULL)
			DRV->write(qp, &f->sge, 1, f->target.addr, f->target.rkey, 0);
		DRV->doorbell(qp);
		pair_poll(&f->pair);
		if (qp->completed != first)
			atomic_store_explicit(&f->flowing, true, memory_order_relaxed);
	}
	return NULL;
}

enum revoked {
	MR,
	INDIRECT_KEY,
	SOURCE_FILE
};

/* A copy that outlived its key or its source would fault. */
static void
revoke_under_load(enum revoked what)
{
	struct flood f = {0};
	struct area from, to;
	struct ul_key *key;
	pthread_t thread;

	pair_open(&f.pair);
	area_open(&from, &f.pair.na, MIB, true, 1);
	area_open(&to, &f.pair.nb, MIB, false, 0);
	pair_lend(&f.pair, &from, &to);
	CHECK_EQ(DRV->key_create(to.dev, &key), 0);
	f.sge = (struct ul_sge){(uintptr_t)to.bytes, MIB, to.mr->lkey};
	f.target = (struct ul_key){to.mr->rkey, (uintptr_t)to.bytes};
	if (what == INDIRECT_KEY) {
		CHECK_EQ(DRV->key_map(to.dev, key, &f.sge, 1), 0);
		f.target = *key;
	}
	f.sge = (struct ul_sge){(uintptr_t)from.bytes, MIB, from.mr->lkey};
	CHECK_EQ(pthread_create(&thread, NULL, flood, &f), 0);
	while (!atomic_load_explicit(&f.flowing, memory_order_relaxed))
		sched_yield();
	if (what == SOURCE_FILE) {
		struct ul_shm_packet unmap = {.type = UL_SHM_UNMAP};

		CHECK_EQ(ul_shm_packet_send(ul_shm_qp(f.pair.a.qp)->sock, &unmap, NULL), 0);
		device_settle(&f.pair.nb);
	} else if (what == INDIRECT_KEY) {
		DRV->key_unmap(to.dev, key);
	}
	if (what != INDIRECT_KEY) {
		DRV->mr_dereg(to.dev, to.mr);
		to.mr = NULL;
	}
	CHECK_EQ(mprotect(to.bytes, MIB, PROT_NONE), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(f.pair.a.error == -EACCES || (what == SOURCE_FILE && f.pair.a.error == -EPROTO));
	DRV->key_destroy(to.dev, key);
	area_close(&from);
	area_close(&to);
	pair_close(&f.pair);
}

TEST(no_copy_outlives_a_revocation)
{
	for (int i = 0; i < 30; i++)
		revoke_under_load((enum revoked)(i % 3));
}

static void *
deregister(void *arg)
{
	struct area *area = arg;

	DRV->mr_dereg(area->dev, area->mr);
	area->mr = NULL;
	return NULL;
}

static void *
create_keys(void *arg)
{
	struct ul_key *key;

	for (int i = 0; i < 100; i++) {
		if (DRV->key_create(arg, &key) != 0)
			return NULL;
		DRV->key_destroy(arg, key);
		usleep(100);
	}
	return arg;
}

/* The CQ is left as by a data core that was preempted in the middle of a copy. */
TEST(a_revocation_that_waits_for_a_core_holds_up_no_other_key)
{
	struct timespec limit = {.tv_sec = time(NULL) + 20};
	pthread_t revoker, creator;
	const struct ul_shm_key *key;
	void *created = NULL;
	struct area area;
	struct device device;
	int created_in_time, revoked_early;

	device_open(&device);
	area_open(&area, &device, MIB, false, 0);
	key = UL_CONTAINER(area.mr, struct ul_shm_key, mr);
	ul_shm_cq(device.cq)->busy_key = area.mr->rkey;
	CHECK_EQ(pthread_create(&revoker, NULL, deregister, &area), 0);
	STEP_UNTIL(key->live == 0, sched_yield());
	CHECK_EQ(pthread_create(&creator, NULL, create_keys, device.dev), 0);
	created_in_time = pthread_timedjoin_np(creator, &created, &limit);
	revoked_early = pthread_tryjoin_np(revoker, NULL);
	ul_shm_cq(device.cq)->busy_key = 0;
	CHECK_EQ(revoked_early, EBUSY);
	CHECK_EQ(pthread_join(revoker, NULL), 0);
	CHECK_EQ(created_in_time, 0);
	CHECK(created != NULL);
	area_close(&area);
	device_close(&device);
}
