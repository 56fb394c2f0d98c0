/* SPDX-License-Identifier: BSD-3-Clause */
/* What the shm driver asks of the kernel. Nothing here blocks. Failure is a negative errno. */
#ifndef UL_DRIVERS_SHM_OS_H
#define UL_DRIVERS_SHM_OS_H

#include <sys/socket.h>

#include "shm/layout.h"
#include "util/os.h"

/* The two abstract socket names of one user's NID. */
enum ul_shm_name {
	UL_SHM_NAME_OWNER,    /* bound while the NID is claimed; connecting reveals the owner */
	UL_SHM_NAME_LISTENER, /* takes connections */
	UL_SHM_NAME_COUNT
};

struct ul_shm_fds {
	unsigned count;
	int fd[UL_SHM_PACKET_FDS];
};

void ul_shm_close_all(struct ul_shm_fds *fds);

/* Both return a socket. */
int ul_shm_sock_listen(uid_t uid, uint64_t nid, enum ul_shm_name name);
int ul_shm_sock_connect(uid_t uid, uint64_t nid, enum ul_shm_name name);
int ul_shm_sock_peer(int sock, struct ucred *peer);

/* A new datagram socket under a name that no other has, which *@id stands for. */
int ul_shm_wake_open(uint64_t *id);
/* Send a doorbell bit's number from @sock to the wake socket @id. */
int ul_shm_wake_send(int sock, uint64_t id, uint32_t bit);

/* Fills in the magic and the version. @fds may be NULL. */
int ul_shm_packet_send(int sock, struct ul_shm_packet *packet, const struct ul_shm_fds *fds);
/* -EAGAIN no packet, -ECONNRESET closed, -EMFILE fds were lost, -EPROTONOSUPPORT, -EPROTO. */
int ul_shm_packet_recv(int sock, struct ul_shm_packet *packet, struct ul_shm_fds *fds);

/*
 * Whether process @pid and this one can signal each other and open each other's files in /proc. An
 * unsealed file then gives neither a power over the other that it lacked.
 */
bool ul_shm_has_same_rights(pid_t pid);

/* A new memfd, sealed at @size. */
int ul_shm_file_create(const char *name, size_t size);
/*
 * Whether reading the first @size bytes of @fd can never raise SIGBUS: whatever a peer does, or
 * with @unsealed while the peer leaves the file as it is.
 */
bool ul_shm_file_is_safe(int fd, uint64_t size, bool unsealed);
/* Map @fd. Returns -EPROTO unless ul_shm_file_is_safe(). */
int ul_shm_file_map(int fd, uint64_t size, bool unsealed, int prot, void **addr);

/* -EFAULT unless this process can read, and if @write also write, the whole range. */
int ul_shm_range_check(uintptr_t start, uintptr_t end, bool write);
/* ul_shm_range_check() for Linux before 6.11: parses the text of /proc/self/maps. */
int ul_shm_range_scan(uintptr_t start, uintptr_t end, bool write);
/*
 * ul_shm_range_check() without /proc or a free file descriptor: faults the pages in. Before
 * Linux 5.14 it checks only that the range is mapped.
 */
int ul_shm_range_touch(uintptr_t start, uintptr_t end, bool write);

/* As mapped_until in driver.h. @maps is from ul_shm_maps_open(), or -1, which is slower. */
int ul_shm_maps_open(void);
uintptr_t ul_shm_mapped_until(int maps, uintptr_t start, uintptr_t end, bool write);

#endif
