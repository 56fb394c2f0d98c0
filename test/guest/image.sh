# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The guest's kernel and initial file system, from Debian's packages. Nothing is installed.

# A script that builds another guest from these functions may set EXTRA_MODULES first.
readonly MODULES=(virtio_pci 9pnet_virtio 9p crc32_generic rdma_rxe rdma_ucm veth bridge sch_netem
	nbd crc32c_generic ext4
	"${EXTRA_MODULES[@]}")

# A guest on a busy host can measure its clock many times too fast, so it is told the host's.
# shellcheck disable=SC2034
TSC_KHZ=$(awk '/^bogomips/ { printf "%d", $3 * 500; exit }' /proc/cpuinfo)

# unpack_kernel PACKAGE WORK OUT: leaves vmlinuz, and the modules numbered in the order to load them.
unpack_kernel() {
	local version=${1#linux-image-} tree=$2/package out=$3 number=100 verb module
	(cd "$2" && apt-get -qq download "$1") >&2 || return
	dpkg-deb -x "$2/$1"_*.deb "$tree" && depmod -b "$tree" "$version" || return
	mkdir -p "$out/modules" && cp "$tree/boot/vmlinuz-$version" "$out/vmlinuz" || return
	modprobe -d "$tree" -S "$version" -C /dev/null -a --show-depends "${MODULES[@]}" >"$2/order" || return
	while read -r verb module _; do
		[[ $verb != insmod ]] || cp "$module" "$out/modules/$((number++))-${module##*/}" || return
	done < <(awk '!seen[$2]++' "$2/order")
	rm -rf "$tree"
}

# cached_kernel WORK: prints the kernel's directory, or fails with the reason last on stderr.
cached_kernel() {
	local cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/ulnet package dir staging
	package=$(apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9][^ >]*') || {
		echo "apt does not know linux-image-amd64: run apt-get update" >&2
		return 1
	}
	mkdir -p "$cache" 2>/dev/null && [[ -w $cache ]] || cache=$1
	dir=$cache/$package-$(cksum <<<"${MODULES[*]}" | cut -d' ' -f1)
	if [[ ! -d $dir ]]; then
		staging=$(mktemp -d "$dir.XXXXXX") || return
		# The rename fails if another run got there first, which is as good.
		unpack_kernel "$package" "$1" "$staging" && mv -T "$staging" "$dir"
		rm -rf "$staging"
	fi
	if [[ ! -d $dir ]]; then
		echo "cannot download and unpack $package: run apt-get update, and check the disk" >&2
		return 1
	fi
	echo "$dir"
}

# make_initrd KERNEL INIT WORK: writes WORK/initrd.
make_initrd() {
	local tree=$3/initrd.d
	mkdir -p "$tree/bin" "$tree/host"
	cp "$(command -v busybox)" "$tree/bin/busybox"
	cp -r "$1/modules" "$tree"
	install -m 755 "$2" "$tree/init"
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$3/initrd"
}
