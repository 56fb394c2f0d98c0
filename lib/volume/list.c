/* SPDX-License-Identifier: BSD-3-Clause */
/* Listing a target's volumes, a reply's worth at a time. */
#include <stdlib.h>

#include "util/log.h"
#include "util/sized.h"
#include "volume/session.h"

#define MAX_ENTRIES 65536U /* no target has as many */

struct ulnet_volume_list {
	struct ulnet_client *client;
	struct ulnet_volume_list_opts opts;
	struct ulnet_volume_entry *entries;
	uint32_t count, room;
};

static void on_listed(const struct ulnet_call_result *result, void *arg);

static const char *
last_name(const struct ulnet_volume_list *list)
{
	return list->count != 0 ? list->entries[list->count - 1].name : "";
}

static int
ask_for_more(struct ulnet_volume_list *list)
{
	struct vol_list message = {.head = {.version = VOL_VERSION, .op = VOL_LIST}};
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = &message,
		.length = sizeof(message),
		.fn = on_listed,
		.arg = list,
	};

	memcpy(message.after, last_name(list), strlen(last_name(list)));
	message.head.crc = vol_crc(&message, sizeof(message));
	return ulnet_call_start(list->client, &call, NULL);
}

static int
append(struct ulnet_volume_list *list, const struct ulnet_volume_entry *entry)
{
	if (entry->name[ULNET_VOLUME_MAX_NAME] != '\0' ||
	    strcmp(entry->name, last_name(list)) <= 0 || list->count == MAX_ENTRIES)
		return -EPROTO;
	if (list->count == list->room) {
		uint32_t room = UL_MAX(2 * list->room, 16U);
		struct ulnet_volume_entry *entries =
			realloc(list->entries, room * sizeof(*entries));

		if (entries == NULL)
			return -ENOMEM;
		list->entries = entries;
		list->room = room;
	}
	list->entries[list->count] = (struct ulnet_volume_entry){
		.capacity = le64toh(entry->capacity),
		.flags = le32toh(entry->flags) & (ULNET_VOLUME_READ_ONLY | ULNET_VOLUME_PI),
	};
	memcpy(list->entries[list->count++].name, entry->name, sizeof(entry->name));
	return 0;
}

/* Returns 1 if more names follow, 0 if not, or an errno. */
static int
take_entries(struct ulnet_volume_list *list, const struct ulnet_call_result *result)
{
	const struct vol_listed *reply = result->message;
	int count = ul_vol_count_records(result, sizeof(reply->entries[0]), VOL_LIST_ENTRIES);
	int rc = UL_MIN(count, 0);

	for (int i = 0; rc == 0 && i < count; i++)
		rc = append(list, &reply->entries[i]);
	if (rc != 0 || !(le16toh(reply->head.flags) & VOL_LIST_MORE))
		return rc;
	return count != 0 ? 1 : -EPROTO;
}

static void
on_listed(const struct ulnet_call_result *result, void *arg)
{
	struct ulnet_volume_list *list = arg;
	int rc = result->status != 0 ? result->status : take_entries(list, result);

	if (rc > 0) {
		if (ask_for_more(list) == 0)
			return;
		rc = -ECANCELED; /* the client is stopping */
	}
	list->opts.fn(rc, list->entries, rc == 0 ? list->count : 0, list->opts.arg);
}

int
ulnet_volume_list_open(struct ulnet_core *core, const struct ulnet_volume_list_opts *opts,
		       struct ulnet_volume_list **opened)
{
	struct ulnet_client_opts client = {
		.size = sizeof(client), .portal = VOL_PORTAL, .calls = 1};
	struct ulnet_volume_list_opts own;
	struct ulnet_volume_list *list;
	int rc = ul_sized_read(&own, sizeof(own), opts,
			       UL_SIZE_THROUGH(struct ulnet_volume_list_opts, arg));

	if (rc != 0)
		return UL_FAIL(rc, "the list's options have the wrong size");
	if (core == NULL || opened == NULL || own.fn == NULL)
		return UL_FAIL(-EINVAL, "a list of volumes needs a core and a callback");
	list = calloc(1, sizeof(*list));
	if (list == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a list of volumes: free some");
	list->opts = own;
	client.server = own.target;
	client.timeout_ms = own.timeout_ms;
	rc = ulnet_client_create(core, &client, &list->client);
	if (rc != 0) {
		free(list);
		return rc;
	}
	/* This cannot fail: the client is new, and the call has no bulk. */
	ask_for_more(list);
	*opened = list;
	return 0;
}

int
ulnet_volume_list_close(struct ulnet_volume_list *list)
{
	int rc = list != NULL ? ulnet_client_destroy(list->client) : -EINVAL;

	if (rc != 0)
		return rc;
	free(list->entries);
	free(list);
	return 0;
}
