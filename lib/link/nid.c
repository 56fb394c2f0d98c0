/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs as text. */
#include "link/nid.h"

#include <stdio.h>
#include <strings.h>

#include "util/log.h"
#include "util/ranges.h"

#define BLANKS " \t\r\n"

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

int
ulnet_nid_parse(const char *text, struct ulnet_nid *nid)
{
	uint32_t net = (uint32_t)ULNET_NET_TCP << 16, addr, process = 0;
	const char *at, *end, *host;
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
	end = ip ? parse_ipv4(host, &addr) : ul_number_parse(host, UINT32_MAX, &addr);
	if (end == NULL || (at != NULL ? end != at : !is_blank(end)))
		return UL_FAIL(-EINVAL, "'%.64s' is not a NID: write %s", text,
			       at == NULL ? "ADDRESS@NET, such as 7@shm or 192.0.2.1@o2ib"
			       : ip       ? "an IPv4 address before the @"
					  : "a number below 2^32 before the @");
	*nid = ul_nid_unpack((uint64_t)net << 32 | addr);
	nid->process = process;
	return 0;
}

const char *
ulnet_nid_format(const struct ulnet_nid *nid, char *text, size_t size)
{
	const char *name = NULL;
	char number[8] = "", process[16] = "";
	uint32_t addr;

	if (text == NULL)
		return "";
	if (nid == NULL || !ul_nid_is_single(nid)) {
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
	if (name == NULL)
		snprintf(text, size, "%x@<%u:%u>", addr, nid->type, nid->number);
	else if (ul_net_type_is_ip(nid->type))
		snprintf(text, size, "%s%u.%u.%u.%u@%s%s", process, addr >> 24, addr >> 16 & 0xff,
			 addr >> 8 & 0xff, addr & 0xff, name, number);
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
