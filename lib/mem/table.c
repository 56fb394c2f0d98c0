/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of regions: two sorted arrays, of which readers always find one intact. */
#include "mem/table.h"

#define FIRST_CAPACITY 32

/* With these memory orders, a reader that sees any store of a change also sees the new version. */
#define READ(field) atomic_load_explicit(&(field), memory_order_acquire)
#define WRITE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

static struct ul_table_entry *
copy_of(struct ul_table_array *array, unsigned copy)
{
	return array->entries + (size_t)copy * array->capacity;
}

/* The position of the first entry that ends after @addr, or @count. */
static uint32_t
position(struct ul_table_entry *entries, uint32_t count, uintptr_t addr)
{
	uint32_t low = 0;

	while (low < count) {
		uint32_t middle = (low + count) / 2;

		if (READ(entries[middle].end) <= addr)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static struct ulnet_region *
search(struct ul_table *table, unsigned copy, uintptr_t first, uintptr_t last)
{
	struct ul_table_array *array = READ(table->array);
	struct ul_table_entry *entries;
	uint32_t count, at;

	if (array == NULL)
		return NULL;
	entries = copy_of(array, copy);
	count = READ(array->count[copy]);
	at = position(entries, count, first);
	return at < count && READ(entries[at].start) <= last ? READ(entries[at].region) : NULL;
}

struct ulnet_region *
ul_table_find(struct ul_table *table, uintptr_t addr)
{
	for (;;) {
		uint64_t version = READ(table->version);
		struct ulnet_region *region = search(table, version & 1, addr, addr);

		if (READ(table->version) == version)
			return region;
	}
}

struct ulnet_region *
ul_table_overlap(struct ul_table *table, uintptr_t start, uintptr_t end)
{
	return search(table, 0, start, end - 1);
}

static void
copy_entry(struct ul_table_entry *to, struct ul_table_entry *from)
{
	WRITE(to->start, READ(from->start));
	WRITE(to->end, READ(from->end));
	WRITE(to->region, READ(from->region));
}

static size_t
array_bytes(uint32_t capacity)
{
	return sizeof(struct ul_table_array) + 2 * sizeof(struct ul_table_entry) * capacity;
}

int
ul_table_reserve(struct ul_table *table, const struct ul_runtime *runtime)
{
	struct ul_table_array *old = READ(table->array);
	uint32_t count = old != NULL ? READ(old->count[0]) : 0;
	uint32_t capacity = UL_MAX(2 * count, FIRST_CAPACITY);
	struct ul_table_array *array;

	if (old != NULL && count < old->capacity)
		return 0;
	array = ul_alloc(runtime, array_bytes(capacity), -1);
	if (array == NULL)
		return UL_FAIL(-ENOMEM, "no memory for the table of regions: free some");
	array->outgrown = old;
	array->capacity = capacity;
	for (unsigned copy = 0; copy < 2; copy++) {
		for (uint32_t i = 0; i < count; i++)
			copy_entry(&copy_of(array, copy)[i], &old->entries[i]);
		WRITE(array->count[copy], count);
	}
	WRITE(table->array, array);
	return 0;
}

/* Switch readers to the other copy, and return the copy that may now be changed. */
static unsigned
take_copy(struct ul_table *table)
{
	uint64_t version = READ(table->version);

	WRITE(table->version, version + 1);
	return version & 1;
}

void
ul_table_insert(struct ul_table *table, uintptr_t start, uintptr_t end, struct ulnet_region *region)
{
	struct ul_table_array *array = READ(table->array);
	struct ul_table_entry entry = {start, end, region};

	for (unsigned pass = 0; pass < 2; pass++) {
		unsigned copy = take_copy(table);
		struct ul_table_entry *entries = copy_of(array, copy);
		uint32_t count = READ(array->count[copy]);
		uint32_t at = position(entries, count, start);

		for (uint32_t i = count; i > at; i--)
			copy_entry(&entries[i], &entries[i - 1]);
		copy_entry(&entries[at], &entry);
		WRITE(array->count[copy], count + 1);
	}
}

void
ul_table_remove(struct ul_table *table, uintptr_t start)
{
	struct ul_table_array *array = READ(table->array);

	for (unsigned pass = 0; pass < 2; pass++) {
		unsigned copy = take_copy(table);
		struct ul_table_entry *entries = copy_of(array, copy);
		uint32_t count = READ(array->count[copy]);

		for (uint32_t i = position(entries, count, start); i + 1 < count; i++)
			copy_entry(&entries[i], &entries[i + 1]);
		WRITE(array->count[copy], count - 1);
	}
}

void
ul_table_fini(struct ul_table *table, const struct ul_runtime *runtime)
{
	struct ul_table_array *array = READ(table->array);

	while (array != NULL) {
		struct ul_table_array *outgrown = array->outgrown;

		ul_free(runtime, array, array_bytes(array->capacity));
		array = outgrown;
	}
}
