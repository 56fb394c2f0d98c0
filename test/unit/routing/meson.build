# SPDX-License-Identifier: BSD-3-Clause
test(
  'routing',
  executable('routing_ut', 'site.c', 'forward_ut.c', 'stall_ut.c', 'ipv6_ut.c', dependencies: sim_dep),
  protocol: 'tap',
  suite: 'unit',
  timeout: 120,
)
