/* SPDX-License-Identifier: BSD-3-Clause */
/* The one table of tunables, which drives their parsing, checking and description. */
#include "link/tunables.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/net.h>

#include "util/log.h"
#include "util/ranges.h"
#include "util/sized.h"

#define DAY_MS (24 * 3600 * 1000)
#define SETTING_SIZE 512
#define TCP_SERVICE 988
#define UNSET UINT32_MAX

enum kind {
	NUMBER,
	SECONDS, /* kept in milliseconds */
	CHOICE,
	CORES,
};

struct tunable {
	const char *name;
	size_t offset;
	enum kind kind;
	uint32_t min, max;
	uint32_t initial; /* allowed even if it is below min */
	const char *help;
	const char *const *choices;
	bool live; /* it may change while the net is in use */
};

static const char *const registrations[] = {"auto", "fastreg", "cached", "once", "global", NULL};
static const char *const orderings[] = {"auto", "on", "off", NULL};
static const char *const drivers[] = {"auto", "mlx5", "verbs", NULL};

#define FIELD(member) .name = #member, offsetof(struct ul_tunables, member)

static const struct tunable table[] = {
	{FIELD(service), NUMBER, 1, 65535, 987,
	 "Port to listen on and to dial. On tcp the default is 988."},
	{FIELD(peer_credits), NUMBER, 4, 255, 0,
	 "Queue depth of a connection. With 0 a kernel is offered 8, ulnet gets 128 (255 on "
	 "shm), and any peer may ask for as much. No effect on tcp."},
	{FIELD(peer_credits_hiw), NUMBER, 1, 254, 0,
	 "Credits owed at which a NOOP returns them, scaled to the agreed depth and at least half "
	 "of it. On shm at most 64."},
	{FIELD(credits), NUMBER, 1, 1048576, 256,
	 "Rendezvous that this node has under way on the net, divided among the cores. A "
	 "connection may always have one, or five with a ulnet peer. No effect on tcp."},
	{FIELD(concurrent_sends), NUMBER, 1, 1048576, 0,
	 "Rendezvous that this node has under way on one connection, kept between five and twice "
	 "the queue depth. 0 means the most."},
	{FIELD(conns_per_peer), NUMBER, 1, 127, 1,
	 "Connections that each core dials to a peer. With a kernel on tcp, the pairs of bulk "
	 "sockets that the cores share. It can change at run time.",
	 .live = true},
	{FIELD(max_immediate), NUMBER, 0, 32768, 32768,
	 "Largest payload sent inside a message; larger ones go by rendezvous. A connection may "
	 "allow less: 3976 with a kernel, and a little over 8 KiB on an RDMA device."},
	{FIELD(cksum), NUMBER, 0, 1, 0, "Verify message checksums, and send them to ulnet peers."},
	{FIELD(extensions), NUMBER, 0, 1, 1,
	 "Use ulnet's extensions with peers that have them. With 0 it behaves as a kernel node."},
	{FIELD(require_privileged_port), NUMBER, 0, 1, 0,
	 "Refuse a host's NID that connects from a port above 1023. On tcp the default is 1 if "
	 "service is below "
	 "1024."},
	{FIELD(require_privileged_client), NUMBER, 0, 1, 0,
	 "Refuse such connections also from ulnet processes that only dial, so that ordinary users "
	 "cannot connect. The default is 1 if require_privileged_port is set to 1."},
	{FIELD(use_privileged_port), NUMBER, 0, 1, 1,
	 "Dial from a port below 1024 when service is one."},
	{FIELD(max_conns), NUMBER, 1, 1048576, 65536,
	 "Connections on the net. It can change at run time.", .live = true},
	{FIELD(max_conns_per_peer), NUMBER, 1, 65536, 256,
	 "Connections with one peer, which bounds the memory it can take. It can change at run "
	 "time.",
	 .live = true},
	{FIELD(lazy_limit), NUMBER, 1, 65536, 256,
	 "PUTs from one connection that may wait on lazy portals. Beyond it the sender is held "
	 "back."},
	{FIELD(lazy_bytes), NUMBER, 65536, 4294901760U, 268435456,
	 "Memory that PUTs waiting on lazy portals may take on the whole node. A peer that holds a "
	 "quarter of what is still free is held back."},
	{FIELD(retry_count), NUMBER, 0, 6, 5, "Retransmissions before a device gives up."},
	{FIELD(rnr_retry_count), NUMBER, 0, 6, 6,
	 "Retransmissions when the receiver has no buffer."},
	{FIELD(ack_timeout), NUMBER, 1, 31, 0,
	 "A device retransmits after 4.096 microseconds times 2 to this power. 0 means the path's "
	 "own value on InfiniBand, and 16 on RoCE."},
	{FIELD(tos), NUMBER, 0, 255, 0,
	 "The type of service of a dial, which selects the traffic class. 0 leaves the "
	 "system's default."},
	{FIELD(relaxed_ordering), CHOICE, 0, UL_ORDERING_OFF, UL_ORDERING_AUTO,
	 "o2ib: let the device reorder its PCIe writes. auto turns it on for the processors that "
	 "are slow without.",
	 orderings},
	{FIELD(dev_failover), NUMBER, 0, 1, 1,
	 "Follow the address to another device, and reopen one that returns."},
	{FIELD(driver), CHOICE, 0, UL_DRIVER_VERBS, UL_DRIVER_AUTO,
	 "o2ib: auto means mlx5 on a ConnectX card, and verbs on any other.", drivers},
	{FIELD(min_bulk), NUMBER, 0, 2097152, 1024,
	 "tcp, with a kernel: frames of this many bytes or more go on a bulk socket."},
	{FIELD(tx_buffer_size), NUMBER, 4096, 1073741824, 0,
	 "tcp: a socket's send buffer in bytes; 0 lets Linux size it."},
	{FIELD(rx_buffer_size), NUMBER, 4096, 1073741824, 0,
	 "tcp: a socket's receive buffer in bytes; 0 lets Linux size it."},
	{FIELD(keepalive_idle), NUMBER, 0, 32767, 30,
	 "tcp: seconds of silence before a socket is probed; 0 for never."},
	{FIELD(keepalive_intvl), NUMBER, 1, 32767, 5, "tcp: seconds between those probes."},
	{FIELD(accept_timeout), SECONDS, 10, DAY_MS, 5000,
	 "tcp: how long a caller has to finish its HELLO. It can change at run time.",
	 .live = true},
	{FIELD(accept_nat), NUMBER, 0, 1, 0,
	 "tcp: accept a caller whose NID is not the address that it calls from, as behind address "
	 "translation. An allow list must have both."},
	{FIELD(timeout), SECONDS, 100, DAY_MS, 50000,
	 "A transfer stalled this long closes its connection. Except on tcp, so does a ulnet peer "
	 "that is silent for twice as long."},
	{FIELD(transaction_timeout), SECONDS, 1, DAY_MS, 150000,
	 "Deadline of an operation that sets none. It can change at run time.", .live = true},
	{FIELD(keepalive), SECONDS, 0, DAY_MS, 100000,
	 "Longest time without sending anything; 0 for no limit. Except on tcp, ulnet peers hear "
	 "within half of their own timeout regardless."},
	{FIELD(peer_timeout), SECONDS, 0, DAY_MS, 180000,
	 "A peer that owes an answer and is silent this long is disconnected; 0 for never."},
	{FIELD(rail_timeout), SECONDS, 0, DAY_MS, 300,
	 "Traffic leaves a path on which the peer's host has acknowledged nothing for this long, "
	 "if the peer has another; 0 for never."},
	{FIELD(idle_timeout), SECONDS, 0, DAY_MS, 60000,
	 "A connection between ulnet nodes that has carried nothing for this long is closed, and "
	 "made again when needed; 0 for never."},
	{FIELD(lazy_timeout), SECONDS, 1, DAY_MS, 0,
	 "A PUT that has waited this long on a lazy portal is dropped, even if its sender cannot "
	 "be told; 0 for never."},
	{FIELD(min_reconnect), SECONDS, 1, DAY_MS, 1000,
	 "After a failed dial, operations to that peer fail at once for this long. It can change "
	 "at run time.",
	 .live = true},
	{FIELD(max_reconnect), SECONDS, 1, DAY_MS, 1000,
	 "That time doubles with each further failure, and never exceeds this. The default is at "
	 "least min_reconnect. It can change at run time.",
	 .live = true},
	{FIELD(ntx), NUMBER, 4, 65536, 512,
	 "Operations in the first pools of descriptors, divided among the cores. Times "
	 "pool_growth, it caps those, message buffers and scatter tables. Each peer has 128 spare "
	 "descriptors beyond that."},
	{FIELD(registration), CHOICE, 0, UL_REG_GLOBAL, UL_REG_AUTO,
	 "Which key a peer is given. auto means fastreg, or once on a device without windows that "
	 "enforce their bounds.",
	 registrations},
	{FIELD(fmr_pool_size), NUMBER, 1, 65536, 512,
	 "Keys in the first pools, divided among the cores; at least ntx / 4."},
	{FIELD(fmr_cache), NUMBER, 0, 1, 1, "Reuse released registrations under cached."},
	{FIELD(fmr_flush_trigger), NUMBER, 1, 65536, 384,
	 "Released registrations at which all are dropped."},
	{FIELD(map_on_demand), NUMBER, 0, 257, 32,
	 "Under global, lists of this many pieces or more get a key of their own; 0 for never."},
	{FIELD(pi_offload), NUMBER, 0, 1, 1,
	 "Let a device that can do so add and check T10 protection information."},
	{FIELD(pool_growth), NUMBER, 1, 1024, 64, "A pool set's cap, in first pools."},
	{FIELD(pool_idle), SECONDS, 1, DAY_MS, 300000, "An added pool idle this long is freed."},
	{FIELD(max_mr_size), NUMBER, 1, 1048576, 0,
	 "Largest single registration in MiB; 0 for the device's limit."},
	{FIELD(cores), CORES, 0, 0, 0, "Data cores that use the net, such as 0,2-3."},
};

static const struct tunable *
find(const char *name)
{
	for (size_t i = 0; i < UL_COUNT(table); i++)
		if (strcmp(table[i].name, name) == 0)
			return &table[i];
	return NULL;
}

static uint32_t *
field(struct ul_tunables *tunables, const struct tunable *t)
{
	return (uint32_t *)(void *)((char *)tunables + t->offset);
}

static int
format_value(const struct tunable *t, uint32_t value, char *text, size_t size)
{
	if (t->kind == CORES)
		return snprintf(text, size, "all");
	if (t->kind == CHOICE)
		return snprintf(text, size, "%s", t->choices[value]);
	if (t->kind == NUMBER || value % 1000 == 0)
		return snprintf(text, size, "%u", t->kind == NUMBER ? value : value / 1000);
	return snprintf(text, size, "%u.%03u", value / 1000, value % 1000);
}

static void
describe(const struct tunable *t, char *text, size_t size)
{
	char min[16], max[16];
	size_t used = 0;

	if (t->kind == CORES) {
		snprintf(text, size, "all, or a list of core indices");
	} else if (t->kind == CHOICE) {
		for (const char *const *c = t->choices; *c != NULL && used < size; c++)
			used += (size_t)snprintf(text + used, size - used, "%s%s",
						 used != 0 ? ", " : "", *c);
	} else {
		format_value(t, t->min, min, sizeof(min));
		format_value(t, t->max, max, sizeof(max));
		snprintf(text, size, "%s%s %s %s%s", t->initial < t->min ? "0, or " : "", min,
			 t->max == 1 ? "or" : "to", max, t->kind == SECONDS ? " seconds" : "");
	}
}

/* Not with strtod(), which follows the locale of the program that embeds ulnet. */
static bool
parse_amount(const char *text, bool seconds, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	*value = strtoull(text, &end, 10);
	if (*value > UINT32_MAX)
		return false;
	if (seconds) {
		*value *= 1000;
		if (*end == '.')
			for (unsigned place = 100; isdigit((unsigned char)*++end); place /= 10)
				*value += (uint64_t)(*end - '0') * place;
		if (*value == 0 && strpbrk(text, "123456789") != NULL)
			*value = 1;
	}
	return *end == '\0';
}

static bool
parse_value(const struct tunable *t, const char *text, uint32_t *result)
{
	uint64_t value;

	if (t->kind == CHOICE) {
		for (*result = 0; t->choices[*result] != NULL; ++*result)
			if (strcmp(t->choices[*result], text) == 0)
				return true;
		return false;
	}
	if (!parse_amount(text, t->kind == SECONDS, &value))
		return false;
	*result = (uint32_t)value;
	return (value >= t->min && value <= t->max) || value == t->initial;
}

static int
parse_cores(struct ul_core_set *set, const char *text, unsigned cores)
{
	struct ul_ranges ranges;
	const char *end =
		ul_ranges_parse(&ranges, strcmp(text, "all") == 0 ? "*" : text, cores - 1);

	if (end == NULL || *end != '\0')
		return UL_FAIL(-EINVAL, "cores cannot be '%.64s': list data cores from 0 to %u",
			       text, cores - 1);
	*set = (struct ul_core_set){0};
	for (unsigned core = 0; core < cores; core++)
		if (ul_ranges_has(&ranges, core))
			ul_core_set_add(set, core);
	return 0;
}

static char *
trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int
apply(struct ul_tunables *tunables, const char *setting, unsigned cores)
{
	char copy[SETTING_SIZE], values[64];
	const struct tunable *t;
	char *name, *value;

	if (snprintf(copy, sizeof(copy), "%s", setting) >= (int)sizeof(copy))
		return UL_FAIL(-EINVAL, "the setting '%.32s...' is longer than %d bytes", setting,
			       SETTING_SIZE - 1);
	value = strchr(copy, '=');
	if (value == NULL)
		return UL_FAIL(-EINVAL, "the setting '%.64s' has no value: write TUNABLE=VALUE",
			       copy);
	*value++ = '\0';
	name = trim(copy);
	value = trim(value);
	t = find(name);
	if (t == NULL)
		return UL_FAIL(-EINVAL, "there is no tunable '%.64s': doc/tunables.md lists them",
			       name);
	if (t->kind == CORES)
		return parse_cores(&tunables->cores, value, cores);
	if (parse_value(t, value, field(tunables, t)))
		return 0;
	describe(t, values, sizeof(values));
	return UL_FAIL(-EINVAL, "%s cannot be '%.64s': it takes %s", name, value, values);
}

int
ul_tunables_check(const char *name, const char *value)
{
	char setting[SETTING_SIZE + 1];
	struct ul_tunables scratch;

	if (find(name) == NULL)
		return UL_FAIL(-ENOENT, "there is no tunable '%.64s': doc/tunables.md lists them",
			       name);
	if (value == NULL)
		return 0;
	snprintf(setting, sizeof(setting), "%s=%s", name, value);
	return apply(&scratch, setting, UL_MAX_CORES);
}

void
ul_tunables_nearest(const char *name, int64_t wanted, char *value, size_t size)
{
	const struct tunable *t = find(name);

	if (t->kind == SECONDS)
		wanted *= 1000;
	format_value(t, (uint32_t)UL_MIN(UL_MAX(wanted, (int64_t)t->min), (int64_t)t->max), value,
		     size);
}

static int
check_together(const struct ul_tunables *t)
{
	uint32_t depth = t->peer_credits != 0 ? t->peer_credits : UL_KERNEL_DEPTH;

	if (t->fmr_pool_size < t->ntx / 4)
		return UL_FAIL(-EINVAL,
			       "fmr_pool_size (%u) is below ntx / 4: raise it to %u or more",
			       t->fmr_pool_size, t->ntx / 4);
	if (t->peer_credits_hiw >= depth)
		return UL_FAIL(-EINVAL, "peer_credits_hiw (%u) must be below peer_credits (%u)",
			       t->peer_credits_hiw, depth);
	return 0;
}

int
ul_tunables_parse_for(unsigned type, struct ul_tunables *tunables, const char *const *settings,
		      unsigned cores)
{
	for (size_t i = 0; i < UL_COUNT(table); i++)
		if (table[i].kind != CORES)
			*field(tunables, &table[i]) = table[i].initial;
	parse_cores(&tunables->cores, "all", cores);
	tunables->require_privileged_client = UNSET;
	tunables->max_reconnect = UNSET;
	if (type == ULNET_NET_TCP) {
		tunables->service = TCP_SERVICE;
		tunables->require_privileged_port = UNSET;
	}
	for (; settings != NULL && *settings != NULL; settings++) {
		int rc = apply(tunables, *settings, cores);

		if (rc != 0)
			return rc;
	}
	if (tunables->max_reconnect == UNSET)
		tunables->max_reconnect =
			UL_MAX(find("max_reconnect")->initial, tunables->min_reconnect);
	if (tunables->require_privileged_client == UNSET)
		tunables->require_privileged_client = tunables->require_privileged_port == 1;
	if (tunables->require_privileged_port == UNSET)
		tunables->require_privileged_port = tunables->service < 1024;
	return check_together(tunables);
}

int
ul_tunables_parse(struct ul_tunables *tunables, const char *const *settings, unsigned cores)
{
	return ul_tunables_parse_for(ULNET_NET_ANY, tunables, settings, cores);
}

static int
check_only_live_differ(struct ul_tunables *now, struct ul_tunables *wanted)
{
	for (const struct tunable *t = table; t < table + UL_COUNT(table); t++) {
		size_t size = t->kind == CORES ? sizeof(now->cores) : sizeof(uint32_t);

		if (!t->live && memcmp(field(now, t), field(wanted, t), size) != 0)
			return UL_FAIL(-EBUSY,
				       "%s cannot change while the net is in use: remove the "
				       "interface, and add it again",
				       t->name);
	}
	return 0;
}

int
ul_tunables_change(struct ul_tunables *tunables, const char *const *settings, unsigned cores)
{
	struct ul_tunables wanted = *tunables;
	int rc = 0;

	for (; rc == 0 && settings != NULL && *settings != NULL; settings++)
		rc = apply(&wanted, *settings, cores);
	/* The choice for auto has been made. */
	if (wanted.registration == UL_REG_AUTO)
		wanted.registration = tunables->registration;
	if (rc == 0)
		rc = check_only_live_differ(tunables, &wanted);
	for (const struct tunable *t = table; rc == 0 && t < table + UL_COUNT(table); t++)
		if (t->live)
			__atomic_store_n(field(tunables, t), *field(&wanted, t), __ATOMIC_RELAXED);
	return rc;
}

static int
format_cores(const struct ul_core_set *set, char *text, size_t size)
{
	size_t used = 0;

	for (unsigned core = 0; core < UL_MAX_CORES && used < size; core++)
		if (ul_core_set_has(set, core))
			used += (size_t)snprintf(text + used, size - used, "%s%u",
						 used != 0 ? "," : "", core);
	return (int)used;
}

int
ul_tunables_get(const struct ul_tunables *tunables, const char *name, char *value, size_t size)
{
	const struct tunable *t = find(name);
	uint32_t number;
	int length;

	if (t == NULL)
		return -ENOENT;
	number = __atomic_load_n(field((struct ul_tunables *)tunables, t), __ATOMIC_RELAXED);
	length = t->kind == CORES ? format_cores(&tunables->cores, value, size)
				  : format_value(t, number, value, size);
	return (size_t)length < size ? 0 : -ENOSPC;
}

int
ulnet_tunable_at(uint32_t index, struct ulnet_tunable_info *info)
{
	struct ulnet_tunable_info all = {0};
	const struct tunable *t;

	if (index >= UL_COUNT(table))
		return -ENOENT;
	t = &table[index];
	all.name = t->name;
	all.help = t->help;
	describe(t, all.values, sizeof(all.values));
	format_value(t, t->initial, all.initial, sizeof(all.initial));
	return ul_sized_write(info, &all, sizeof(all));
}
