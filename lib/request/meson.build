# SPDX-License-Identifier: BSD-3-Clause
# These use the public API only.
lib_sources += files('client.c', 'parked.c', 'service.c', 'transfer.c', 'window.c')
