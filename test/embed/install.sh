#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# install.sh BUILD_DIR PREFIX: install that build in a scratch directory, and use it from there.
here=$(dirname "$(realpath "$0")")
build=$1 configured=$2
# shellcheck source=test/e2e/lib.sh
. "$here/../e2e/lib.sh"
# shellcheck source=test/embed/installed.sh
. "$here/installed.sh"
export LC_ALL=C

installs() {
	meson install -C "$build" --destdir "$scratch/root" >"$out" 2>"$err" || return
	use_prefix "$scratch/root$configured"
	sed -i "s|^prefix=.*|prefix=$prefix|" "$PKG_CONFIG_PATH/ulnet.pc"
	man=$prefix/share/man
	[[ $("${perf[@]}" --version) == *" $(pkg-config --modversion ulnet)" ]]
}

exports() {
	nm -D --defined-only "$LD_LIBRARY_PATH/libulnet.so" | awk '$2 != "A" { print $3 }' | sort
}

# compile_alone COMPILER OPTION...: each header is a translation unit, with no flag but -I.
compile_alone() {
	"$@" -fsyntax-only -pedantic-errors -Wall -Wextra -Werror -I"$prefix/include" \
		"$prefix"/include/ulnet/*.h 2>"$err"
}

# Declared, exported and documented functions are the same set, and C++ can link every one.
exports_match_headers() {
	exports | grep -v '^ulnet_.*@@ULNET_' >"$err" && return 1
	exports | sed 's/@.*//' >"$scratch/exports"
	find "$man/man3" -type f ! -name '*.h.3' -printf '%f\n' | sed 's/\.3$//' | sort |
		diff - <(sort "$scratch/exports") >"$err" || return
	{
		(cd "$prefix/include" && printf '#include <%s>\n' ulnet/*.h)
		sed 's/.*/auto *use_& = &;/' "$scratch/exports"
		echo 'int main() { return ulnet_version() == nullptr; }'
	} >"$scratch/all.cc"
	# shellcheck disable=SC2046
	c++ -std=c++17 -o "$scratch/all" "$scratch/all.cc" $(pkg-config --cflags --libs ulnet) \
		2>"$err" && "$scratch/all"
}

archive_links() {
	# shellcheck disable=SC2046
	cc -o "$scratch/hello" "$examples/hello.c" -Wl,--as-needed -l:libulnet.a \
		$(pkg-config --cflags --libs --static ulnet) 2>"$err" &&
		[[ $(needs "$scratch/hello") != *libulnet* ]] &&
		[[ $(timeout 60 "$scratch/hello") == *'hello, world'* ]]
}

programs_have_no_shared_eal() {
	local program
	for program in "$prefix"/bin/*; do
		[[ $(needs "$program") == *libc.so* && $(needs "$program") != *librte* ]] || return
	done
}

pages_render() {
	(cd "$man" && cat man[178]/* man3/*.h.3 | groff -man -ww -z -Tutf8 2>"$err") && [[ ! -s $err ]]
}

pages_have_every_option() {
	local program option
	for program in "$prefix"/bin/*; do
		cat "$man"/man[18]/"${program##*/}".[18] "$man/man7/ulnet.7" >"$scratch/pages" || return
		for option in $("$program" --help | grep -oE '^  (-., )?--[a-z-]+' | grep -oE -- '--.*'); do
			grep -qE -- "^\.B.* ${option//-/\\\\-}( |$)" "$scratch/pages" && continue
			echo "doc/man has no $option for ${program##*/}" >>"$err"
		done
	done
	[[ ! -s $err ]]
}

abi_is_kept() {
	"$here/../../devtools/abi" check "$build" >"$out" 2>"$err"
}

# abi_check_notices HEADER SED_SCRIPT TEXT
abi_check_notices() {
	rm -rf "$scratch/include"
	cp -r "$prefix/include" "$scratch"
	sed -i "$2" "$scratch/include/ulnet/$1"
	! ABI_HEADERS=$scratch/include abi_is_kept && grep -q "$3" "$out"
}

check "meson installs" installs
((failures == 0)) || { finish; exit; }
check "ulnet-perf runs" verifies --size 64K
check "the programs start without DPDK's plugins" programs_have_no_shared_eal
check "each header compiles alone as C11" compile_alone cc -std=c11 -x c
check "each header compiles alone as C++17" compile_alone c++ -std=c++17 -x c++
check "the library exports what the headers declare" exports_match_headers
check "the static library links by pkg-config" archive_links
check "the examples build by pkg-config" examples_build
check "the example target serves on shm" ramdisk_serves "$nid"
check "the man pages render" pages_render
check "the man pages have every option" pages_have_every_option
if [[ $(getconf LONG_BIT) == 64 ]]; then
	check "the ABI is the recorded one" abi_is_kept
	check "a wider field would be noticed" \
		abi_check_notices op.h 's/uint32_t peer_pid/uint64_t peer_pid/' peer_pid
	check "another value of a flag would be noticed" \
		abi_check_notices op.h 's/ULNET_PUT_ACK = 1/ULNET_PUT_ACK = 4/' ULNET_PUT_ACK
else
	skip "the ABI is the recorded one" "the baseline is of 64-bit Linux"
fi
finish
