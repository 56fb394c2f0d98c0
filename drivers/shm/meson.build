# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
  'cm.c',
  'cq.c',
  'dev.c',
  'distance.c',
  'export.c',
  'handshake.c',
  'keys.c',
  'names.c',
  'qp.c',
  'rx.c',
  'sock.c',
  'trim.c',
  'tx.c',
  'vm.c',
  'wake.c',
)
