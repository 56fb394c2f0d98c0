/* SPDX-License-Identifier: BSD-3-Clause */
/* Configuration files: limits, how several combine, and the samples. Run from config/. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ulnet/nid.h>
#include <unistd.h>

#include "fake_host.h"

#define MODULES                                                                                    \
	"options lnet networks=o2ib(ib0)\noptions ko2iblnd credits=11 ntx=64 peer_credits=32 "     \
	"peer_credits_hiw=16\n"
#define YAML "net: [{net type: o2ib, interfaces: [ib0], credits: 22}]\n"

static int
load_repeated(const char *head, const char *part, size_t times)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int rc;

	fputs(head, out);
	while (times-- > 0)
		fputs(part, out);
	fclose(out);
	rc = conf_load(text, NULL, NULL);
	free(text);
	return rc;
}

TEST(a_file_may_have_16_mib_and_no_more)
{
	int fd = memfd_create("config", 0);
	char path[32], *text;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK_EQ(ftruncate(fd, UL_CONFIG_MAX_BYTES), 0);
	text = mmap(NULL, UL_CONFIG_MAX_BYTES, PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(text != MAP_FAILED);
	memset(text, '#', UL_CONFIG_MAX_BYTES);
	munmap(text, UL_CONFIG_MAX_BYTES);
	CHECK_EQ(write(fd, MODULES, strlen(MODULES)), strlen(MODULES));
	CHECK_EQ(conf_load_file(path), 0);
	CHECK_IS(conf_tunable(0, "credits"), "11");
	CHECK_EQ(pwrite(fd, "#", 1, UL_CONFIG_MAX_BYTES), 1);
	CHECK_EQ(conf_load_file(path), -EFBIG);
	CHECK_HAS(ulnet_last_error(), "larger than 16 MiB");
	close(fd);
	CHECK_EQ(conf_load_file("/dev/zero"), -EFBIG);
}

TEST(what_is_not_a_text_file_is_refused)
{
	char text[] = "options lnet\nn\0e\0t\0";

	CHECK_EQ(conf_load_file("absent.conf"), -ENOENT);
	CHECK_HAS(ulnet_last_error(), "cannot read absent.conf");
	CHECK_EQ(conf_load_file("."), -EISDIR);
	CHECK_EQ(ul_config_read(conf_config, "wide.conf", text, sizeof(text) - 1), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "wide.conf:2: this is not plain text");
}

TEST(an_empty_file_is_refused_but_one_of_comments_is_not)
{
	CHECK_REFUSES("", 1, "the file is empty");
	CHECK_REFUSES("\n\n", 1, "the file is empty");
	CHECK_GIVES("# net:\n", "203.0.113.5@tcp(eth0)", 0);
}

TEST(absurd_nesting_is_refused)
{
	static const char *const openers[] = {"[", "{a: ", "- ", "? "};

	for (size_t i = 0; i < UL_COUNT(openers); i++) {
		CHECK_EQ(load_repeated("net:\n ", openers[i], 200000), -EINVAL);
		CHECK_HAS(ulnet_last_error(), "a.conf:2: it is nested too deeply");
	}
	CHECK_REFUSES("a: &a [[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]\n"
		      "b: [[[[[[[[[[[[[[[[[[[[*a]]]]]]]]]]]]]]]]]]]]\n",
		      2, "nested too deeply");
}

TEST(alias_bombs_and_cycles_are_refused)
{
	CHECK_REFUSES("a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
		      "c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
		      "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d]\nnet: [*e,*e,*e,*e,*e,*e,*e,*e,*e]\n",
		      6, "aliases stand for too many values");
	CHECK_REFUSES("net: &n [{net type: tcp, tunables: *n}]\n", 1,
		      "an anchor that ends before it");
	CHECK_REFUSES("allow:\n- *tcp\n", 2, "quote text that starts with *");
}

TEST(other_floods_are_refused)
{
	CHECK_EQ(load_repeated("net:\n", "- &a x\n", 300), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "a.conf:258: the limit is 256 anchors");
	CHECK_EQ(load_repeated("", "%TAG !a! b\n", 100), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "a.conf:65: too many directives");
	CHECK_EQ(load_repeated("net: ", "x", 5000), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "up to 4096 bytes");
	CHECK_EQ(load_repeated("net:\n- net: tcp\n  interfaces:\n", "  - eth0\n", 65), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "a.conf:68: too many interfaces");
}

TEST(a_nets_own_value_wins_over_the_modules_in_either_order)
{
	for (int order = 0; order < 2; order++) {
		CHECK_EQ(conf_load(order ? YAML : MODULES, order ? MODULES : YAML, NULL), 0);
		CHECK_IS(conf_nets(), "198.51.2.4@o2ib(ib0)");
		CHECK_IS(conf_tunable(0, "credits"), "22");
		CHECK_IS(conf_tunable(0, "ntx"), "64");
	}
	CHECK_EQ(conf_load(MODULES, "options ko2iblnd credits=33", NULL), 0);
	CHECK_IS(conf_tunable(0, "credits"), "33");
	CHECK_EQ(conf_load(MODULES, "\nnet: [{net: o2ib, fmr_pool_size: 2}]", NULL), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "b.conf:2: fmr_pool_size (2)");
}

TEST(the_callers_settings_win_over_all)
{
	CHECK_EQ(conf_load(MODULES, YAML, (const char *[]){"credits=44", "peer_credits=8", NULL}),
		 0);
	CHECK_IS(conf_tunable(0, "credits"), "44");
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "7");
	CHECK_EQ(conf_load(MODULES, NULL, (const char *[]){"credits=x", NULL}), -EINVAL);
	CHECK_IS(ulnet_last_error(), "credits cannot be 'x': it takes 1 to 1048576");
}

static bool
gets(const char *nid_text, const char *setting)
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(nid_text, &nid), 0);
	CHECK_EQ(ulnet_config_net_for(conf_config, &nid, &net), 0);
	while (*net.settings != NULL && strcmp(*net.settings, setting) != 0)
		net.settings++;
	return *net.settings != NULL;
}

TEST(a_chosen_nid_gets_its_entry_or_its_nets_or_the_modules)
{
	CHECK_EQ(conf_load(MODULES, YAML "net: [{net: o2ib, interfaces: ib1, ntx: 33}]", NULL), 0);
	CHECK(gets("198.51.9.1@o2ib", "ntx=33") && !gets("192.0.2.1@o2ib", "ntx=33"));
	CHECK(gets("198.51.9.1@o2ib", "credits=22"));
	CHECK(gets("192.0.2.1@o2ib", "credits=22"));
	CHECK(gets("192.0.2.1@o2ib5", "credits=11"));
	CHECK(!gets("192.0.2.1@tcp", "credits=11"));
}

TEST(the_samples_load_without_a_warning)
{
	static const char *const alike[] = {"lnet.conf", "modprobe.conf"};

	for (size_t i = 0; i < UL_COUNT(alike); i++) {
		CHECK_IS(conf_load_file(alike[i]) == 0 ? log_text() : ulnet_last_error(), "");
		CHECK_IS(conf_nets(),
			 "198.51.2.4@o2ib(ib0) 198.51.9.1@o2ib(ib1) 203.0.113.5@tcp(eth0)");
		CHECK_IS(conf_tunable(0, "peer_credits"), "32");
		CHECK_IS(conf_tunable(2, "conns_per_peer"), "2");
		CHECK_IS(conf_tunable(1, "transaction_timeout"), "50");
		CHECK_IS(conf_routes(), "o2ib1 192.0.2.1@o2ib 0:0;o2ib1 192.0.2.2@o2ib 0:0;");
		CHECK_IS(conf_settings(), "routing=0;retry_count=2;transaction_timeout=50;");
	}
	CHECK_IS(conf_load_file("local.conf") == 0 ? log_text() : ulnet_last_error(), "");
	CHECK_IS(conf_nets(), "1@shm() 127.0.0.1@tcp(lo)");
	CHECK_IS(conf_tunable(1, "service"), "9988");
}

TEST(an_export_of_the_first_release_loads_whole)
{
	CHECK_IS(conf_load_file("../test/unit/config/export-0.1.yaml") == 0 ? log_text()
									    : ulnet_last_error(),
		 "");
	CHECK_IS(conf_nets(), "771234@shm() 127.77.1.2@tcp() 127.77.1.3@tcp3()");
	CHECK_IS(conf_tunable(0, "timeout"), "1.250");
	CHECK_IS(conf_tunable(1, "peer_credits"), "200");
	CHECK_IS(conf_tunable(1, "credits"), "4");
	CHECK_IS(conf_nodes(), "127.77.1.9@tcp single;127.77.1.9@tcp3 single;5@shm single;");
	CHECK_EQ(conf_config->allow.count, 2);
}
