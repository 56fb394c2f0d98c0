/* SPDX-License-Identifier: BSD-3-Clause */
/* The statuses that an application can be given. */
#ifndef UL_LINK_STATUS_H
#define UL_LINK_STATUS_H

/* @status if doc/faults.md lists it; otherwise the listed one that is nearest in meaning. */
int ul_listed_status(int status);

#endif
