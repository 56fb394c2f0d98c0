/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of tunables in files: how a kernel reads them, and how it and ulnet limit them. */
#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/config.h"

/* A kernel starts with any number for these, so ulnet takes the nearest that it can use. */
#define LENIENT                                                                                    \
	" peer_credits peer_credits_hiw credits concurrent_sends conns_per_peer cksum "            \
	"require_privileged_port use_privileged_port retry_count rnr_retry_count dev_failover "    \
	"min_bulk tx_buffer_size rx_buffer_size keepalive_idle keepalive_intvl accept_timeout "    \
	"timeout transaction_timeout keepalive peer_timeout min_reconnect max_reconnect ntx "      \
	"fmr_pool_size fmr_cache fmr_flush_trigger map_on_demand "

struct fitting {
	struct ulnet_config *config;
	struct ul_layer *layer;
	bool quiet;
};

bool
ul_config_number(const char *text, bool is_switch, int64_t *number)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
	char *end;

	for (size_t i = 0; is_switch && i < UL_COUNT(words); i++) {
		*number = (int64_t)(i % 2);
		if (strcasecmp(text, words[i]) == 0)
			return true;
	}
	if (!isdigit((unsigned char)text[*text == '-' || *text == '+']))
		return false;
	*number = strtoll(text, &end, 0);
	return *end == '\0' && *number >= INT32_MIN && *number <= UINT32_MAX;
}

static const char *
value_of(const struct ul_setting *setting)
{
	return strchr(setting->text, '=') + 1;
}

/* Whether the tunable is a switch, and so takes true and false. A port, for example, does not. */
static bool
is_switch(const char *name)
{
	return strcmp(name, "map_on_demand") == 0 ||
	       (ul_tunables_check(name, "0") == 0 && ul_tunables_check(name, "2") != 0);
}

static int
replace(const struct fitting *fitting, struct ul_setting *setting, const char *value,
	const char *reason)
{
	if (!fitting->quiet)
		ul_config_warn(fitting->config, setting->place, "%s is %s instead of %s, %s",
			       setting->key, value, value_of(setting), reason);
	return ul_setting_change(setting, value);
}

/* Programs that write JSON may turn 1.25 into 1.25E+00, and 16 into 16.0. Write those plainly. */
static int
simplify_real(struct ul_setting *setting)
{
	const char *value = value_of(setting);
	char plain[32], *end;
	locale_t locale;
	uint64_t ms;
	double real;

	if (!isdigit((unsigned char)*value) || value[strspn(value, "0123456789.eE+-")] != '\0' ||
	    strpbrk(value, ".eE") == NULL)
		return 0;
	locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
	if (locale == (locale_t)0)
		return UL_CONFIG_NO_MEMORY();
	real = strtod_l(value, &end, locale);
	freelocale(locale);
	if (*end != '\0' || (real < 0.001 && strpbrk(value, "123456789") != NULL) ||
	    real > UINT32_MAX)
		return 0;
	ms = (uint64_t)(real * 1000 + 0.5);
	if (ms % 1000 == 0)
		snprintf(plain, sizeof(plain), "%" PRIu64, ms / 1000);
	else
		snprintf(plain, sizeof(plain), "%" PRIu64 ".%03" PRIu64, ms / 1000, ms % 1000);
	return ul_setting_change(setting, plain);
}

static int
fit_alone(const struct fitting *fitting, struct ul_setting *setting)
{
	char name[64], word[68], plain[32];
	const char *value;
	int64_t number;
	bool is_number;

	if (simplify_real(setting) != 0)
		return -ENOMEM;
	value = value_of(setting);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(setting->text, "="), setting->text);
	snprintf(word, sizeof(word), " %s ", name);
	is_number = ul_config_number(value, is_switch(name), &number);
	if (is_number) {
		snprintf(plain, sizeof(plain), "%" PRId64, number);
		if (ul_setting_change(setting, plain) != 0)
			return -ENOMEM;
	} else if (value[0] == '0' && isalnum((unsigned char)value[1])) {
		return UL_FAIL_AT(setting->place,
				  "%s cannot be '%.64s': a leading 0 means octal, and 0x hex",
				  setting->key, value);
	}
	if (ul_tunables_check(name, value_of(setting)) == 0)
		return 0;
	if (is_number && strstr(LENIENT, word) != NULL) {
		ul_tunables_nearest(name, number, plain, sizeof(plain));
		return replace(fitting, setting, plain, "the nearest that ulnet can use");
	}
	if (strcmp(setting->key, name) != 0)
		return UL_FAIL_AT(setting->place, "%s: %s", setting->key, ulnet_last_error());
	return UL_FAIL_AT(setting->place, "%s", ulnet_last_error());
}

static uint32_t
number_of(const struct ul_layer *layer, const char *name, uint32_t otherwise)
{
	const char *value = ul_layer_value(layer, name);
	uint32_t number = value != NULL ? (uint32_t)strtoul(value, NULL, 10) : 0;

	return number != 0 ? number : otherwise;
}

/* A value of 0 stands for the default, and a value that the caller set is left alone. */
static int
clamp(const struct fitting *fitting, const char *name, uint32_t least, uint32_t most,
      const char *reason)
{
	struct ul_setting *setting = ul_layer_find(fitting->layer, name);
	uint32_t number = number_of(fitting->layer, name, 0);
	uint32_t clamped = UL_MIN(UL_MAX(number, least), most);
	char plain[16];

	if (number == 0 || number == clamped || setting->place.file == NULL)
		return 0;
	snprintf(plain, sizeof(plain), "%u", clamped);
	if (ul_tunables_check(name, plain) != 0)
		ul_tunables_nearest(name, clamped, plain, sizeof(plain));
	return strcmp(plain, value_of(setting)) != 0 ? replace(fitting, setting, plain, reason) : 0;
}

static int
fit_together(const struct fitting *fitting, const struct ul_config_ni *ni)
{
	bool o2ib = ni->nid.type == ULNET_NET_O2IB && !ni->exact;
	uint32_t depth;
	int rc = 0;

	if (o2ib)
		rc = clamp(fitting, "peer_credits", UL_KERNEL_DEPTH, UINT32_MAX,
			   "the least that a kernel uses");
	if (rc == 0 && ul_net_type_is_ip(ni->nid.type) && !ni->exact)
		rc = clamp(fitting, "peer_credits", 0,
			   number_of(fitting->layer, "credits", UINT32_MAX),
			   "since a kernel keeps it within credits");
	depth = number_of(fitting->layer, "peer_credits", UL_KERNEL_DEPTH);
	if (rc == 0)
		rc = clamp(fitting, "peer_credits_hiw", ni->exact ? 0 : depth / 2, depth - 1,
			   "since a kernel keeps it between half of peer_credits and one below");
	if (rc == 0 && o2ib)
		rc = clamp(fitting, "concurrent_sends", depth / 2, 2 * depth,
			   "since a kernel keeps it between half and twice peer_credits");
	return rc;
}

int
ul_config_fit_alone(struct ulnet_config *config, struct ul_setting *setting)
{
	return fit_alone(&(struct fitting){.config = config}, setting);
}

int
ul_config_fit(struct ulnet_config *config, struct ul_config_ni *ni, bool quiet)
{
	const struct fitting fitting = {config, &ni->layer, quiet};
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < ni->layer.count; i++)
		if (ni->layer.at[i].place.file != NULL)
			rc = fit_alone(&fitting, &ni->layer.at[i]);
	return rc == 0 ? fit_together(&fitting, ni) : rc;
}
