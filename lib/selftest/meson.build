# SPDX-License-Identifier: BSD-3-Clause
# These use the public API only.
selftest_sources = files('batch.c', 'client.c', 'node.c', 'server.c', 'session.c', 'task.c', 'wire.c')
lib_sources += selftest_sources
