/* SPDX-License-Identifier: BSD-3-Clause */
/* The section `volume`. */
#include <stdio.h>
#include <stdlib.h>

#include "fake_host.h"

#define DISK "volume:\n- name: disk\n  path: /srv/disk.img\n" /* three lines */
#define CHECK_VOLUMES(text, volumes)                                                               \
	CHECK_IS(conf_read(text) == 0 ? conf_volumes() : ulnet_last_error(), volumes)

TEST(a_volume_has_its_flags_and_lists)
{
	CHECK_VOLUMES(DISK, "disk=/srv/disk.img;");
	CHECK_VOLUMES(DISK "  read_only: Yes\n  pi: off\n  id: 007\n  allow: 1@shm\n"
			   "  allow_read_only:\n  - '*@tcp'\n  - 192.0.2.[1,5]@o2ib\n"
			   "- {name: 'a: b', path: /dev/sdb, ro: 0, pi: TRUE}\n",
		      "disk=/srv/disk.img ro id=007 w:1@shm r:*@tcp r:192.0.2.[1,5]@o2ib;"
		      "a: b=/dev/sdb pi;");
	CHECK_VOLUMES("volumes: {name: d, path: /d, read-only: true}\n", "d=/d ro;");
	CHECK_VOLUMES("volume:\n", "");
}

TEST(a_volumes_own_keys_win_over_merged_ones)
{
	CHECK_VOLUMES("volume:\n- &a {name: a, path: /a, pi: true, allow: [1@shm]}\n"
		      "- {name: b, allow: [2@shm], <<: *a, path: /b}\n",
		      "a=/a pi w:1@shm;b=/b pi w:2@shm;");
}

TEST(a_wrong_volume_is_refused_with_its_line)
{
	CHECK_REFUSES("volume:\n- name: disk\n", 2, "no path");
	CHECK_REFUSES("volume:\n- path: /a\n", 2, "no name");
	CHECK_REFUSES("volume:\n- disk=/a\n", 2, "key: value");
	CHECK_REFUSES(DISK "  readonly: true\n", 4, "unknown key");
	CHECK_REFUSES(DISK "  read_only: maybe\n", 4, "true or false");
	CHECK_REFUSES(DISK "  read_only:\n", 4, "needs one value");
	CHECK_REFUSES(DISK "  allow: []\n", 4, "allow is empty");
	CHECK_REFUSES(DISK "  allow_read_only: [192.0.2@tcp]\n", 4, "not a NID range");
	CHECK_REFUSES(DISK "  name: other\n  path: /b\n", 4, "start each volume with");
	CHECK_REFUSES(DISK "- {name: disk, path: /b}\n", 4, "a.conf:2 has a volume 'disk'");
	CHECK_REFUSES(DISK
		      "  id: 12345678901234567890123456789012345678901234567890123456789012345\n",
		      4, "the limit is 64");
}

TEST(the_volumes_of_several_files_add_up)
{
	CHECK_EQ(conf_load(DISK, "volume: [{name: b, path: /b}]", NULL), 0);
	CHECK_IS(conf_volumes(), "disk=/srv/disk.img;b=/b;");
	CHECK_EQ(conf_load(DISK, DISK, NULL), -EINVAL);
}

TEST(one_volume_past_the_limit_is_refused)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fputs("volume:\n", out);
	for (unsigned i = 0; i < ULNET_TARGET_MAX_VOLUMES; i++)
		fprintf(out, "- {name: v%u, path: /v}\n", i);
	fclose(out);
	CHECK_EQ(conf_load(text, NULL, NULL), 0);
	CHECK_EQ(conf_load(text, DISK, NULL), -EINVAL);
	free(text);
	CHECK_HAS(ulnet_last_error(), "too many volumes");
}

TEST(the_sample_loads_without_a_warning)
{
	CHECK_IS(conf_load_file("target.conf") == 0 ? log_text() : ulnet_last_error(), "");
	CHECK_HAS(conf_volumes(),
		  "vm1=/srv/ulnet/vm1.img w:198.51.100.11@tcp r:198.51.100.20@tcp;");
}
