# SPDX-License-Identifier: BSD-3-Clause
# Shortcuts that install the missing Debian packages first. Plain meson works too.

# Builds go to $(BUILD)-release, $(BUILD)-asan and $(BUILD)-tsan.
BUILD ?= build
export BUILD

.PHONY: all perf bench reference check test seeds deb lint format clean help
.NOTPARALLEL:

all: ## build the library, the programs and the plugin
	@devtools/install-packages build
	@devtools/configure release
	@ninja -C $(BUILD)-release programs

perf: all ## verify and time two processes; ARGS go to ulnet-perf
	@$(BUILD)-release/app/ulnet-perf $(ARGS)

bench: all ## time real work beside UCX and SPDK; ARGS go to devtools/bench/bench.py
	@devtools/install-packages bench guest
	@ninja -C $(BUILD)-release bench-tools test/conformance/conformance
	@devtools/bench/bench.py $(BUILD)-release $(ARGS)

reference: all ## rewrite the pages that list the tunables and the counters
	@ninja -C $(BUILD)-release devtools/reference
	for page in tunables counters; do $(BUILD)-release/devtools/reference $$page >doc/$$page.md; done

check: ## before a commit: the quick linters, and the tests but for the guest's and the slowest
	@devtools/install-packages build test
	@devtools/run-tests check

deb: ## build the Debian packages in $(BUILD)-deb, and run lintian on them
	@devtools/install-packages build deb
	@devtools/deb

test: ## everything that CI runs; PASSES picks from: lint guest release asan tsan debian13
	@devtools/install-packages build test guest
	@devtools/run-tests $(PASSES)

SEEDS ?= 200000
KINDS ?= plain rails routes
seeds: ## run SEEDS seeds of each of the simulator's KINDS, in thousands, on all CPUs
	@devtools/install-packages build test
	@test -f $(BUILD)-sim/build.ninja || meson setup -Db_ndebug=false -Db_lto=true $(BUILD)-sim
	@ninja -C $(BUILD)-sim test/sim/ulnet-sim
	@for kind in $(KINDS); do seq -f "--kind $$kind --count 1000 --seed %.0f" 1 1000 $(SEEDS); done | \
		xargs -L 1 -P "$$(nproc)" $(BUILD)-sim/test/sim/ulnet-sim >$(BUILD)-sim/seeds.log || \
		{ grep -A 1 '^not ok' $(BUILD)-sim/seeds.log; exit 1; }
	@echo "$$(grep -c '^ok' $(BUILD)-sim/seeds.log),000 seeds pass"

lint: ## check the format, and run the linters and mypy
	@devtools/install-packages build test
	@devtools/run-tests lint

format: ## rewrite the C files in the project's format
	@devtools/install-packages test
	@devtools/sources c h | xargs clang-format -i

clean: ## remove the builds
	rm -rf $(BUILD)-release $(BUILD)-asan $(BUILD)-tsan $(BUILD)-sim $(BUILD)-deb $(BUILD)-trixie

help: ## list the targets
	@sed -n 's/^\([a-z]*\):.*## /make \1\t/p' Makefile
