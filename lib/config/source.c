/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a configuration file, detecting its format, and reporting its errors and warnings. */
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

void
ul_config_error_at(struct ul_place place, const char *format, ...)
{
	char cause[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (place.file != NULL)
		ul_set_error("%s:%u: %s", shown(place.file), place.line, cause);
	else
		ul_set_error("%s", cause);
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
		ul_log(ULNET_LOG_WARNING, "%s:%u: %s:%.*s", shown(source->file), warning->line,
		       what, (int)(length - (warning->names[length - 1] == ',')), warning->names);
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

int
ul_config_read(struct ulnet_config *config, const char *file, char *text, size_t size)
{
	struct ul_source source = {.config = config, .file = file};
	int rc = normalize_lines(file, text, size);

	if (config->first.file == NULL)
		config->first = (struct ul_place){file, 1};
	if (rc == 0 && text[strspn(text, "\n")] == '\0')
		rc = UL_FAIL_AT(
			((struct ul_place){file, 1}),
			"the file is empty, as a failed export leaves it: write it again, or "
			"leave it out");
	if (rc == 0)
		rc = ul_modprobe_detect(text) ? ul_modprobe_read(&source, text)
					      : ul_yaml_read(&source, text);
	if (rc != 0)
		return rc;
	warn(&source, &source.unused, "ulnet has no use for these, and ignores them");
	warn(&source, &source.routing, "ulnet does not route or use routers, and ignores");
	warn(&source, &source.foreign, "ulnet has no such fabric, and skips");
	warn(&source, &source.repeated, "ulnet adds these up, but a kernel keeps only the last");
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
