# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('client.c', 'parked.c', 'service.c', 'transfer.c', 'window.c')
