#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# packages.sh [GIT_URL]: get ulnet as its users do, from a clone, from that clone's `meson dist`
# tarball and as a subproject. That is three builds, so run it by hand before a release. The URL
# is by default this repository's, of which only what is committed counts.
here=$(dirname "$(realpath "$0")")
url=${1:-file://$(git -C "$here" rev-parse --show-toplevel)}
# shellcheck source=test/e2e/lib.sh
. "$here/../e2e/lib.sh" ""
# shellcheck source=test/embed/installed.sh
. "$here/installed.sh"

logged() {
	"$@" >"$scratch/step" 2>&1 || { tail -n 40 "$scratch/step" >"$err" && false; }
}

# install_from NAME: the source tree is removed, so nothing installed can lean on it.
install_from() {
	local tree=$scratch/$1
	logged meson setup "$tree/build" "$tree" --prefix "$scratch/prefix-$1" -Dtests=disabled &&
		logged meson install -C "$tree/build" || return
	[[ $1 != git ]] || { logged meson dist -C "$tree/build" --no-tests &&
		mv "$tree"/build/meson-dist/ulnet-*.tar.xz "$scratch/ulnet.tar.xz"; } || return
	rm -rf "$tree"
	use_prefix "$scratch/prefix-$1"
}

from_git() {
	logged git clone "$url" "$scratch/git" && install_from git
}

# unpack DIRECTORY
unpack() {
	mkdir -p "$1" && tar -xf "$scratch/ulnet.tar.xz" -C "$1" --strip-components=1
}

from_tarball() {
	unpack "$scratch/tarball" && install_from tarball
}

same_files() {
	diff <(cd "$scratch/prefix-git" && find . | sort) \
		<(cd "$scratch/prefix-tarball" && find . | sort) >"$err"
}

# as_subproject shared|static
as_subproject() {
	local host=$scratch/host
	unset PKG_CONFIG_PATH LD_LIBRARY_PATH
	if [[ ! -d $host ]]; then
		unpack "$host/subprojects/ulnet" && cp "$host"/subprojects/ulnet/examples/ramdisk* "$host"
		cat >"$host/meson.build" <<-END
			project('host', 'c')
			ulnet = dependency('ulnet', fallback: 'ulnet')
			executable('ramdisk_client', 'ramdisk_client.c', dependencies: ulnet)
			executable('ramdisk_target', 'ramdisk_target.c', dependencies: [ulnet, dependency('libdpdk')])
		END
		logged meson setup "$host/build" "$host" --force-fallback-for=ulnet || return
	fi
	logged meson configure "$host/build" "-Ddefault_library=$1" "-Dulnet:default_library=$1" &&
		logged ninja -C "$host/build" && cp "$host"/build/ramdisk_{client,target} "$scratch" &&
		[[ ! -e $host/build/subprojects/ulnet/app ]] || return
	export LD_LIBRARY_PATH=$host/build/subprojects/ulnet/lib
	case $1,$(needs "$scratch/ramdisk_target") in
	shared,*libulnet*) ;;
	shared,* | static,*libulnet*) return 1 ;;
	esac
	ramdisk_serves "$nid"
}

for source in git tarball; do
	check "it installs from $source" "from_$source"
	((failures == 0)) || { finish; exit; }
	check "ulnet-perf runs" verifies --size 64K
	check "the examples build by pkg-config" examples_build
	check "the example target serves on shm" ramdisk_serves "$nid"
	check "the example target serves on tcp" \
		ramdisk_serves "127.$((64 + ($$ >> 16))).$((($$ >> 8) & 255)).$(($$ & 255))@tcp"
done
check "both install the same files" same_files
check "it works as a shared subproject" as_subproject shared
check "it works as a static subproject" as_subproject static
finish
