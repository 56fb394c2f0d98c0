# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154
# What a user does with an installed ulnet, given only its prefix. It follows e2e/lib.sh.

# use_prefix DIRECTORY
use_prefix() {
	prefix=$1
	PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name ulnet.pc)")
	export PKG_CONFIG_PATH LD_LIBRARY_PATH=${PKG_CONFIG_PATH%/pkgconfig}
	export RUNTIME_DIRECTORY=$scratch
	# shellcheck disable=SC2034
	perf=("$prefix/bin/ulnet-perf")
	examples=$prefix/share/doc/ulnet/examples
}

# build_example NAME PACKAGE...
build_example() {
	# shellcheck disable=SC2046
	cc -o "$scratch/$1" "$examples/$1.c" $(pkg-config --cflags --libs "${@:2}") 2>"$err"
}

needs() {
	readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

examples_build() {
	build_example ramdisk_target ulnet libdpdk && build_example ramdisk_client ulnet &&
		[[ $(needs "$scratch/ramdisk_client") != *librte* ]] &&
		[[ $(needs "$scratch/ramdisk_target") == *libulnet.so.0*librte_eal.so* ]]
}

# ramdisk_serves NID
ramdisk_serves() {
	local client=(timeout 60 "$scratch/ramdisk_client" "$1") end=$((16 << 20))

	"$scratch/ramdisk_target" --lcores "(0-1)@($cpus)" --no-pci --no-huge --no-shconf \
		--no-telemetry -- "$1" >"$scratch/server.log" 2>&1 &
	# shellcheck disable=SC2034
	server=$!
	head -c 1M /dev/urandom >"$scratch/data"
	eventually grep -q ready "$scratch/server.log" &&
		"${client[@]}" 4097 <"$scratch/data" 2>"$err" &&
		! "${client[@]}" $((end - 1)) 2 2>"$err" && grep -q 'out of range' "$err" &&
		"${client[@]}" 4097 $((1 << 20)) 2>"$err" | cmp - "$scratch/data" && stop_server
}
