/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking rtnetlink, and hearing its events. */
#include "util/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REPLY_SIZE 32768 /* the most that the kernel puts in one datagram of a dump */
#define DUMP_ATTEMPTS 8

union request {
	struct nlmsghdr head;
	char room[128];
};

struct ul_ip
ul_ip_of(uint32_t address)
{
	struct ul_ip ip = {.family = ul_inet_is_token(address) ? AF_INET6 : AF_INET};
	uint32_t words[4] = {address};

	if (ip.family == AF_INET6)
		ul_inet6_lookup(address, words);
	ul_inet6_to_bytes(ip.bytes, words);
	return ip;
}

uint32_t
ul_ip_address(const struct ul_ip *ip)
{
	union ul_sockaddr from = {.any.sa_family = ip->family};

	memcpy(ip->family == AF_INET ? (void *)&from.ipv4.sin_addr : &from.ipv6.sin6_addr,
	       ip->bytes, ul_ip_size(ip));
	return ul_sockaddr_address(&from);
}

/* Returns the request's own header, which is zeroed. */
static void *
begin(union request *request, uint16_t type, uint16_t flags, size_t header_size)
{
	memset(request, 0, sizeof(*request));
	mnl_nlmsg_put_header(request);
	request->head.nlmsg_type = type;
	request->head.nlmsg_flags = NLM_F_REQUEST | flags;
	return mnl_nlmsg_put_extra_header(&request->head, header_size);
}

/* Call @fn for each message of the reply. -EINTR means that the table changed during a dump. */
static int
ask(const union request *request, mnl_cb_t fn, void *arg)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	void *reply = socket != NULL ? malloc(REPLY_SIZE) : NULL;
	int rc = MNL_CB_ERROR;

	if (reply != NULL && mnl_socket_sendto(socket, request, request->head.nlmsg_len) > 0)
		rc = MNL_CB_OK;
	while (rc == MNL_CB_OK) {
		ssize_t size = TEMP_FAILURE_RETRY(mnl_socket_recvfrom(socket, reply, REPLY_SIZE));

		rc = size > 0 ? mnl_cb_run(reply, (size_t)size, 0, 0, fn, arg) : MNL_CB_ERROR;
	}
	rc = rc == MNL_CB_STOP ? 0 : -errno;
	free(reply);
	if (socket != NULL)
		mnl_socket_close(socket);
	return rc;
}

struct search {
	uint16_t type;
	const struct nlattr *found;
};

static int
match_attribute(const struct nlattr *attribute, void *arg)
{
	struct search *search = arg;

	if (mnl_attr_get_type(attribute) != search->type)
		return MNL_CB_OK;
	search->found = attribute;
	return MNL_CB_STOP;
}

static const struct nlattr *
attribute_of(const struct nlmsghdr *message, unsigned header_size, uint16_t type)
{
	struct search search = {.type = type};

	mnl_attr_parse(message, header_size, match_attribute, &search);
	return search.found;
}

struct addresses {
	struct ul_netlink_address *at;
	size_t count, room;
	uint8_t family;
};

/* On a point-to-point device IFA_ADDRESS is the far end, and IFA_LOCAL is ours. */
static int
add_address(const struct nlmsghdr *message, void *arg)
{
	const struct ifaddrmsg *head = mnl_nlmsg_get_payload(message);
	const struct nlattr *value = attribute_of(message, sizeof(*head), IFA_LOCAL);
	const struct nlattr *label = attribute_of(message, sizeof(*head), IFA_LABEL);
	struct addresses *list = arg;
	struct ul_netlink_address *one;

	if (value == NULL)
		value = attribute_of(message, sizeof(*head), IFA_ADDRESS);
	if (value == NULL || head->ifa_family != list->family)
		return MNL_CB_OK;
	if (list->count == list->room) {
		one = reallocarray(list->at, 2 * list->room + 16, sizeof(*one));
		if (one == NULL)
			return MNL_CB_ERROR;
		list->at = one;
		list->room = 2 * list->room + 16;
	}
	one = &list->at[list->count++];
	*one = (struct ul_netlink_address){
		.ip.family = head->ifa_family,
		.prefix = head->ifa_prefixlen,
		.tentative = head->ifa_flags & IFA_F_TENTATIVE,
		.index = (int)head->ifa_index,
	};
	memcpy(one->ip.bytes, mnl_attr_get_payload(value), ul_ip_size(&one->ip));
	if (label != NULL)
		snprintf(one->label, sizeof(one->label), "%s", mnl_attr_get_str(label));
	return MNL_CB_OK;
}

int
ul_netlink_addresses(uint8_t family, struct ul_netlink_address **all)
{
	struct addresses list = {.family = family};
	union request request;
	struct ifaddrmsg *head = begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(*head));
	int rc = -EINTR;

	head->ifa_family = family;
	for (unsigned i = 0; i < DUMP_ATTEMPTS && rc == -EINTR; i++) {
		list.count = 0;
		rc = ask(&request, add_address, &list);
	}
	*all = list.at;
	return rc != 0 ? rc : (int)list.count;
}

struct device {
	char name[IF_NAMESIZE];
	unsigned flags;
};

static int
read_device(const struct nlmsghdr *message, void *arg)
{
	const struct ifinfomsg *head = mnl_nlmsg_get_payload(message);
	const struct nlattr *name = attribute_of(message, sizeof(*head), IFLA_IFNAME);
	struct device *device = arg;

	device->flags = head->ifi_flags;
	if (name != NULL)
		snprintf(device->name, sizeof(device->name), "%s", mnl_attr_get_str(name));
	return MNL_CB_STOP;
}

int
ul_netlink_device(int index, char name[IF_NAMESIZE], unsigned *flags)
{
	struct device device = {0};
	union request request;
	struct ifinfomsg *head = begin(&request, RTM_GETLINK, 0, sizeof(*head));
	int rc;

	head->ifi_index = index;
	rc = ask(&request, read_device, &device);
	memcpy(name, device.name, IF_NAMESIZE);
	*flags = device.flags;
	return rc;
}

static int
read_route(const struct nlmsghdr *message, void *index)
{
	const struct nlattr *device = attribute_of(message, sizeof(struct rtmsg), RTA_OIF);

	if (device != NULL)
		*(int *)index = (int)mnl_attr_get_u32(device);
	return MNL_CB_STOP;
}

int
ul_netlink_route(const struct ul_ip *from, const struct ul_ip *to)
{
	union request request;
	struct rtmsg *head = begin(&request, RTM_GETROUTE, 0, sizeof(*head));
	int index = -ENETUNREACH, rc;

	head->rtm_family = to->family;
	head->rtm_src_len = head->rtm_dst_len = (uint8_t)(8 * ul_ip_size(to));
	mnl_attr_put(&request.head, RTA_SRC, ul_ip_size(from), from->bytes);
	mnl_attr_put(&request.head, RTA_DST, ul_ip_size(to), to->bytes);
	rc = ask(&request, read_route, &index);
	return rc != 0 ? rc : index;
}

int
ul_netlink_watch(void)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE), rc;

	if (fd >= 0 && bind(fd, (const struct sockaddr *)&groups, sizeof(groups)) == 0)
		return fd;
	rc = -errno;
	if (fd >= 0)
		close(fd);
	return rc;
}

/*
 * Each event is a datagram of its own. Only its start is read, since the caller asks for the state:
 * that also serves after ENOBUFS, which reports that events were lost.
 */
int
ul_netlink_next_change(int fd)
{
	struct {
		struct nlmsghdr head;
		union {
			struct ifinfomsg device;
			struct ifaddrmsg address;
		};
	} event = {0};

	if (recv(fd, &event, sizeof(event), 0) < 0)
		return errno == ENOBUFS ? 0 : -EAGAIN;
	if (event.head.nlmsg_type == RTM_NEWADDR || event.head.nlmsg_type == RTM_DELADDR)
		return (int)event.address.ifa_index;
	return event.device.ifi_index;
}
