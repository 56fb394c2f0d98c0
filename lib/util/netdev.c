/* SPDX-License-Identifier: BSD-3-Clause */
/* The network device that has an address, on Linux. */
#include "util/netdev.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/netlink.h"
#include "util/os.h"

static bool
has_address(const struct ul_netlink_address *entry, uint32_t address, const struct ul_ip *ip)
{
	if (ul_inet_is_loopback(address))
		return entry->ip.bytes[0] == IN_LOOPBACKNET;
	return memcmp(&entry->ip, ip, sizeof(*ip)) == 0;
}

static int
describe(const struct ul_netlink_address *entry, struct ul_netdev *found)
{
	unsigned flags;
	int rc = ul_netlink_device(entry->index, found->name, &flags);

	if (rc != 0)
		return rc;
	found->prefix = entry->prefix;
	found->index = entry->index;
	found->node = ul_read_number(-1, "/sys/class/net/%s/device/numa_node", found->name);
	found->up = (flags & IFF_RUNNING) && !entry->tentative;
	if (entry->label[0] != '\0')
		memcpy(found->name, entry->label, IF_NAMESIZE);
	return 0;
}

/* Of two devices with the address, as while it moves, one that is up is preferred. */
static int
find(void *ctx, uint32_t address, struct ul_netdev *found)
{
	struct ul_ip ip = ul_ip_of(address);
	struct ul_netlink_address *all;
	int count = ul_netlink_addresses(ip.family, &all), rc = count < 0 ? count : -ENODEV;

	(void)ctx;
	for (int i = 0; i < count && (rc != 0 || !found->up); i++)
		if (has_address(&all[i], address, &ip))
			rc = describe(&all[i], found);
	free(all);
	return rc;
}

/* Linux keeps using the routes of a device that has lost its carrier. */
int
ul_netdev_toward(uint32_t to, uint32_t port, uint32_t *address)
{
	const struct ul_ip peer = ul_ip_of(to);
	struct ul_netlink_address *all;
	struct ul_netdev device;
	int rc = ul_inet_source(to, port, address), count;

	if (rc != 0 || find(NULL, *address, &device) != 0 || device.up)
		return rc;
	count = ul_netlink_addresses(peer.family, &all);
	for (int i = 0; i < count; i++) {
		uint32_t other;

		if (describe(&all[i], &device) != 0 || !device.up ||
		    ul_netlink_route(&all[i].ip, &peer) != device.index)
			continue;
		other = ul_ip_address(&all[i].ip);
		if (other != UL_INET6_NONE) {
			*address = other;
			break;
		}
	}
	free(all);
	return 0;
}

static int
check_subnet(void *ctx, uint32_t address)
{
	(void)ctx;
	return ul_subnet_check(address);
}

static int
watch(void *ctx)
{
	(void)ctx;
	return ul_netlink_watch();
}

static int
next_change(void *ctx, int fd)
{
	(void)ctx;
	return ul_netlink_next_change(fd);
}

static void
unwatch(void *ctx, int fd)
{
	(void)ctx;
	close(fd);
}

const struct ul_netdev_ops ul_native_netdevs = {
	.find = find,
	.check_subnet = check_subnet,
	.watch = watch,
	.next_change = next_change,
	.unwatch = unwatch,
};
