/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl check: its findings, and what the checks share. */
#include "check.h"

#include <linux/capability.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/config.h"
#include "output.h"

const char *
format_text(char text[PATH_MAX], const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(text, PATH_MAX, format, args);
	va_end(args);
	return text;
}

const char *
read_line(char line[APP_LINE_SIZE], const char *path)
{
	FILE *file = fopen(path, "re");

	if (file == NULL || fgets(line, APP_LINE_SIZE, file) == NULL)
		line[0] = '\0';
	if (file != NULL)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

const char *
sysfs(void)
{
	const char *path = getenv("SYSFS_PATH");

	return path != NULL ? path : "/sys";
}

bool
has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, data) == 0 && (data[0].effective >> capability & 1);
}

bool
wants(const struct check *check, unsigned type)
{
	for (unsigned i = 0; i < check->wanted_count; i++)
		if (check->wanted[i].nid.type == type)
			return true;
	return false;
}

void
report(struct check *check, const char *item, enum verdict verdict, const char *found,
       const char *fix)
{
	static const char *const names[] = {"ok", "warning", "error"};
	json_t *finding = json_pack("{ss ss so}", "item", item, "status", names[verdict], "found",
				    text_of(found));

	if (verdict != VERDICT_OK)
		json_object_set_new(finding, "fix", text_of(fix));
	check->errors += verdict == VERDICT_ERROR;
	json_array_append_new(check->findings, finding);
}

/*
 * Collect the nets to check: the net of --nid, or else the nets that ulnetd would open from the
 * files.
 */
static void
find_wanted(struct check *check)
{
	const struct app_node_opts *node = &check->options->node;
	struct ulnet_config_net net = {.size = sizeof(net), .settings = node->settings};

	if (node->nid.type != ULNET_NET_ANY) {
		ulnet_config_net_for(node->config, &node->nid, &net);
		net.nid = node->nid;
		net.interface = "";
		net.obstacle = NULL;
		check->wanted[check->wanted_count++] = net;
		return;
	}
	for (uint32_t i = 0; ulnet_config_net_at(node->config, i, &net) == 0; i++) {
		char why[APP_LINE_SIZE];

		if (!app_config_can_open(node->config, i, why) && net.obstacle == NULL)
			report(check, "ports", VERDICT_ERROR, why,
			       "add an address with `ip address add`, and name it as that net's "
			       "nid");
		else if (check->wanted_count < MAX_WANTED)
			check->wanted[check->wanted_count++] = net;
	}
}

int
run_check(const struct options *options)
{
	struct check check = {.options = options};
	int rc;

	if (is_given(options, "devices"))
		return run_device_check(options);
	check.findings = json_array();
	find_wanted(&check);
	check_devices(&check);
	check_addresses(&check);
	check_hugepages(&check);
	check_memlock(&check);
	check_ports(&check);
	check_numa(&check);
	check_telemetry(&check);
	rc = output(options, INDENT_PING, json_pack("{so}", "check", check.findings));
	if (rc == 0 && check.errors != 0)
		return app_error(APP_EXIT_FAILURE,
				 "this host cannot open those nets: apply the fix of each error");
	return rc;
}
