# SPDX-License-Identifier: BSD-3-Clause
foreach name, source : {
  'request': 'request_ut',
  'request-age': 'age_ut',
  'request-share': 'share_ut',
  'request-transfer': 'transfer_ut',
  'volume-client': 'volume_ut',
}
  test(
    name,
    executable(source, source + '.c', 'held_service.c', dependencies: sim_dep),
    protocol: 'tap',
    suite: 'unit',
    timeout: 120,
  )
endforeach
