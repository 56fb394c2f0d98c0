/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a configuration file, detecting its format, and reporting its errors and warnings. */
#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_SHOWN_PATH 200
#define MORE ", ..."

/* Shorten a long path to its end, so that the rest of the error text still fits. */
static const char *
shown(const char *path)
{
	size_t length = strlen(path);

	return path + (length > MAX_SHOWN_PATH ? length - MAX_SHOWN_PATH : 0);
}

#define MAX_WARNING_BYTES 16384 /* for one configuration; further warnings are left out */

/* Text without a name, such as the arguments of a command, has no place to show. */
static UL_PRINTF(3, 0) void format_at(char text[UL_ERROR_SIZE], struct ul_place place,
				      const char *format, va_list args)
{
	int used = 0;

	if (place.file != NULL && place.file[0] != '\0')
		used = snprintf(text, UL_ERROR_SIZE, "%s:%u: ", shown(place.file), place.line);
	vsnprintf(text + used, UL_ERROR_SIZE - (size_t)used, format, args);
}

void
ul_config_error_at(struct ul_place place, const char *format, ...)
{
	char text[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	format_at(text, place, format, args);
	va_end(args);
	ul_set_error("%s", text);
}

void
ul_config_warn(struct ulnet_config *config, struct ul_place place, const char *format, ...)
{
	const char *before = config->warnings != NULL ? config->warnings : "";
	char text[UL_ERROR_SIZE], *all;
	va_list args;

	va_start(args, format);
	format_at(text, place, format, args);
	va_end(args);
	for (char *c = text; *c != '\0'; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	if (strstr(before, text) != NULL || strlen(before) > MAX_WARNING_BYTES)
		return;
	ul_log(ULNET_LOG_WARNING, "%s", text);
	if (asprintf(&all, "%s%s\n", before, text) >= 0) {
		free(config->warnings);
		config->warnings = all;
	}
}

void
ul_warning_add(struct ul_warning *warning, unsigned line, const char *name)
{
	size_t used = strlen(warning->names);
	char entry[48];

	if (warning->line == 0)
		warning->line = line;
	snprintf(entry, sizeof(entry), " %.40s,", name);
	if (strstr(warning->names, entry) != NULL)
		return;
	if (used + strlen(entry) + sizeof(MORE) <= sizeof(warning->names))
		memcpy(warning->names + used, entry, strlen(entry) + 1);
	else if (warning->names[used - 1] == ',')
		memcpy(warning->names + used - 1, MORE, sizeof(MORE));
}

static void
warn(const struct ul_source *source, const struct ul_warning *warning, const char *what)
{
	size_t length = strlen(warning->names);

	if (warning->line != 0)
		ul_config_warn(source->config, (struct ul_place){source->file, warning->line},
			       "%s:%.*s", what, (int)(length - (warning->names[length - 1] == ',')),
			       warning->names);
}

/* Drop the byte-order mark and the space at the end of each line, and end lines with LF alone. */
static int
normalize_lines(const char *file, char *text, size_t size)
{
	size_t from = size >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0, to = 0;
	unsigned line = 1;

	text[size] = '\0';
	for (; from <= size; from++) {
		char c = text[from];

		if (c == '\0' && from < size)
			return UL_FAIL_AT(((struct ul_place){file, line}),
					  "this is not plain text: save it as UTF-8");
		if (c == '\r' && text[from + 1 + strspn(text + from + 1, BLANKS)] == '\n')
			continue;
		if (c == '\r')
			c = '\n';
		while ((c == '\n' || c == '\0') && to > 0 && strchr(BLANKS, text[to - 1]) != NULL)
			to--;
		line += c == '\n';
		text[to++] = c;
	}
	return 0;
}

/* The configuration keeps the name, to which places point. */
static struct ul_config_file *
add_file(struct ulnet_config *config, const char *name)
{
	struct ul_config_file *files =
		ul_config_grow(config->files, config->file_count, sizeof(*files));

	if (files == NULL)
		return NULL;
	config->files = files;
	files[config->file_count] = (struct ul_config_file){.name = strdup(name)};
	return files[config->file_count].name != NULL ? &files[config->file_count++] : NULL;
}

int
ul_config_read(struct ulnet_config *config, const char *name, char *text, size_t size)
{
	struct ul_config_file *file = add_file(config, name);
	struct ul_source source = {.config = config};
	int rc = file != NULL ? normalize_lines(name, text, size) : UL_CONFIG_NO_MEMORY();

	if (rc != 0)
		return rc;
	source.file = file->name;
	file->blank = text[strspn(text, "\n")] == '\0';
	rc = ul_modprobe_detect(text) ? ul_modprobe_read(&source, text)
				      : ul_yaml_read(&source, text);
	if (rc != 0)
		return rc;
	warn(&source, &source.unused, "ulnet has no use for these, and ignores them");
	warn(&source, &source.foreign, "ulnet has no such fabric, and skips");
	warn(&source, &source.repeated,
	     "these are given again, and only the last counts, as in a kernel");
	return 0;
}

static int
too_large(const char *path)
{
	return UL_FAIL(-EFBIG, "%s is larger than %u MiB, the limit for a configuration file",
		       shown(path), UL_CONFIG_MAX_BYTES >> 20);
}

int
ul_config_read_text(struct ulnet_config *config, const char *file, const char *text)
{
	char *copy;
	int rc;

	if (text == NULL)
		return UL_FAIL(-EINVAL, "%s has no text: give one for each file", shown(file));
	if (strnlen(text, UL_CONFIG_MAX_BYTES + 1) > UL_CONFIG_MAX_BYTES)
		return too_large(file);
	copy = strdup(text);
	rc = copy != NULL ? ul_config_read(config, file, copy, strlen(copy))
			  : UL_CONFIG_NO_MEMORY();
	free(copy);
	return rc;
}

static int
unreadable(const char *path)
{
	int error = errno;

	return UL_FAIL(-error,
		       "cannot read %s (%s): name a configuration file that this user may read",
		       shown(path), strerror(error));
}

/* @fd may be a pipe, whose size is unknown until its end. */
static int
read_all(int fd, const char *path, char *text, size_t *size)
{
	struct stat info;
	ssize_t got;

	if (fstat(fd, &info) == 0 && info.st_size > UL_CONFIG_MAX_BYTES)
		return too_large(path);
	while ((got = read(fd, text + *size, UL_CONFIG_MAX_BYTES + 1 - *size)) != 0) {
		if (got < 0 && errno != EINTR)
			return unreadable(path);
		*size += (size_t)UL_MAX(got, 0);
		if (*size > UL_CONFIG_MAX_BYTES)
			return too_large(path);
	}
	return 0;
}

int
ul_config_read_file(struct ulnet_config *config, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), rc;
	size_t size = 0;
	char *text;

	if (fd < 0)
		return unreadable(path);
	text = malloc(UL_CONFIG_MAX_BYTES + 1);
	rc = text != NULL ? read_all(fd, path, text, &size) : UL_CONFIG_NO_MEMORY();
	close(fd);
	if (rc == 0)
		rc = ul_config_read(config, path, text, size);
	free(text);
	return rc;
}
