/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the cards, and what a test can see and set. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mlx5/card/model.h"

#define REST_US 50

struct card card = {.lock = PTHREAD_MUTEX_INITIALIZER};

void
card_refuse(const char *what)
{
	fprintf(stderr, "the card requires that %s\n", what);
	abort();
}

void *
card_new(size_t size)
{
	void *object = calloc(1, size);

	CARD_REQUIRE(object != NULL);
	card.counters.objects++;
	return object;
}

void
card_delete(void *object)
{
	CARD_REQUIRE(object != NULL);
	card.counters.objects--;
	free(object);
}

struct card_qp *
card_qp(uint32_t number)
{
	return number - CARD_FIRST_QPN < CARD_QUEUES ? card.qps[number - CARD_FIRST_QPN] : NULL;
}

bool
card_join(uint32_t dialler_qpn, uint32_t acceptor_qpn)
{
	struct card_qp *dialler, *acceptor;
	bool idle;

	pthread_mutex_lock(&card.lock);
	dialler = card_qp(dialler_qpn);
	acceptor = card_qp(acceptor_qpn);
	idle = dialler != NULL && dialler->state == IBV_QPS_INIT && acceptor != NULL &&
	       acceptor->state == IBV_QPS_INIT;
	if (idle) {
		dialler->state = acceptor->state = IBV_QPS_RTS;
		dialler->peer = acceptor_qpn;
		acceptor->peer = dialler_qpn;
		acceptor->must_listen = card.profile->dialler_first;
	}
	pthread_mutex_unlock(&card.lock);
	return idle;
}

bool
card_step(void)
{
	bool moved = false;

	pthread_mutex_lock(&card.lock);
	for (unsigned i = 0; i < card.queues_used; i++)
		if (card.qps[i] != NULL)
			moved |= card_run_qp(card.qps[i]);
	for (unsigned i = 0; i < card.queues_used; i++)
		if (card.cqs[i] != NULL)
			card_run_cq(card.cqs[i]);
	pthread_mutex_unlock(&card.lock);
	return moved;
}

static void *
run(void *arg)
{
	for (;;)
		if (!card_step())
			usleep(REST_US);
	return arg;
}

void
card_start(bool thread)
{
	pthread_t id;

	card_make_sysfs();
	if (thread)
		CARD_REQUIRE(pthread_create(&id, NULL, run, NULL) == 0 && pthread_detach(id) == 0);
}

uint32_t
card_address(unsigned index)
{
	return 127U << 24 | (((uint32_t)getpid() << 2 | (index + 1)) & 0xffffff);
}

void
card_set_lacks(struct card_lacks lacks)
{
	pthread_mutex_lock(&card.lock);
	card.lacks = lacks;
	pthread_mutex_unlock(&card.lock);
}

void
card_set_faults(struct card_faults faults)
{
	pthread_mutex_lock(&card.lock);
	card.faults = faults;
	pthread_mutex_unlock(&card.lock);
}

void
card_set_defect(enum card_defect defect)
{
	pthread_mutex_lock(&card.lock);
	card.defect = defect;
	pthread_mutex_unlock(&card.lock);
}

struct card_counters
card_counters(void)
{
	struct card_counters counters;

	pthread_mutex_lock(&card.lock);
	counters = card.counters;
	pthread_mutex_unlock(&card.lock);
	return counters;
}

void
card_stall(bool writes, bool umrs)
{
	pthread_mutex_lock(&card.lock);
	card.stall_writes = writes;
	card.stall_umrs = umrs;
	pthread_mutex_unlock(&card.lock);
}

void
card_swallow(uint32_t qpn)
{
	struct card_qp *qp;

	pthread_mutex_lock(&card.lock);
	qp = card_qp(qpn);
	CARD_REQUIRE(qp != NULL);
	qp->swallows = true;
	pthread_mutex_unlock(&card.lock);
}
