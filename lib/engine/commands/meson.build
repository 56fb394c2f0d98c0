# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('commands.c', 'ping.c', 'show.c')
