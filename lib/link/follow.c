/* SPDX-License-Identifier: BSD-3-Clause */
/* Following the network devices that have the NIs' addresses. */
#include "link/follow.h"

#include "link/link.h"

#define CHANGE_BUDGET 256
/* After a look-up has failed, as it does when descriptors have run out. */
#define RETRY_MS 250

#define CALL(runtime, name, ...) ops_of(runtime)->name((runtime)->env.ctx, ##__VA_ARGS__)

static const struct ul_netdev_ops *
ops_of(const struct ul_runtime *runtime)
{
	return runtime->env.netdevs != NULL ? runtime->env.netdevs : &ul_native_netdevs;
}

int
ul_follow_find(const struct ulnet_net *ni, struct ul_netdev *found)
{
	return CALL(ni->runtime, find, (uint32_t)ni->nid, found);
}

static void
check_subnet(struct ulnet_net *ni)
{
	if (CALL(ni->runtime, check_subnet, (uint32_t)ni->nid) != 0)
		UL_CONTROL_LOG(ni, ULNET_LOG_WARNING, "%s", ulnet_last_error());
}

/* Returns false, with ni->netdev unchanged, if the look-up has to be repeated. */
static bool
look_up(struct ulnet_net *ni)
{
	struct ul_netdev found;
	int rc = ul_follow_find(ni, &found);

	if (rc != 0 && rc != -ENODEV) {
		ul_timer_start(&ni->runtime->control.timers, &ni->look_up_again, RETRY_MS);
		return false;
	}
	/* An NI that has lost its address still shows the name of its last device. */
	if (rc == -ENODEV) {
		ni->netdev.index = 0;
		ni->netdev.up = false;
		return true;
	}
	/* Linux drops the routes of a device that is set down, so each return needs a check. */
	if (found.up && (!ni->netdev.up || ni->netdev.index != found.index))
		check_subnet(ni);
	ni->netdev = found;
	ni->prefix = found.prefix;
	return true;
}

static void
update(struct ul_timer *timer)
{
	struct ulnet_net *ni = UL_CONTAINER(timer, struct ulnet_net, look_up_again);

	if (look_up(ni))
		ni->link->netdev_changed(ni);
}

int
ul_follow_hold(struct ulnet_net *ni)
{
	struct ul_links *links = ul_links_of(ni->runtime);

	if (!ul_net_type_is_ip(ul_nid_type(ni->nid)))
		return 0;
	if (links->followed == 0) {
		int fd = CALL(ni->runtime, watch);

		if (fd < 0)
			return UL_FAIL(fd, "cannot create a netlink socket for %s: %s%s",
				       UL_NID_TEXT(ni->nid), strerror(-fd),
				       fd == -EMFILE || fd == -ENFILE ? "; raise `ulimit -n`" : "");
		links->follow_fd = fd;
		ul_control_watch(ni->runtime, fd);
	}
	links->followed++;
	ni->is_followed = true;
	ul_timer_init(&ni->look_up_again, update);
	return 0;
}

void
ul_follow_release(struct ulnet_net *ni)
{
	struct ul_links *links = ul_links_of(ni->runtime);

	if (!ni->is_followed)
		return;
	ni->is_followed = false;
	ul_timer_stop(&ni->look_up_again);
	if (--links->followed != 0)
		return;
	ul_control_unwatch(ni->runtime, links->follow_fd);
	CALL(ni->runtime, unwatch, links->follow_fd);
}

void
ul_follow_start(struct ulnet_net *ni)
{
	if (ni->is_followed)
		look_up(ni);
}

/* An address that no device has may appear on any. */
static uint32_t
concerned_by(const struct ul_links *links, int index)
{
	uint32_t mask = 0;

	UL_NI_FOREACH(ni, links)
		if (ni->is_followed &&
		    (index == 0 || ni->netdev.index == 0 || ni->netdev.index == index))
			mask |= 1U << ni->index;
	return mask;
}

unsigned
ul_follow_step(struct ul_links *links)
{
	uint32_t changed = 0;
	unsigned work = 0;

	for (; links->followed != 0 && work < CHANGE_BUDGET; work++) {
		int index = CALL(&links->mem.runtime, next_change, links->follow_fd);

		if (index < 0)
			break;
		changed |= concerned_by(links, index);
	}
	for (; changed != 0; changed &= changed - 1)
		update(&links->nis[__builtin_ctz(changed)]->look_up_again);
	return work;
}

bool
ul_follow_has_spare(const struct ulnet_net *ni)
{
	UL_NI_FOREACH(other, ul_links_of(ni->runtime))
		if (other != ni && other->up && ul_nid_net(other->nid) == ul_nid_net(ni->nid))
			return true;
	return false;
}

int
ulnet_net_check_subnet(const struct ulnet_nid *nid)
{
	if (nid == NULL || !ul_nid_is_single(nid))
		return UL_FAIL(-EINVAL, "ulnet_net_check_subnet() needs a NID");
	return ul_net_type_is_ip(nid->type) ? ul_subnet_check((uint32_t)ul_nid_pack(nid)) : 0;
}
