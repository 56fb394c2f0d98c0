# SPDX-License-Identifier: BSD-3-Clause
# Requests and volumes in the random workload. memory.c and process.c explain the wrapped functions.
sim_services_wraps = []
foreach name : ['malloc', 'calloc', 'aligned_alloc', 'free', 'getrandom', 'ulnet_call_start', 'ulnet_service_create']
  sim_services_wraps += '-Wl,--wrap=' + name
endforeach
sim_services_dep = declare_dependency(
  sources: files(
    '../../unit/volume/sim_target.c',
    'app.c',
    'call_client.c',
    'call_service.c',
    'history.c',
    'memory.c',
    'process.c',
    'volume_client.c',
    'volume_target.c',
  ),
  link_args: sim_services_wraps,
)
