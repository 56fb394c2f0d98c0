# SPDX-License-Identifier: BSD-3-Clause
test('lnetctl', find_program('replay.sh'), args: [ulnetctl, ulnetd], suite: 'e2e', kwargs: e2e)
