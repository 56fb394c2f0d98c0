/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each user has NIDs of their own, so a socket's name holds a user id. But one user can have
 * several ids: 0 in a rootless container and 1000 outside it. A process therefore takes and looks
 * up a NID under its own id and under its id in the parent user namespace. The names are only for
 * finding a peer: admission depends on the peer's credentials, which the kernel translates.
 */
#include "shm/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "shm/shm.h"

#define UNMAPPED_UID 65534 /* how the kernel shows every user that this namespace does not map */

/* Returns @uid as the parent user namespace knows it, or @uid itself if /proc does not tell. */
static uid_t
read_uid_map(struct ul_shm_names *names, uid_t uid)
{
	FILE *map = fopen("/proc/self/uid_map", "re");
	uid_t outer_uid = uid;
	char line[64];

	if (map == NULL)
		return uid;
	while (fgets(line, sizeof(line), map) != NULL) {
		char *at; /* "inner outer count" */
		unsigned long inner = strtoul(line, &at, 10);
		unsigned long outer = strtoul(at, &at, 10);
		unsigned long count = strtoul(at, &at, 10);

		names->all_users_mapped = count == UINT32_MAX;
		if (uid >= inner && uid - inner < count)
			outer_uid = (uid_t)(outer + uid - inner);
	}
	(void)fclose(map);
	return outer_uid;
}

static void
add_id(struct ul_shm_names *names, uid_t uid)
{
	for (unsigned i = 0; i < names->count; i++)
		if (names->claims[i].uid == uid)
			return;
	if (names->count < UL_SHM_USER_IDS)
		names->claims[names->count++] = (struct ul_shm_claim){uid, {-1, -1}};
}

static void
add_user(struct ul_shm_names *names)
{
	names->user = geteuid();
	add_id(names, names->user);
	add_id(names, read_uid_map(names, names->user));
}

void
ul_shm_names_init(struct ul_shm_names *names)
{
	*names = (struct ul_shm_names){.first_user = geteuid()};
	add_user(names);
}

bool
ul_shm_is_own_user(const struct ul_shm_names *names, const struct ucred *peer)
{
	if (peer->uid != geteuid() && peer->uid != names->first_user)
		return false;
	if (peer->uid != UNMAPPED_UID || names->all_users_mapped)
		return true;
	/* All unmapped users appear as UNMAPPED_UID, but we can signal only our own user. */
	return peer->pid > 0 && kill(peer->pid, 0) == 0;
}

static int
connect_as(const struct ul_shm_names *names, uid_t uid, uint64_t nid, enum ul_shm_name name,
	   struct ucred *holder)
{
	int sock = ul_shm_sock_connect(uid, nid, name);
	int rc = sock < 0 ? sock : ul_shm_sock_peer(sock, holder);

	/* Any user can bind an abstract name, so check who bound this name. */
	if (rc == 0 && !ul_shm_is_own_user(names, holder))
		rc = -EACCES;
	if (rc == 0)
		return sock;
	ul_close(&sock);
	return rc;
}

/* Try the last id first: the id outside a container is less likely to belong to another user. */
int
ul_shm_names_connect(const struct ul_shm_names *names, uint64_t nid, enum ul_shm_name name,
		     struct ucred *holder)
{
	int rc = -ECONNREFUSED;

	for (unsigned i = names->count; i-- > 0;) {
		int sock = connect_as(names, names->claims[i].uid, nid, name, holder);

		if (sock == -EACCES)
			rc = sock;
		else if (sock != -ECONNREFUSED)
			return sock;
	}
	return rc;
}

int
ul_shm_nid_owner(const struct ul_shm_names *names, uint64_t nid, struct ucred *owner)
{
	int sock = ul_shm_names_connect(names, nid, UL_SHM_NAME_OWNER, owner);

	if (sock < 0)
		return sock;
	close(sock);
	return 0;
}

static int
take(struct ul_shm_dev *dev, struct ul_shm_claim *claim, enum ul_shm_name name)
{
	if (claim->sock[name] >= 0)
		return 0;
	return ul_shm_watch_new(dev, &claim->sock[name],
				ul_shm_sock_listen(claim->uid, dev->base.nid, name));
}

static bool
holds(const struct ul_shm_names *names, enum ul_shm_name name)
{
	for (unsigned i = 0; i < names->count; i++)
		if (names->claims[i].sock[name] >= 0)
			return true;
	return false;
}

static bool
is_another_users(const struct ul_shm_dev *dev, uid_t uid)
{
	struct ucred holder;
	int sock = connect_as(&dev->names, uid, dev->base.nid, UL_SHM_NAME_OWNER, &holder);
	bool refused = sock == -EACCES;

	ul_close(&sock);
	return refused;
}

/* Skip an id under which another user has the NID: every rootless container has a user 0. */
int
ul_shm_names_claim(struct ul_shm_dev *dev)
{
	struct ul_shm_names *names = &dev->names;

	for (unsigned i = 0; i < names->count; i++) {
		int rc = take(dev, &names->claims[i], UL_SHM_NAME_OWNER);

		if (rc != 0 &&
		    !(rc == -EADDRINUSE && is_another_users(dev, names->claims[i].uid))) {
			ul_shm_names_release(dev);
			return rc;
		}
	}
	return holds(names, UL_SHM_NAME_OWNER) ? 0 : -EADDRINUSE;
}

int
ul_shm_names_listen(struct ul_shm_dev *dev)
{
	struct ul_shm_names *names = &dev->names;
	int rc = holds(names, UL_SHM_NAME_OWNER) ? 0 : ul_shm_names_claim(dev);

	for (unsigned i = 0; i < names->count && rc == 0; i++)
		if (names->claims[i].sock[UL_SHM_NAME_OWNER] >= 0)
			rc = take(dev, &names->claims[i], UL_SHM_NAME_LISTENER);
	return rc;
}

void
ul_shm_names_release(struct ul_shm_dev *dev)
{
	for (unsigned i = 0; i < dev->names.count; i++) {
		for (unsigned name = UL_SHM_NAME_COUNT; name-- > 0;) {
			int *sock = &dev->names.claims[i].sock[name];

			if (*sock >= 0)
				ul_shm_watch(dev, EPOLL_CTL_DEL, *sock, 0, NULL);
			ul_close(sock);
		}
	}
}

void
ul_shm_names_follow_user(struct ul_shm_dev *dev)
{
	struct ul_shm_names *names = &dev->names;
	unsigned first_new = names->count;
	uid_t user = geteuid();
	int rc = 0;

	/* Ignore a change of only the effective id, as by a file server acting for a client. */
	if (user == names->user || user != getuid())
		return;
	add_user(names);
	if (!holds(names, UL_SHM_NAME_OWNER))
		return;
	for (unsigned i = first_new; i < names->count && rc == 0; i++)
		rc = take(dev, &names->claims[i], UL_SHM_NAME_OWNER);
	if (rc == 0 && holds(names, UL_SHM_NAME_LISTENER))
		rc = ul_shm_names_listen(dev);
	if (rc != 0)
		ul_log(ULNET_LOG_WARNING,
		       "%s: this process now runs as user %u, whose other processes cannot reach "
		       "it "
		       "(%s): add the net after changing user",
		       dev->base.name, user, strerror(-rc));
}
