/* SPDX-License-Identifier: BSD-3-Clause */
/* modprobe.d files: the options of lnet, ko2iblnd and ksocklnd. Nothing in them is ever run. */
#include <inttypes.h>
#include <stdio.h>

#include "config/config.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const char *const commands[] = {"options", "alias",   "install",  "remove",
				       "softdep", "weakdep", "blacklist"};

struct scanner {
	struct ul_source *source;
	char *at;
	unsigned line;
	bool ended; /* the command has no more words */
};

struct option {
	struct ul_source *source;
	struct ul_place place;
	char *name, *value;
};

static bool
is_command(const char *word, size_t length)
{
	for (size_t i = 0; i < UL_COUNT(commands); i++)
		if (strlen(commands[i]) == length && strncmp(word, commands[i], length) == 0)
			return true;
	return false;
}

/* Whether @text is a modprobe.d file. lnet.conf has the same suffix, so the first word decides. */
bool
ul_modprobe_detect(const char *text)
{
	for (text += strspn(text, BLANKS "\n"); *text == '#'; text += strspn(text, BLANKS "\n"))
		text += strcspn(text, "\n");
	return is_command(text, strcspn(text, BLANKS "\\\n"));
}

/* The next character of the command, or NUL after its last. A backslash joins two lines. */
static char
next_char(struct scanner *scanner)
{
	char c;

	while (!scanner->ended && scanner->at[0] == '\\' &&
	       (scanner->at[1] == '\n' || scanner->at[1] == '\0')) {
		scanner->line += scanner->at[1] == '\n';
		scanner->at += scanner->at[1] == '\n' ? 2 : 1;
	}
	if (scanner->ended || *scanner->at == '\0') {
		scanner->ended = true;
		return '\0';
	}
	c = *scanner->at++;
	if (c != '\n')
		return c;
	scanner->line++;
	scanner->ended = true;
	return '\0';
}

static void
skip_command(struct scanner *scanner)
{
	while (next_char(scanner) != '\0')
		;
}

/* Rewrite the next word in place, without its quotes. *@word is NULL if there is none. */
static int
next_word(struct scanner *scanner, struct ul_place *place, char **word)
{
	char c, quote = '\0', *to;

	*word = NULL;
	while ((c = next_char(scanner)) == ' ' || c == '\t')
		;
	if (c == '#')
		skip_command(scanner);
	if (scanner->ended)
		return 0;
	*place = (struct ul_place){scanner->source->file, scanner->line};
	*word = to = scanner->at - 1;
	for (; c != '\0' && (quote != '\0' || strchr(BLANKS, c) == NULL); c = next_char(scanner))
		if (c != '"' && c != '\'')
			*to++ = c;
		else if (quote == '\0')
			quote = c;
		else if (quote == c)
			quote = '\0';
	*to = '\0';
	if (quote != '\0')
		return UL_FAIL_AT(*place,
				  "the quote in '%.32s' is never closed: close it, or end the line "
				  "with \\",
				  *word);
	return 0;
}

static int
take(const struct option *option, struct ul_layer *layer, const char *tunable)
{
	return ul_layer_put_kernel(layer, option->place, option->name, tunable, option->value);
}

static int
add_warning(const struct option *option, struct ul_warning *to)
{
	ul_warning_add(to, option->place.line, option->name);
	return 0;
}

/* Note that the option, which was last seen at *@seen, is here. Returns whether it is repeated. */
static bool
is_repeated(const struct option *option, struct ul_place *seen)
{
	bool repeated = seen->file != NULL;

	if (repeated)
		add_warning(option, &option->source->repeated);
	*seen = option->value[0] != '\0' ? option->place : (struct ul_place){0};
	return repeated;
}

static int
take_nets(const struct option *option, bool by_address)
{
	struct ulnet_config *config = option->source->config;
	const struct ul_place *other = by_address ? &config->networks : &config->ip2nets;

	if (is_repeated(option, by_address ? &config->ip2nets : &config->networks))
		for (unsigned i = config->ni_count; i-- > 0;)
			if (config->nis[i]->from_option)
				ul_config_remove_ni(config, i);
	if (option->value[0] == '\0')
		return 0;
	if (other->file != NULL)
		return UL_FAIL_AT(
			option->place,
			"networks and ip2nets exclude each other: remove this one or that "
			"of %.128s:%u",
			other->file, other->line);
	return (by_address ? ul_ip2nets_read : ul_networks_read)(option->source, option->place,
								 option->value);
}

static int
take_routes(const struct option *option)
{
	struct ulnet_config *config = option->source->config;
	size_t kept = 0;

	if (is_repeated(option, &config->routes_option)) {
		for (size_t i = 0; i < config->route_count; i++)
			if (!config->routes[i].site_wide)
				config->routes[kept++] = config->routes[i];
		config->route_count = kept;
	}
	return ul_routes_read(option->source, option->place, option->value);
}

static int
take_accept(const struct option *option, struct ul_layer *tcp)
{
	bool secure = strcmp(option->value, "secure") == 0,
	     none = strcmp(option->value, "none") == 0;

	if (!secure && !none && strcmp(option->value, "all") != 0)
		return UL_FAIL_AT(option->place,
				  "accept cannot be '%.64s': it takes secure, all or none",
				  option->value);
	option->source->config->accept_none = none ? option->place : (struct ul_place){0};
	if (none)
		return 0;
	return ul_layer_put(tcp, option->place, "require_privileged_port", secure ? "1" : "0");
}

static int
take_forwarding(const struct option *option)
{
	bool enabled = strcmp(option->value, "enabled") == 0, set = option->value[0] != '\0';

	if (set && !enabled && strcmp(option->value, "disabled") != 0)
		return UL_FAIL_AT(option->place,
				  "forwarding cannot be '%.64s': it takes enabled or disabled",
				  option->value);
	option->source->config->globals[UL_GLOBAL_FORWARDING] =
		set ? (struct ul_config_global){option->place, enabled}
		    : (struct ul_config_global){0};
	return 0;
}

static int
take_lnet(const struct option *option)
{
	struct ul_source *source = option->source;
	struct ul_layer *tcp = &source->config->modules[UL_KIND_TCP];
	const char *name = option->name;
	int rc;

	if (strcmp(name, "networks") == 0 || strcmp(name, "ip2nets") == 0)
		return take_nets(option, strcmp(name, "ip2nets") == 0);
	if (strcmp(name, "routes") == 0)
		return take_routes(option);
	if (strcmp(name, "forwarding") == 0)
		return take_forwarding(option);
	if (strcmp(name, "accept_port") == 0)
		return take(option, tcp, "service");
	if (strcmp(name, "accept_timeout") == 0)
		return take(option, tcp, name);
	if (strcmp(name, "accept") == 0)
		return take_accept(option, tcp);
	if (strcmp(name, "lnet_transaction_timeout") == 0)
		return ul_config_read_timeout(source->config, option->place, name, option->value);
	rc = ul_global_read_option(source, option->place, name, option->value);
	return rc != -ENOENT ? rc : add_warning(option, &source->unused);
}

/* The option is in milliseconds, and the tunable in seconds. */
static int
take_milliseconds(const struct option *option, struct ul_layer *layer, const char *tunable)
{
	char seconds[32];
	int64_t ms;

	if (!ul_config_number(option->value, false, &ms) || ms <= 0 || ms > INT32_MAX / 32)
		return take(option, layer, tunable);
	snprintf(seconds, sizeof(seconds), "%" PRId64 ".%03" PRId64, ms / 1000, ms % 1000);
	return ul_layer_put_kernel(layer, option->place, option->name, tunable, seconds);
}

static int
take_link(const struct option *option, enum ul_link_kind kind)
{
	struct ulnet_config *config = option->source->config;
	struct ul_layer *layer = &config->modules[kind];

	if (kind == UL_KIND_O2IB && strcmp(option->name, "ipif_name") == 0) {
		snprintf(config->ipif_name, sizeof(config->ipif_name), "%s", option->value);
		return ul_config_check_interface(option->place, option->value);
	}
	if (kind == UL_KIND_TCP && strcmp(option->name, "sock_timeout") == 0)
		return take(option, layer, "timeout");
	if (kind == UL_KIND_TCP && strcmp(option->name, "min_reconnectms") == 0)
		return take_milliseconds(option, layer, "min_reconnect");
	if (kind == UL_KIND_TCP && strcmp(option->name, "max_reconnectms") == 0)
		return take_milliseconds(option, layer, "max_reconnect");
	if (!ul_config_is_tunable(option->name))
		return add_warning(option, &option->source->unused);
	return take(option, layer, option->name);
}

/* As in the kernel, a dash in a name is an underscore. */
static int
split(struct option *option)
{
	size_t length = strspn(option->name, NAME_CHARS);

	if (length == 0 || option->name[length] != '=')
		return UL_FAIL_AT(
			option->place,
			"'%.64s' is not an option: write NAME=VALUE, quote a value that has "
			"spaces, and start a comment with #",
			option->name);
	option->name[length] = '\0';
	option->value = option->name + length + 1;
	for (char *dash = option->name; (dash = strchr(dash, '-')) != NULL;)
		*dash = '_';
	return 0;
}

static int
read_options(struct scanner *scanner, const char *module)
{
	bool lnet = strcmp(module, "lnet") == 0, tcp = strcmp(module, "ksocklnd") == 0;
	struct option option = {.source = scanner->source};
	int rc;

	if (!lnet && !tcp && strcmp(module, "ko2iblnd") != 0)
		return 0;
	while ((rc = next_word(scanner, &option.place, &option.name)) == 0 && option.name != NULL) {
		rc = split(&option);
		if (rc == 0)
			rc = lnet ? take_lnet(&option)
				  : take_link(&option, tcp ? UL_KIND_TCP : UL_KIND_O2IB);
		if (rc != 0)
			break;
	}
	return rc;
}

static int
read_command(struct scanner *scanner)
{
	struct ul_place place;
	char *word;
	int rc = next_word(scanner, &place, &word);

	if (rc != 0 || word == NULL)
		return rc;
	if (!is_command(word, strlen(word)))
		return UL_FAIL_AT(
			place,
			"'%.64s' is no command of modprobe.d: start the line with options, "
			"or end the one before with \\",
			word);
	if (strcmp(word, "options") != 0)
		return 0;
	rc = next_word(scanner, &place, &word);
	if (rc == 0 && (word == NULL || strchr(word, '=') != NULL))
		return UL_FAIL_AT(place, "options needs a module first, such as lnet");
	return rc == 0 ? read_options(scanner, word) : rc;
}

int
ul_modprobe_read(struct ul_source *source, char *text)
{
	struct scanner scanner = {.source = source, .at = text, .line = 1};
	int rc = 0;

	while (rc == 0 && *scanner.at != '\0') {
		scanner.ended = false;
		rc = read_command(&scanner);
		skip_command(&scanner);
	}
	return rc;
}
