/* SPDX-License-Identifier: BSD-3-Clause */
/* What the volume server may do with a request that it holds, beyond the public API. */
#ifndef UL_REQUEST_HELD_H
#define UL_REQUEST_HELD_H

#include <ulnet/request.h>

/* ulnet_time_ns(); during the service's callback, the reading that was taken for the request. */
uint64_t rq_request_now(struct ulnet_request *request);

/*
 * No further pull follows. Data that came inside the request is then not copied to the request's
 * slot when the service's callback returns.
 */
void rq_request_end_pulls(struct ulnet_request *request);

#endif
