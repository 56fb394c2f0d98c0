# SPDX-License-Identifier: BSD-3-Clause
config_sources = files(
  'apply.c',
  'config.c',
  'document.c',
  'host.c',
  'layer.c',
  'modprobe.c',
  'networks.c',
  'nets.c',
  'resolve.c',
  'source.c',
  'walk.c',
  'yaml.c',
  'yaml_net.c',
  'yaml_volume.c',
)
lib_sources += config_sources
