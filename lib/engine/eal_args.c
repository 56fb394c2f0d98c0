/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ulnet's defaults for EAL, which need neither root nor hugepages.
 *
 * Only EAL parses and checks the caller's arguments. It refuses an option that is repeated or
 * contradicted, so each default lists the options that replace it, and is left out if one of those
 * names occurs.
 */
#include "engine/eal_start.h"

#include <rte_common.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/telemetry/telemetry.h"

#define HEAP_MIB RTE_STR(UL_EAL_HEAP_MIB)

#define LCORES "-l -c --lcores --coremask"
#define MEMORY_SIZE "-m --memory-size"
#define NUMA_MEMORY "--socket-mem --numa-mem"
#define NEEDS_HUGEPAGES                                                                            \
	NUMA_MEMORY " --socket-limit --numa-limit --in-memory --huge-dir --huge-unlink "           \
		    "--huge-worker-stack --match-allocations"

/* Find one of the options @names. As in EAL, "-m32" matches, and so does a long option's prefix. */
static const char *const *
find(const char *const *args, const char *names)
{
	for (; *args != NULL; args++) {
		size_t length = strncmp(*args, "--", 2) == 0 ? strcspn(*args, "=") : 2;

		if (strcmp(*args, "--") == 0)
			break;
		for (const char *name = names; name != NULL; name = strchr(name, ' ')) {
			name += *name == ' ';
			if (strncmp(*args, name, length) == 0)
				return args;
		}
	}
	return NULL;
}

bool
ul_eal_args_have(const char *const *args, const char *names)
{
	return find(args, names) != NULL;
}

static void
add(struct ul_eal_command *command, const char *arg)
{
	command->argv[command->argc++] = (char *)arg;
}

static void
add_unless(struct ul_eal_command *command, const char *arg, const char *const *args,
	   const char *names)
{
	if (find(args, names) == NULL)
		add(command, arg);
}

/* The value of one of the options @names, or @otherwise. */
static unsigned long
number_of(const char *const *args, const char *names, unsigned long otherwise)
{
	const char *const *option = find(args, names);
	const char *digits;

	if (option == NULL)
		return otherwise;
	digits = strpbrk(option[0], "0123456789");
	if (digits == NULL)
		digits = option[1];
	return digits != NULL ? strtoul(digits, NULL, 10) : otherwise;
}

/* mmap() reserves the huge pages, so this also tests permissions, quota and cgroup limits. */
static bool
hugepages_usable(size_t size)
{
	int fd = memfd_create("ulnet-probe", MFD_CLOEXEC | MFD_HUGETLB);
	struct rlimit file_size;
	void *addr = MAP_FAILED;
	struct stat info;

	if (fd < 0)
		return false;
	/* EAL keeps each huge page in a file. */
	if (fstat(fd, &info) == 0 && getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
	    file_size.rlim_cur >= (rlim_t)info.st_blksize) {
		size = UL_ROUND_UP(size, (size_t)info.st_blksize);
		addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	}
	close(fd);
	return addr != MAP_FAILED && munmap(addr, size) == 0;
}

static void
add_memory_defaults(struct ul_eal_command *command, const char *const *args)
{
	size_t heap_size = number_of(args, MEMORY_SIZE, UL_EAL_HEAP_MIB) << 20;
	bool huge = find(args, "--no-huge") == NULL &&
		    (find(args, NEEDS_HUGEPAGES) != NULL || hugepages_usable(heap_size));

	if (!huge) {
		add_unless(command, "--no-huge", args, "--no-huge");
		add_unless(command, "-m" HEAP_MIB, args, MEMORY_SIZE " " NUMA_MEMORY);
	}
	if (find(args, "--proc-type") != NULL)
		return;
	add_unless(command, "--no-shconf", args, "--no-shconf");
	if (huge && find(args, "--legacy-mem --huge-dir") == NULL)
		add_unless(command, "--in-memory", args, "--in-memory --huge-unlink");
	else if (huge)
		add_unless(command, "--huge-unlink", args,
			   "--in-memory --huge-unlink --single-file-segments");
}

static void
add_telemetry_defaults(struct ul_eal_command *command, const char *const *args, bool wanted)
{
	bool choose_prefix = find(args, "--file-prefix --proc-type") == NULL;
	struct ul_telemetry_place place = {0};

	wanted = find(args, "--no-telemetry") == NULL &&
		 (wanted || find(args, "--telemetry") != NULL);
	if (!wanted || !ul_telemetry_prepare(choose_prefix, &place))
		add_unless(command, "--no-telemetry", args, "--telemetry --no-telemetry");
	command->runtime_base = place.base;
	if (place.prefix != NULL)
		snprintf(command->prefix, sizeof(command->prefix), "--file-prefix=%s",
			 place.prefix);
	else
		snprintf(command->prefix, sizeof(command->prefix), "--file-prefix=ulnet%d",
			 getpid());
	if (choose_prefix)
		add(command, command->prefix);
}

/* Whether @arg repeats a harmless flag. A wrapper script and its user may both give one. */
static bool
repeats_default(const struct ul_eal_command *command, const char *arg)
{
	static const char *const flags[] = {"--no-pci",       "--no-huge",   "--no-shconf",
					    "--no-telemetry", "--telemetry", "--in-memory"};

	for (size_t i = 0; i < UL_COUNT(flags); i++)
		for (int at = 0; at < command->argc && strcmp(arg, flags[i]) == 0; at++)
			if (strcmp(command->argv[at], arg) == 0)
				return true;
	return false;
}

void
ul_eal_command_build(struct ul_eal_command *command, const char *const *args, bool telemetry)
{
	*command = (struct ul_eal_command){0};
	add(command, "EAL");
	if (find(args, LCORES) == NULL) {
		snprintf(command->lcores, sizeof(command->lcores), "--lcores=%u@%d",
			 (unsigned)number_of(args, "--main-lcore", 0), ul_eal_default_cpu());
		add(command, command->lcores);
	}
	add_unless(command, "--no-pci", args, "--no-pci -a -b --allow --block");
	add_telemetry_defaults(command, args, telemetry);
	add_memory_defaults(command, args);
	for (; *args != NULL; args++)
		if (!repeats_default(command, *args))
			add(command, *args);
}
