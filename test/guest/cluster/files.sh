# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154
# In a guest: a Lustre file system named "test", whose server keeps it in memory.

load_all() {
	local module
	for module; do
		load "$module" || return
	done
}

load_client() {
	[[ -e /sys/module/lustre ]] || load_all obdclass ptlrpc fld fid lmv osc lov mdc mgc lustre
}

# serve_files NID: a metadata target, which is also the MGS, and an object target.
serve_files() {
	local type
	load_client && load_all lquota lfsck osd_wbcfs mgs mdd mdt lod osp ofd || return
	for type in MDT OST; do
		mkdir "$type"
		OSD_WBC_TGT_TYPE=$type OSD_WBC_INDEX=0 OSD_WBC_MGS_NID=$1 OSD_WBC_PRIMARY_MDT=1 \
			OSD_WBC_FSNAME=test mount.lustre -n lustre-wbcfs "$type" &>mount.log || { cat mount.log && return 1; }
	done
	lctl set_param -n 'mdt.*.identity_upcall=NONE'
}

# mount_files NID
mount_files() {
	load_client && mkdir -p lustre && mount.lustre -n "$1:/test" lustre
}

# make_files DIRECTORY MIB: large files of that size, and small ones around each size at which
# a message travels in another way.
make_files() {
	local size
	mkdir "$1" && head -c "$2M" /dev/urandom >"$1/large" && head -c $(($2 * 1048576 / 3)) "$1/large" >"$1/odd" || return
	for size in 0 1 100 3000 3975 3976 3977 4096 4097 8192 32768 65537 1048575; do
		head -c $size /dev/urandom >"$1/small-$size" || return
	done
}

write_files() {
	cp -r "$1" lustre && sync "lustre/$1"/*
}

# start_writing DIRECTORY: returns once the first data has left.
start_writing() {
	read_counter send_length || return
	write_files "$1" >writer.out 2>&1 &
	writer=$!
	await counter_exceeds send_length $((counter + 2000000))
}

is_writing() {
	kill -0 "$writer"
}

finish_writing() {
	wait "$writer"
}

# reads_back NID DIRECTORY: after a new mount, so that nothing comes from the client's cache.
reads_back() {
	umount lustre && mount_files "$1" && diff -r "$2" "lustre/$2"
}
