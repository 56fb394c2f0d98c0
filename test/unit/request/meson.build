# SPDX-License-Identifier: BSD-3-Clause
test(
  'request',
  executable('request_ut', 'request_ut.c', 'rig.c', dependencies: sim_dep),
  protocol: 'tap',
  suite: 'unit',
  timeout: 120,
)
