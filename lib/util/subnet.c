/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two network devices on one subnet. Linux routes by the destination alone, and answers ARP for any
 * local address on any device, so by default one device carries the traffic of both addresses.
 *
 * Binding sockets to their device is no cure: they would then refuse the packets that ARP has
 * brought to the other. So this file only says what the administrator must set.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/log.h"
#include "util/netdev.h"
#include "util/netlink.h"
#include "util/os.h"

/* A device's routing table is this plus its index, which is clear of the reserved tables. */
#define FIRST_TABLE 1000

struct subnet {
	struct ul_netlink_address *all;
	int count;
	const struct ul_netlink_address *own;
	char name[IF_NAMESIZE];
	char other[IF_NAMESIZE]; /* a second device on it, or "" */
	bool other_answers_arp;  /* for our address */
};

static struct ul_ip
network_of(struct ul_ip ip, unsigned prefix)
{
	for (unsigned bit = prefix; bit < 8 * sizeof(ip.bytes); bit++)
		ip.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
	return ip;
}

static bool
is_equal(struct ul_ip a, struct ul_ip b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static const struct ul_netlink_address *
find_local(const struct subnet *subnet, struct ul_ip ip)
{
	for (int i = 0; i < subnet->count; i++)
		if (is_equal(subnet->all[i].ip, ip))
			return &subnet->all[i];
	return NULL;
}

static int
arp_setting(const char *device, const char *name)
{
	return UL_MAX(ul_read_number(0, "/proc/sys/net/ipv4/conf/all/%s", name),
		      ul_read_number(0, "/proc/sys/net/ipv4/conf/%s/%s", device, name));
}

/* With arp_filter a device answers only if the route leaves by it, which is checked apart. */
static bool
answers_for_others(const char *device)
{
	int ignore = arp_setting(device, "arp_ignore");

	return (ignore == 0 || ignore == 3) && arp_setting(device, "arp_filter") == 0;
}

/* An address with a full prefix has no subnet. */
static bool
is_on_subnet(const struct ul_netlink_address *one, const struct ul_netlink_address *own)
{
	unsigned prefix = UL_MIN(one->prefix, own->prefix);

	return UL_MAX(one->prefix, own->prefix) < 8 * ul_ip_size(&own->ip) &&
	       is_equal(network_of(one->ip, prefix), network_of(own->ip, prefix));
}

static void
find_other(struct subnet *subnet)
{
	for (int i = 0; i < subnet->count && !subnet->other_answers_arp; i++) {
		const struct ul_netlink_address *one = &subnet->all[i];
		char name[IF_NAMESIZE];
		unsigned flags;

		if (one->index == subnet->own->index || !is_on_subnet(one, subnet->own) ||
		    ul_netlink_device(one->index, name, &flags) != 0 ||
		    (flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		memcpy(subnet->other, name, sizeof(name));
		subnet->other_answers_arp = one->ip.family == AF_INET && !(flags & IFF_NOARP) &&
					    answers_for_others(name);
	}
}

/* Whether packets to some neighbour leave by another device. */
static bool
is_misrouted(const struct subnet *subnet)
{
	const struct ul_netlink_address *own = subnet->own;
	struct ul_ip to = network_of(own->ip, own->prefix);
	uint8_t *last = &to.bytes[ul_ip_size(&to) - 1];
	int index;

	do
		++*last;
	while (find_local(subnet, to) != NULL && *last != UINT8_MAX);
	if (!is_equal(network_of(to, own->prefix), network_of(own->ip, own->prefix)))
		return false;
	index = ul_netlink_route(&own->ip, &to);
	return index > 0 && index != own->index;
}

/* The route is given even where it is right by chance: a link that comes up changes the order. */
static int
advise(const struct subnet *subnet)
{
	const struct ul_netlink_address *own = subnet->own;
	struct ul_ip network = network_of(own->ip, own->prefix);
	const char *ip = own->ip.family == AF_INET ? "ip" : "ip -6";
	char address[INET6_ADDRSTRLEN], net[INET6_ADDRSTRLEN], arp[128] = "";
	int table = FIRST_TABLE + own->index;

	inet_ntop(own->ip.family, own->ip.bytes, address, sizeof(address));
	inet_ntop(own->ip.family, network.bytes, net, sizeof(net));
	if (subnet->other_answers_arp)
		snprintf(arp, sizeof(arp),
			 "; sysctl net/ipv4/conf/%s/arp_ignore=1 net/ipv4/conf/%s/arp_ignore=1",
			 subnet->name, subnet->other);
	return UL_FAIL(-EXDEV,
		       "%s shares its subnet with %s, which may carry the traffic of %s: run `%s "
		       "route replace %s/%u dev %s table %d; %s rule add from %s table %d%s`",
		       subnet->name, subnet->other, address, ip, net, own->prefix, subnet->name,
		       table, ip, address, table, arp);
}

int
ul_subnet_check(uint32_t address)
{
	struct ul_ip ip = ul_ip_of(address);
	struct subnet subnet = {0};
	unsigned flags;
	int rc = 0;

	subnet.count = ul_netlink_addresses(ip.family, &subnet.all);
	subnet.own = find_local(&subnet, ip);
	if (subnet.own != NULL && ul_netlink_device(subnet.own->index, subnet.name, &flags) == 0 &&
	    (flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
		find_other(&subnet);
		if (subnet.other[0] != '\0' && (subnet.other_answers_arp || is_misrouted(&subnet)))
			rc = advise(&subnet);
	}
	free(subnet.all);
	return rc;
}
