/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's API. The layers above it, such as config.h, are included by name.
 *
 * Calls return 0 or a count on success and a negative errno on failure; a wrong argument is
 * -EINVAL. Structures that start with `size` grow only at the end: set it to sizeof the structure
 * and zero every field you do not use, as a designated initialiser does. Zero always means the
 * default. A structure from a newer header is accepted while the fields unknown here are zero.
 */
#ifndef ULNET_ULNET_H
#define ULNET_ULNET_H

#include <ulnet/buf.h>
#include <ulnet/engine.h>
#include <ulnet/log.h>
#include <ulnet/mem.h>
#include <ulnet/net.h>
#include <ulnet/nid.h>
#include <ulnet/op.h>
#include <ulnet/peer.h>
#include <ulnet/request.h>
#include <ulnet/route.h>
#include <ulnet/stats.h>
#include <ulnet/timer.h>
#include <ulnet/volume.h>
#include <ulnet/wait.h>
#include <ulnet/work.h>

#endif
