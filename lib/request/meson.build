# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('call.c', 'client.c', 'parked.c', 'piece.c', 'reply.c', 'service.c', 'slots.c', 'transfer.c', 'window.c')
