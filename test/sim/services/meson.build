# SPDX-License-Identifier: BSD-3-Clause
# Requests and volumes in the random workload. memory.c explains the wrapped functions.
sim_services_wraps = []
foreach name : ['malloc', 'calloc', 'aligned_alloc', 'free', 'getrandom', 'ulnet_call_start']
  sim_services_wraps += '-Wl,--wrap=' + name
endforeach
sim_services_dep = declare_dependency(
  sources: files('app.c', 'call_client.c', 'call_service.c', 'memory.c'),
  link_args: sim_services_wraps,
)
