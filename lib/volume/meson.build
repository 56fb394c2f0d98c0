# SPDX-License-Identifier: BSD-3-Clause
# This uses the public API only.
lib_sources += files('bounce.c', 'client.c', 'io.c', 'list.c', 'session.c')
# For a target: volume_wire.h stands alone.
volume_wire_dep = declare_dependency(include_directories: include_directories('.'), dependencies: dependency('libisal'))
