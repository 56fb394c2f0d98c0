/* SPDX-License-Identifier: BSD-3-Clause */
/* Between the real-work benchmark (work.c) and the library that carries its messages. */
#ifndef UL_DEVTOOLS_BENCH_WORK_H
#define UL_DEVTOOLS_BENCH_WORK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORK_MAX_SLOTS 64
#define WORK_MAX_ADDRESS 4096

enum work_memory {
	WORK_OWN,    /* the library allocated it */
	WORK_MALLOC, /* from malloc(), and registered once */
	WORK_PLAIN,  /* from malloc(), and unknown to the library */
	WORK_MEMORIES,
};

/* The buffers of one direction at one end. Message n leaves from, and lands in, slot n % slots. */
struct work_ring {
	char *base;
	uint32_t size, stride, slots;
	enum work_memory memory;
	bool streaming; /* more sends follow before an answer is awaited */
	uint64_t next;  /* the next message to send, or to consume */
	struct work_slot {
		struct work_ring *ring;
		char *data;
		uint64_t expected; /* the number of the next message to arrive here */
		bool sending;      /* the transport clears it when the buffer is free again */
	} slot[WORK_MAX_SLOTS];
};

/* The transport calls this as soon as a message of @length bytes lies in @slot. */
void work_arrived(struct work_slot *slot, size_t length);

/* Start on "shm" or "tcp", write this end's address, and return its length. */
size_t transport_open(const char *net, void *address);
void transport_connect(const void *address);
const char *transport_version(void);
/* Provide WORK_OWN, and register WORK_MALLOC. Each is called once. */
void *transport_alloc(size_t size);
void transport_register(void *memory, size_t size);
/* Receive into every slot of @ring; again into one slot that has been read; and no longer. */
void transport_listen(struct work_ring *ring);
void transport_reuse(struct work_slot *slot);
void transport_unlisten(struct work_ring *ring);
void transport_send(struct work_slot *slot);
void transport_poll(void);

#endif
