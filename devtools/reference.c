/* SPDX-License-Identifier: BSD-3-Clause */
/* Print doc/tunables.md or doc/counters.md from the tables that the library itself uses. */
#include <stdio.h>
#include <ulnet/net.h>

#include "runtime/counters.h"

static void
print_tunables(void)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};

	puts("# Tunables\n\n"
	     "Each interface has its own. Programs take `--set NAME=VALUE`, and `ulnet_net_add()` "
	     "takes the same\n"
	     "strings. Those that kernel LNet has keep its names. Seconds may be fractional.\n"
	     "`make reference` writes this page from `lib/link/tunables.c`.\n\n"
	     "| Name | Default | Values | Meaning |\n|---|---|---|---|");
	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		printf("| `%s` | %s | %s | %s |\n", info.name, info.initial, info.values,
		       info.help);
}

static void
print_counters(void)
{
	puts("# Counters\n\n"
	     "`ulnet_counter_read()` gives one by name, for a net, a core or the whole engine. "
	     "Those that say\n"
	     "\"now\" can fall. `make reference` writes this page from "
	     "`lib/runtime/counters.h`.\n\n"
	     "| Name | Counts |\n|---|---|");
#define ROW(name, help) printf("| `%s` | %s |\n", #name, help);
	UL_COUNTERS(ROW)
#undef ROW
}

int
main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "tunables") == 0) {
		print_tunables();
	} else if (argc == 2 && strcmp(argv[1], "counters") == 0) {
		print_counters();
	} else {
		fputs("usage: reference tunables|counters\n", stderr);
		return 2;
	}
	return 0;
}
