/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs as text. */
#include "link/nid.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>

#include "util/inet.h"
#include "util/log.h"
#include "util/ranges.h"

#define BLANKS " \t\r\n"
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static const struct {
	const char *name;
	unsigned type;
} net_types[] = {
	{"tcp", ULNET_NET_TCP},
	{"o2ib", ULNET_NET_O2IB},
	{"lo", ULNET_NET_LO},
	{"shm", ULNET_NET_SHM},
};

static bool
is_blank(const char *text)
{
	return text[strspn(text, BLANKS)] == '\0';
}

int
ul_net_name_parse(const char *text, uint32_t *net)
{
	for (size_t i = 0; i < UL_COUNT(net_types); i++) {
		size_t length = strlen(net_types[i].name);
		const char *end = text;
		uint32_t number = 0;

		if (strncasecmp(text, net_types[i].name, length) != 0)
			continue;
		end += length;
		if (!is_blank(end))
			end = ul_number_parse(end, UINT16_MAX, &number);
		if (end == NULL || !is_blank(end))
			break;
		*net = net_types[i].type << 16 | number;
		return 0;
	}
	return UL_FAIL(-EINVAL, "the net must be shm, o2ib, tcp or lo, with a number up to 65535 "
				"after it or none");
}

static const char *
parse_ipv4(const char *text, uint32_t *addr)
{
	*addr = 0;
	for (unsigned i = 0; i < 4; i++) {
		uint32_t byte;

		if (i > 0 && *text++ != '.')
			return NULL;
		text = ul_number_parse(text, UINT8_MAX, &byte);
		if (text == NULL)
			return NULL;
		*addr = *addr << 8 | byte;
	}
	return text;
}

const char *
ul_nid_check(const struct ulnet_nid *nid)
{
	if (nid->type == ULNET_NET_ANY || nid->type >= UL_NID_PROCESS_FLAG)
		return "it has no type of net";
	if (nid->process > (ul_net_type_is_ip(nid->type) ? ULNET_MAX_PROCESS : 0))
		return "its process number is out of range";
	if (!ul_nid_is_ipv6(nid))
		return ul_net_type_is_ip(nid->type) && ul_inet_is_token(nid->addr[0])
			       ? "it is a multicast address"
			       : NULL;
	if (nid->type == ULNET_NET_TCP)
		return ul_inet6_check(nid->addr);
	return nid->type == ULNET_NET_O2IB ? UL_NO_IPV6_ON_O2IB : "its address is too long";
}

/* Returns NULL, or why @text is no IPv6 address for a NID. */
static const char *
parse_ipv6(const char *text, size_t length, uint32_t addr[4])
{
	char copy[INET6_ADDRSTRLEN];
	struct in6_addr bytes;

	snprintf(copy, sizeof(copy), "%.*s", (int)UL_MIN(length, sizeof(copy)), text);
	if (length >= sizeof(copy) || inet_pton(AF_INET6, copy, &bytes) != 1)
		return "write an IPv6 address as in 2001:db8::1@tcp, without brackets or a zone";
	ul_inet6_from_bytes(addr, &bytes);
	return ul_inet6_check(addr);
}

/* Read what stands before the @ into @nid, which has its net. Returns NULL, or what is wrong. */
static const char *
parse_address(const char *text, const char *at, struct ulnet_nid *nid)
{
	size_t length = at != NULL ? (size_t)(at - text) : strcspn(text, BLANKS);
	bool ip = ul_net_type_is_ip(nid->type), whole = at != NULL || is_blank(text + length);
	const char *end;

	if (ip && whole && memchr(text, ':', length) != NULL)
		return parse_ipv6(text, length, nid->addr);
	end = ip ? parse_ipv4(text, &nid->addr[0])
		 : ul_number_parse(text, UINT32_MAX, &nid->addr[0]);
	if (whole && end == text + length)
		return NULL;
	if (at == NULL)
		return "write ADDRESS@NET, such as 7@shm or 192.0.2.1@o2ib";
	return ip ? "write an IP address before the @" : "write a number below 2^32 before the @";
}

int
ulnet_nid_parse(const char *text, struct ulnet_nid *nid)
{
	uint32_t net = (uint32_t)ULNET_NET_TCP << 16, process = 0;
	const char *at, *end, *host, *problem;
	struct ulnet_nid parsed;
	bool ip;

	if (text == NULL || nid == NULL)
		return UL_FAIL(-EINVAL, "ulnet_nid_parse() needs a text and a place for the NID");
	text += strspn(text, BLANKS);
	at = strchr(text, '@');
	if (at != NULL && ul_net_name_parse(at + 1, &net) != 0)
		return UL_FAIL(-EINVAL, "'%.64s' is not a NID: %s", text, ulnet_last_error());
	ip = ul_net_type_is_ip(net >> 16);
	host = text;
	if (*text == 'U' || *text == 'u') {
		end = ul_number_parse(text + 1, ULNET_MAX_PROCESS, &process);
		if (end != NULL && *end == '-' && process != 0 && ip)
			host = end + 1;
		else if (text[1] >= '0' && text[1] <= '9')
			return UL_FAIL(
				-EINVAL,
				"'%.64s' is not a NID: write a process on tcp or o2ib as U1- "
				"to U%d- before the address",
				text, ULNET_MAX_PROCESS);
	}
	parsed = ul_nid_unpack((uint64_t)net << 32);
	parsed.process = process;
	problem = parse_address(host, at, &parsed);
	if (problem == NULL)
		problem = ul_nid_check(&parsed);
	if (problem != NULL)
		return UL_FAIL(-EINVAL, "'%.64s' is not a NID: %s", text, problem);
	*nid = parsed;
	return 0;
}

/* getaddrinfo() takes "192.0.2" and "0x7f000001" for addresses; they are mistakes here. */
static bool
is_host_name(const char *name)
{
	const char *dot = strrchr(name, '.'),
		   *last = dot != NULL && dot[1] != '\0' ? dot + 1 : name;

	return name[strspn(name, NAME_CHARS)] == '\0' &&
	       last[strspn(last, "0123456789.")] != '\0' &&
	       inet_aton(name, &(struct in_addr){0}) == 0;
}

/* The first IPv4 address of the host, or else on tcp the first IPv6 address that a NID can have. */
static bool
choose_address(const struct addrinfo *list, struct ulnet_nid *nid)
{
	bool found = false;

	for (; list != NULL; list = list->ai_next) {
		const struct sockaddr_in *sin = (const void *)list->ai_addr;
		const struct sockaddr_in6 *sin6 = (const void *)list->ai_addr;
		struct ulnet_nid one = {.type = nid->type, .number = nid->number};

		if (list->ai_family == AF_INET)
			one.addr[0] = ntohl(sin->sin_addr.s_addr);
		else
			ul_inet6_from_bytes(one.addr, &sin6->sin6_addr);
		if (ul_nid_check(&one) != NULL || (found && list->ai_family != AF_INET))
			continue;
		*nid = one;
		found = true;
		if (list->ai_family == AF_INET)
			break;
	}
	return found;
}

int
ulnet_nid_resolve(const char *text, struct ulnet_nid *nid)
{
	uint32_t net = (uint32_t)ULNET_NET_TCP << 16;
	int rc = ulnet_nid_parse(text, nid);
	struct ulnet_nid found;
	struct addrinfo *list;
	char name[NI_MAXHOST];
	const char *at;
	bool usable;

	if (rc == 0 || text == NULL || nid == NULL)
		return rc;
	text += strspn(text, BLANKS);
	at = strchr(text, '@');
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(text, at != NULL ? "@" : BLANKS), text);
	if (!is_host_name(name) ||
	    (at != NULL ? ul_net_name_parse(at + 1, &net) != 0 : !is_blank(text + strlen(name))) ||
	    !ul_net_type_is_ip(net >> 16))
		return ulnet_nid_parse(text, nid);
	rc = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
	if (rc != 0)
		return UL_FAIL(-EINVAL,
			       "'%.64s' is not a NID: no host has that name (%s); write "
			       "ADDRESS@NET, such as 7@shm or 192.0.2.1@o2ib",
			       text, gai_strerror(rc));
	found = ul_nid_unpack((uint64_t)net << 32);
	usable = choose_address(list, &found);
	freeaddrinfo(list);
	if (!usable)
		return UL_FAIL(-EINVAL,
			       "'%.64s' is not a NID: that host has no address for the net", text);
	*nid = found;
	return 0;
}

const char *
ulnet_nid_format(const struct ulnet_nid *nid, char *text, size_t size)
{
	const char *name = NULL;
	char number[8] = "", process[16] = "", ip[INET6_ADDRSTRLEN];
	struct in6_addr bytes;
	uint32_t addr;

	if (text == NULL)
		return "";
	/* A NID with a wrong address is still shown, for the message that refuses it. */
	if (nid == NULL || nid->type == ULNET_NET_ANY ||
	    (!ul_nid_is_short(nid) &&
	     (!ul_net_type_is_ip(nid->type) || nid->process > ULNET_MAX_PROCESS))) {
		snprintf(text, size, "<?>");
		return text;
	}
	addr = nid->addr[0];
	for (size_t i = 0; i < UL_COUNT(net_types); i++)
		if (net_types[i].type == nid->type)
			name = net_types[i].name;
	if (nid->number != 0)
		snprintf(number, sizeof(number), "%u", nid->number);
	if (nid->process != 0)
		snprintf(process, sizeof(process), "U%u-", nid->process);
	ul_inet6_to_bytes(&bytes, nid->addr);
	if (name == NULL)
		snprintf(text, size, "%x@<%u:%u>", addr, nid->type, nid->number);
	else if (ul_net_type_is_ip(nid->type))
		snprintf(
			text, size, "%s%s@%s%s", process,
			inet_ntop(ul_nid_is_ipv6(nid) ? AF_INET6 : AF_INET, &bytes, ip, sizeof(ip)),
			name, number);
	else
		snprintf(text, size, "%u@%s%s", addr, name, number);
	return text;
}

const char *
ul_nid_format(uint64_t nid, char text[ULNET_NID_STRLEN])
{
	struct ulnet_nid unpacked = ul_nid_unpack(nid);

	return ulnet_nid_format(&unpacked, text, ULNET_NID_STRLEN);
}

bool
ulnet_nid_equal(const struct ulnet_nid *a, const struct ulnet_nid *b)
{
	return a != NULL && b != NULL && memcmp(a, b, sizeof(*a)) == 0;
}

bool
ulnet_nid_has_address(const struct ulnet_nid *nid)
{
	return nid != NULL && (nid->addr[0] != 0 || ul_nid_is_ipv6(nid));
}

bool
ulnet_nid_is_ipv6(const struct ulnet_nid *nid)
{
	return nid != NULL && ul_nid_is_ipv6(nid);
}

bool
ulnet_nid_is_external(const struct ulnet_nid *nid)
{
	static const uint32_t loopback6[4] = {0, 0, 0, 1};

	if (nid == NULL || !ul_net_type_is_ip(nid->type))
		return false;
	return ul_nid_is_ipv6(nid) ? memcmp(nid->addr, loopback6, sizeof(loopback6)) != 0
				   : !ul_inet_is_loopback(nid->addr[0]);
}
