/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet_devices_check(): the facts about each RDMA device, and each driver's self-test on it. */
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <ulnet/engine.h>

#include "verbs/self_test.h"

struct report {
	ulnet_finding_fn *fn;
	void *arg;
	struct ulnet_finding place; /* the device, port and driver that findings are about */
	int failures;
};

static void
add_finding(const char *name, enum ulnet_finding_kind kind, const char *text, void *arg)
{
	struct report *report = arg;
	struct ulnet_finding finding = report->place;

	finding.size = sizeof(finding);
	finding.kind = kind;
	finding.name = name;
	finding.text = text;
	report->failures += kind == ULNET_FINDING_FAILED;
	report->fn(&finding, report->arg);
}

static void add_fact(struct report *report, const char *name, const char *format, ...)
	UL_PRINTF(3, 4);

static void
add_fact(struct report *report, const char *name, const char *format, ...)
{
	char text[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	add_finding(name, ULNET_FINDING_FACT, text, report);
}

struct library {
	const char *prefix;
	char path[PATH_MAX];
};

static int
find_library(struct dl_phdr_info *object, size_t size, void *arg)
{
	struct library *library = arg;

	(void)size;
	return strstr(object->dlpi_name, library->prefix) != NULL &&
	       realpath(object->dlpi_name, library->path) != NULL;
}

/* rdma-core has no call for its version, but its libraries' file names end with the version. */
static void
describe_host(struct report *report)
{
	static const char *const libraries[] = {"libibverbs", "librdmacm", "libmlx5"};
	struct utsname host;

	add_fact(report, "ulnet", "%s", ulnet_version());
	if (uname(&host) == 0)
		add_fact(report, "kernel", "%s %s", host.release, host.machine);
	for (size_t i = 0; i < UL_COUNT(libraries); i++) {
		struct library library = {.prefix = libraries[i]};

		if (dl_iterate_phdr(find_library, &library) != 0)
			add_fact(report, libraries[i], "%s", strrchr(library.path, '/') + 1);
	}
	add_fact(report, "relaxed ordering", "%s",
		 ul_cpu_prefers_relaxed_ordering() ? "on" : "off");
}

static const char *
yes_or_no(bool fact)
{
	return fact ? "yes" : "no";
}

static void
test_driver(struct report *report, const struct ul_driver *driver)
{
	const struct ul_dev_config config = {
		.device = report->place.device,
		.device_port = (uint8_t)report->place.port,
		.relaxed_ordering = ul_cpu_prefers_relaxed_ordering(),
	};
	struct ul_dev *dev;
	int rc = driver->open(&config, &dev);

	if (rc == -ENOTSUP && driver != &ul_verbs_driver)
		return;
	report->place.driver = driver->name;
	if (rc != 0) {
		add_finding("open", ULNET_FINDING_FAILED, ulnet_last_error(), report);
		return;
	}
	add_fact(report, "max_wr", "%u", dev->caps.max_wr);
	add_fact(report, "max_cqe", "%u", dev->caps.max_cqe);
	add_fact(report, "max_sge", "%u", dev->caps.max_sge);
	add_fact(report, "max_indirect", "%u", dev->caps.max_indirect);
	add_fact(report, "immediate data", "%s", yes_or_no(!dev->caps.no_immediate));
	add_fact(report, "memory windows", "%s", yes_or_no(dev->caps.windows));
	add_fact(report, "signature offload", "%s", yes_or_no(dev->caps.integrity));
	if (ul_rdma_self_test(dev, add_finding, report) == -ENOTSUP)
		add_finding("connect", ULNET_FINDING_SKIPPED, ulnet_last_error(), report);
	driver->close(dev);
}

static void
check_port(struct report *report, struct ibv_context *context, const struct ibv_device_attr *attr)
{
	struct ibv_port_attr port;

	add_fact(report, "vendor", "0x%x", attr->vendor_id);
	add_fact(report, "part", "0x%x, revision 0x%x", attr->vendor_part_id, attr->hw_ver);
	add_fact(report, "firmware", "%s", attr->fw_ver);
	if (ibv_query_port(context, (uint8_t)report->place.port, &port) == 0) {
		const char *transport =
			port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";

		if (context->device->transport_type == IBV_TRANSPORT_IWARP)
			transport = "iWARP";
		add_fact(report, "transport", "%s", transport);
		add_fact(report, "state", "%s", ibv_port_state_str(port.state));
		add_fact(report, "mtu", "%u", 128U << port.active_mtu);
	}
	test_driver(report, &ul_mlx5_driver);
	test_driver(report, &ul_verbs_driver);
}

static void
check_device(struct report *report, struct ibv_device *device)
{
	struct ulnet_finding place = {.device = ibv_get_device_name(device), .port = 1};
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr attr = {0};
	int rc = context != NULL ? -ibv_query_device(context, &attr) : ul_rdma_errno();

	report->place = place;
	if (rc != 0)
		add_finding("open", ULNET_FINDING_FAILED, strerror(-rc), report);
	for (; rc == 0 && place.port <= attr.phys_port_cnt; place.port++) {
		report->place = place;
		check_port(report, context, &attr);
	}
	if (context != NULL)
		ibv_close_device(context);
}

int
ulnet_devices_check(ulnet_finding_fn *fn, void *arg)
{
	struct report report = {.fn = fn, .arg = arg};
	struct ibv_device **devices;
	int count = 0;

	if (fn == NULL)
		return UL_FAIL(-EINVAL, "ulnet_devices_check() needs a function for its findings");
	describe_host(&report);
	devices = ibv_get_device_list(&count);
	for (int i = 0; devices != NULL && i < count; i++)
		check_device(&report, devices[i]);
	if (devices != NULL)
		ibv_free_device_list(devices);
	if (count == 0)
		return UL_FAIL(-ENODEV, "this host has no RDMA device that libibverbs can use: see "
					"`ulnetctl check` and `ibv_devices`");
	return report.failures;
}
