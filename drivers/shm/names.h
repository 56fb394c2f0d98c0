/* SPDX-License-Identifier: BSD-3-Clause */
/* Which user a device belongs to, and the socket names by which it claims and finds NIDs. */
#ifndef UL_DRIVERS_SHM_NAMES_H
#define UL_DRIVERS_SHM_NAMES_H

#include "shm/os.h"

#define UL_SHM_USER_IDS 4 /* two when the device opens, and two after a drop of privilege */

struct ul_shm_dev;

/* The device's sockets under one user id; -1 where it has none. */
struct ul_shm_claim {
	uid_t uid;
	int sock[UL_SHM_NAME_COUNT];
};

struct ul_shm_names {
	uid_t first_user, user; /* the effective id when the device opened, and the latest one */
	bool all_users_mapped;  /* every user id is mapped, as in the initial user namespace */
	unsigned count;
	struct ul_shm_claim claims[UL_SHM_USER_IDS];
};

/* All of these run on the control thread. */
void ul_shm_names_init(struct ul_shm_names *names);
/* Take the device's NID. -EADDRINUSE if another process has it. */
int ul_shm_names_claim(struct ul_shm_dev *dev);
/* Take connections on the claimed NID. */
int ul_shm_names_listen(struct ul_shm_dev *dev);
void ul_shm_names_release(struct ul_shm_dev *dev);
/* If the process has dropped privilege, take the NID as the new user too. */
void ul_shm_names_follow_user(struct ul_shm_dev *dev);

bool ul_shm_is_own_user(const struct ul_shm_names *names, const struct ucred *peer);
/*
 * Connect to the socket @name that a process of this user has bound for @nid. Returns the connected
 * socket, and sets @holder to that process. Returns -EACCES, with @holder set, if only another user
 * has bound the name, and -ECONNREFUSED if nobody has.
 */
int ul_shm_names_connect(const struct ul_shm_names *names, uint64_t nid, enum ul_shm_name name,
			 struct ucred *holder);
/* The process that has claimed @nid. Returns 0, or fails like ul_shm_names_connect(). */
int ul_shm_nid_owner(const struct ul_shm_names *names, uint64_t nid, struct ucred *owner);

#endif
