/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters of pools, regions and keys, as X(name, what it counts). */
#ifndef UL_MEM_COUNTERS_H
#define UL_MEM_COUNTERS_H

#define UL_MEM_COUNTERS(X) X(pool_grows, "pools added")

#endif
