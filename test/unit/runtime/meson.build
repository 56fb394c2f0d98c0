# SPDX-License-Identifier: BSD-3-Clause
test('runtime-exec', executable('runtime-exec', 'exec_ut.c', dependencies: sim_dep), protocol: 'tap', suite: 'unit')
