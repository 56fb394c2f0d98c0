/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of IPv6 addresses. It is set-associative: a token's low bits select a set, whose tokens
 * fill one cache line. A writer holds the lock, and clears a way's token before it rewrites the
 * way's entry. A reader checks the token again after it has read the entry.
 */
#include "util/inet6.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#define SETS 16384
#define WAYS 16
#define HASH_BITS 28
#define SPONSOR_BITS 12 /* sponsors with the same hash share a quota */
#define MINUTE 60
#define IDLE_MINUTES 4 /* at least three have passed, which is more than a message takes */

struct entry {
	_Atomic uint32_t address[4];
	_Atomic uint32_t used; /* the minute of its latest use */
	uint32_t holds;
	uint32_t quota; /* the index of its sponsor's count in named[], or 0 */
};

struct table {
	_Atomic uint32_t tokens[SETS][WAYS]; /* 0 is a free way */
	/* By way first: a table with few addresses touches only the pages of the first ways. */
	struct entry entries[WAYS][SETS];
	uint64_t keys[5];
	/*
	 * Advances only when an address is added, and by one at most. So an entry whose stamp is
	 * old has really gone unused for that long.
	 */
	_Atomic uint32_t minute;
	uint32_t swept; /* the minute of the latest sweep */
	time_t minute_began;
	uint32_t named_total, named[(1 << SPONSOR_BITS) + 1];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table *_Atomic the_table; /* NULL until the first IPv6 address; never freed */

/* Multilinear hashing: without the keys, a peer cannot choose addresses that fall into one set. */
static uint32_t
hash(const struct table *table, const uint32_t words[4], unsigned bits)
{
	uint64_t sum = table->keys[4];

	for (unsigned i = 0; i < 4; i++)
		sum += table->keys[i] * words[i];
	/* Mix, so that consecutive addresses do not keep a fixed distance. */
	return ul_hash(sum ^ sum >> 32, bits);
}

static uint32_t
first_token(const struct table *table, const uint32_t address[4])
{
	return UL_INET6_NONE | UL_MAX(hash(table, address, HASH_BITS), 1U);
}

/* Returns WAYS if the token is not in the table. */
static unsigned
way_of(const struct table *table, uint32_t token)
{
	unsigned way = 0;

	while (way < WAYS && table->tokens[token % SETS][way] != token)
		way++;
	return way;
}

static bool
read_entry(struct table *table, uint32_t token, uint32_t address[4])
{
	unsigned way = table != NULL && token != 0 ? way_of(table, token) : WAYS;
	struct entry *entry;

	if (way == WAYS)
		return false;
	entry = &table->entries[way][token % SETS];
	for (unsigned i = 0; i < 4; i++)
		address[i] = entry->address[i];
	if (entry->used != table->minute)
		entry->used = table->minute;
	return table->tokens[token % SETS][way] == token;
}

static bool
stands_for(struct table *table, uint32_t token, const uint32_t address[4])
{
	uint32_t found[4];

	return read_entry(table, token, found) && memcmp(found, address, sizeof(found)) == 0;
}

bool
ul_inet6_lookup(uint32_t token, uint32_t address[4])
{
	if (read_entry(the_table, token, address))
		return true;
	memset(address, 0, 4 * sizeof(*address));
	return false;
}

static void
evict(struct table *table, unsigned set, unsigned way)
{
	const struct entry *entry = &table->entries[way][set];

	if (table->tokens[set][way] != 0 && entry->quota != 0) {
		table->named[entry->quota]--;
		table->named_total--;
	}
	table->tokens[set][way] = 0;
}

static bool
is_idle(const struct table *table, const struct entry *entry)
{
	return entry->holds == 0 && table->minute - entry->used >= IDLE_MINUTES;
}

static void
sweep(struct table *table)
{
	table->swept = table->minute;
	for (unsigned set = 0; set < SETS; set++)
		for (unsigned way = 0; way < WAYS; way++)
			if (table->tokens[set][way] != 0 && table->entries[way][set].quota != 0 &&
			    is_idle(table, &table->entries[way][set]))
				evict(table, set, way);
}

static bool
has_quota(struct table *table, uint32_t quota)
{
	if (table->named[quota] >= UL_INET6_NAMED - table->named_total &&
	    table->swept != table->minute)
		sweep(table);
	return table->named[quota] < UL_INET6_NAMED - table->named_total;
}

/*
 * A free way, else an idle one, else one that is not held. An address that a peer named goes last:
 * a message on its way may be all that refers to it. Returns WAYS if every way is held.
 */
static unsigned
choose_way(const struct table *table, unsigned set)
{
	unsigned best = WAYS, least = UINT32_MAX;

	for (unsigned way = 0; way < WAYS; way++) {
		const struct entry *entry = &table->entries[way][set];
		unsigned cost;

		if (table->tokens[set][way] == 0)
			return way;
		cost = is_idle(table, entry) ? 0 : 1U + (entry->quota != 0);
		if (entry->holds == 0 && cost < least) {
			least = cost;
			best = way;
		}
	}
	return best;
}

static void
advance_minute(struct table *table)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec - table->minute_began >= MINUTE) {
		table->minute_began = now.tv_sec;
		table->minute++;
	}
}

/* Of two addresses with the same hash, the later takes the next token of their set. */
static uint32_t
insert(struct table *table, const uint32_t address[4], uint64_t sponsor)
{
	const uint32_t words[4] = {(uint32_t)sponsor, (uint32_t)(sponsor >> 32)};
	uint32_t token = first_token(table, address);
	uint32_t quota = sponsor != 0 ? 1 + hash(table, words, SPONSOR_BITS) : 0;
	unsigned set = token % SETS, way;
	struct entry *entry;

	for (way = 0; way < WAYS; way++) {
		bool same = table->tokens[set][way] != 0;

		for (unsigned i = 0; i < 4 && same; i++)
			same = table->entries[way][set].address[i] == address[i];
		if (same) {
			table->entries[way][set].used = table->minute;
			return table->tokens[set][way];
		}
	}
	advance_minute(table);
	if (quota != 0 && !has_quota(table, quota))
		return UL_INET6_NONE;
	way = choose_way(table, set);
	if (way == WAYS)
		return UL_INET6_NONE;
	while (token == UL_INET6_NONE || way_of(table, token) != WAYS)
		token = UL_INET6_NONE | (token + SETS) % (1U << HASH_BITS);
	evict(table, set, way);
	entry = &table->entries[way][set];
	for (unsigned i = 0; i < 4; i++)
		entry->address[i] = address[i];
	entry->used = table->minute;
	entry->quota = quota;
	table->named[quota] += quota != 0;
	table->named_total += quota != 0;
	table->tokens[set][way] = token;
	return token;
}

static struct table *
create(void)
{
	struct table *table = calloc(1, sizeof(*table));

	if (table != NULL)
		arc4random_buf(table->keys, sizeof(table->keys));
	return table;
}

uint32_t
ul_inet6_intern_for(const uint32_t address[4], uint64_t sponsor)
{
	struct table *table = the_table;
	uint32_t token = table != NULL ? first_token(table, address) : 0;

	if (stands_for(table, token, address))
		return token;
	pthread_mutex_lock(&lock);
	if (the_table == NULL)
		the_table = create();
	table = the_table;
	token = table != NULL ? insert(table, address, sponsor) : UL_INET6_NONE;
	pthread_mutex_unlock(&lock);
	return token;
}

uint32_t
ul_inet6_intern(const uint32_t address[4])
{
	return ul_inet6_intern_for(address, 0);
}

/* A token may have been reclaimed just before its hold, which then did not count. */
static void
change_holds(uint32_t token, bool more)
{
	struct table *table = the_table;
	unsigned way;

	pthread_mutex_lock(&lock);
	way = table != NULL ? way_of(table, token) : WAYS;
	if (way != WAYS) {
		struct entry *entry = &table->entries[way][token % SETS];

		entry->holds = more ? entry->holds + 1 : UL_MAX(entry->holds, 1U) - 1;
		entry->used = table->minute;
	}
	pthread_mutex_unlock(&lock);
}

void
ul_inet6_hold(uint32_t token)
{
	change_holds(token, true);
}

void
ul_inet6_release(uint32_t token)
{
	change_holds(token, false);
}

const char *
ul_inet6_check(const uint32_t address[4])
{
	if ((address[1] | address[2] | address[3]) == 0)
		return "it is a prefix, not a host's address";
	if (address[0] == 0 && address[1] == 0 && address[2] == 0xffff)
		return "write an IPv4 address without ::ffff:";
	if (address[0] >> 24 == 0xff)
		return "it is a multicast address";
	if (address[0] >> 22 == 0xfe80 >> 6)
		return "it is link-local, and a NID has no room for a zone";
	return NULL;
}

void
ul_inet6_from_bytes(uint32_t address[4], const void *bytes)
{
	memcpy(address, bytes, 4 * sizeof(*address));
	for (unsigned i = 0; i < 4; i++)
		address[i] = ntohl(address[i]);
}

void
ul_inet6_to_bytes(void *bytes, const uint32_t address[4])
{
	uint32_t words[4];

	for (unsigned i = 0; i < 4; i++)
		words[i] = htonl(address[i]);
	memcpy(bytes, words, sizeof(words));
}

void
ul_inet6_reset(uint64_t seed)
{
	struct table *table = create();

	for (unsigned i = 0; table != NULL && i < UL_COUNT(table->keys); i++) {
		seed = (seed ^ seed >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
		table->keys[i] = seed * UINT64_C(0xbf58476d1ce4e5b9);
	}
	free(atomic_exchange(&the_table, table));
}

void
ul_inet6_skip_minute(void)
{
	the_table->minute++;
}
