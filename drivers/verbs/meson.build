# SPDX-License-Identifier: BSD-3-Clause
# The control path, for every driver on an RDMA device; then this one's data path.
lib_sources += files('address.c', 'conn.c', 'device.c', 'events.c', 'log.c', 'loopback.c', 'memory.c', 'srq.c')
lib_sources += files('check.c', 'ordering.c', 'self_test.c', 'self_test_steps.c')
lib_sources += files('driver.c', 'fence.c', 'poll.c', 'post.c', 'setup.c', 'shared.c')
