/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Descriptors that a child of the host's fork() must not keep: a copy would keep a NID claimed, a
 * port bound or a connection open after its owner has closed it or died. Thread: any.
 */
#ifndef UL_UTIL_FORK_H
#define UL_UTIL_FORK_H

/*
 * Evaluate @open_call, which must not block, with fork() held off, and have children close the
 * descriptor that it returns. Yields that descriptor, or the negative result with errno kept. A
 * socket or memfd is later closed with plain close().
 */
#define UL_CLOSE_ON_FORK(open_call) (ul_fork_lock(), ul_fork_note_and_unlock(open_call))

void ul_fork_lock(void);
int ul_fork_note_and_unlock(int fd);

/*
 * Call this before a device's descriptor is closed. Children know a descriptor by its number and
 * inode, and the host may open the same device under the same number.
 */
void ul_fork_forget(int fd);

#endif
