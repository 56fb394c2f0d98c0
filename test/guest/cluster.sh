# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# On the host: QEMU guests that can each run real Lustre or ulnet, and the switches between them.
# The switches are bridges in a private network namespace, which leads nowhere. A test calls
# open_cluster, boot, then check and on, and ends with finish. It prints TAP.
set -uo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
EXTRA_MODULES=(virtio_net sunrpc crc_t10dif)
# shellcheck source=test/guest/image.sh
. "$here/image.sh"

readonly COMMAND_SECONDS=400 GUEST_SECONDS=7200
declare -A qemu=() to=() from=() guest_numbers=()
count=0 failed=0 round=""

bail_out() {
	echo "Bail out! $1"
	exit 1
}

# Copies the modules, without their debugging data, and the tools, from behind libtool's wrappers.
stage_lustre() {
	local module tool
	mkdir -p "$1"/{modules,tools} || return
	while read -r module; do
		strip --strip-debug -o "$1/modules/${module##*/}" "$module" || return
	done < <(find "$LUSTRE_TREE"/{lnet,lustre} -name '*.ko')
	for tool in "$LUSTRE_TREE"/{lnet,lustre}/utils/{,.libs/}{lnetctl,lst,lctl,mount.lustre} \
		"$LUSTRE_TREE"/{lnet/utils/lnetconfig,lustre/utils}/.libs/*.so*; do
		[[ ! -f $tool ]] || cp "$tool" "$1/tools" || return
	done
}

# open_cluster BUILD_DIR [FILE...]: the files are those that the test needs. Skips the whole test
# unless LUSTRE_TREE is set.
open_cluster() {
	local file
	if [[ -z ${LUSTRE_TREE:-} ]]; then
		echo "1..0 # SKIP set LUSTRE_TREE to a built Lustre tree to run against real Lustre"
		exit 0
	fi
	build=$(realpath "$1") LUSTRE_TREE=$(realpath -m "$LUSTRE_TREE")
	for file in "$LUSTRE_TREE"/lnet/{selftest/lnet_selftest.ko,utils/lnetctl,utils/lst} \
		"$build"/app/{ulnetd,ulnetctl} "${@:2}"; do
		[[ -e $file ]] || bail_out "$file is missing: build it first"
	done
	command -v qemu-system-x86_64 >/dev/null || bail_out "no QEMU: run devtools/install-packages guest"
	unshare -rn ip tuntap add probe mode tap || bail_out "it needs user namespaces and /dev/net/tun"

	exec 3>&1
	work=$(mktemp -d)
	trap close_cluster EXIT
	image=$(cached_kernel "$work" 2>"$work/why") || bail_out "$(tail -n 1 "$work/why")"
	make_initrd "$image" "$here/init" "$work"
	cp -r "$here/cluster" "$work/tests"
	stage_lustre "$work/tests/lustre" || bail_out "cannot copy Lustre's modules and tools"

	exec {holder_says}< <(exec unshare -rn sh -c "echo && exec sleep $GUEST_SECONDS")
	holder=$!
	read -r <&"$holder_says"
	private=(nsenter --target "$holder" --user --net --preserve-credentials)
}

close_cluster() {
	local name
	for name in "${!qemu[@]}"; do
		halt "$name"
	done
	[[ -z ${holder:-} ]] || kill "$holder"
	rm -rf "$work"
}

# wire ARGUMENT...: ip(8), among the switches.
wire() {
	"${private[@]}" ip "$@"
}

# plug PORT SWITCH: makes either, if it is new. Soft-RoCE takes a lost packet badly, so the queue
# is long.
plug() {
	wire link show dev "$2" &>/dev/null || wire link add name "$2" up type bridge mcast_snooping 0
	wire link show dev "$1" &>/dev/null || wire tuntap add name "$1" mode tap
	wire link set dev "$1" mtu 4200 txqueuelen 20000 addrgenmode none master "$2" up
}

# boot NAME CPUS SWITCH...: eth0, eth1... are plugged into these switches. It does not wait, so that
# guests boot together. The console goes to BUILD_DIR/lustre-NAME.log.
# Without randomised addresses the emulator can keep its translations from one command to the next.
boot() {
	local name=$1 share switch port=0 devices=() reader writer
	if [[ ! -v guest_numbers[$name] ]]; then
		guest_numbers[$name]=${#guest_numbers[@]}
		: >"$build/lustre-$name.log"
	fi
	for share in root:/ "tests:$work/tests" "build:$build"; do
		devices+=(-virtfs "local,path=${share#*:},mount_tag=${share%%:*},security_model=none,readonly=on,multidevs=remap")
	done
	for switch in "${@:3}"; do
		plug "$name-eth$port" "$switch" || bail_out "cannot plug $name into $switch"
		devices+=(-netdev "tap,id=eth$port,ifname=$name-eth$port,script=no,downscript=no" -device
			"virtio-net-pci,netdev=eth$port,mac=52:54:00:00:0${guest_numbers[$name]}:0$port,speed=10000,duplex=full,romfile=")
		port=$((port + 1))
	done
	rm -f "$work/$name"{,.monitor}.{in,out}
	mkfifo "$work/$name"{,.monitor}.{in,out}
	exec {writer}<>"$work/$name.in" {reader}<>"$work/$name.out"
	to[$name]=$writer from[$name]=$reader
	"${private[@]}" timeout --foreground "$GUEST_SECONDS" qemu-system-x86_64 -accel tcg -cpu Westmere \
		-smp "$2" -m 3G -display none -nodefaults -no-reboot "${devices[@]}" -monitor "pipe:$work/$name.monitor" \
		-chardev "file,id=console,append=on,path=$build/lustre-$name.log" -serial chardev:console \
		-serial "pipe:$work/$name" -kernel "$image/vmlinuz" -initrd "$work/initrd" \
		-append "console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off no_timer_check nosoftlockup norandmaps tsc_early_khz=$TSC_KHZ" \
		-pidfile "$work/$name.pid" </dev/null 2>>"$build/lustre-$name.log" &
	qemu[$name]=$!
	: >"$work/$name.booting"
}

# Like a power cut: the guest is told nothing.
halt() {
	kill "${qemu[$1]}" 2>/dev/null
	wait "${qemu[$1]}"
	unset "qemu[$1]"
}

# carrier GUEST INTERFACE on|off: as when its cable is pulled. That guest sees it, and no other.
carrier() {
	echo "set_link $2 $3" >"$work/$1.monitor.in"
}

# forwarding GUEST INTERFACE on|off: its switch stops passing its frames, and no guest sees why.
forwarding() {
	if [[ $3 == on ]]; then wire link set dev "$1-$2" up; else wire link set dev "$1-$2" down; fi
}

# carried GUEST INTERFACE: prints its bytes so far, in both directions.
carried() {
	awk -v port="$1-$2:" '$1 == port { printf "%.0f\n", $2 + $10 }' "/proc/$holder/net/dev"
}

# cpu_ms GUEST: prints the time that the host has spent on it so far.
cpu_ms() {
	cat /proc/"$(<"$work/$1.pid")"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f\n", sum / 1e6 }'
}

# Passes on what the guest prints, up to the status of its command.
hear() {
	local part line="" deadline=$((SECONDS + COMMAND_SECONDS))
	while ((SECONDS < deadline)) && kill -0 "${qemu[$1]}" 2>/dev/null; do
		if ! IFS= read -r -t 5 part <&"${from[$1]}"; then
			line+=$part
		elif [[ $line$part =~ ^(.*)status=([0-9]+)$ ]]; then
			printf %s "${BASH_REMATCH[1]}"
			return "${BASH_REMATCH[2]}"
		else
			echo "$line$part"
			line=""
		fi
	done
	tail -n 30 "$build/lustre-$1.log" | tr -d '\r' | sed 's/^/# console: /' >&3
	bail_out "the guest $1 does not answer" >&3
}

# on GUEST COMMAND...: run a program, or a function of cluster/*.sh, in that guest.
on() {
	if [[ -e $work/$1.booting ]]; then
		rm "$work/$1.booting"
		hear "$1" >/dev/null
	fi
	printf '%q ' "${@:2}" >&"${to[$1]}"
	echo >&"${to[$1]}"
	hear "$1"
}

# must COMMAND...: a step without which the test cannot go on.
must() {
	"$@" >"$work/output" || bail_out "$*: $(tail -n 3 "$work/output" | xargs -0)"
	sed 's/^/# /' "$work/output"
}

# check TEXT COMMAND...: one result, under the heading in $round. What the command printed is shown
# if it fails; its lines that start with "# " are shown anyway.
check() {
	local text="$round$1" name
	count=$((count + 1))
	if "${@:2}" >"$work/output"; then
		echo "ok $count - $text"
		grep '^# ' "$work/output"
		return 0
	fi
	echo "not ok $count - $text"
	failed=$((failed + 1))
	{
		tail -n 40 "$work/output"
		for name in "${!qemu[@]}"; do
			on "$name" last_words | sed "s/^/$name: /"
		done
	} | sed 's/^/# /'
	return 1
}

finish() {
	echo "1..$count"
	((failed == 0))
}
