/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Descriptors that a child of the application's fork() must not keep: a copy would keep a NID
 * claimed, a port bound or a connection open after its owner has closed it or died. Thread: any.
 */
#ifndef UL_UTIL_FORK_H
#define UL_UTIL_FORK_H

/*
 * Evaluate @open_call, which must not block, while fork() is locked out, and make children close
 * the descriptor that it returns. Yields that descriptor, or the negative result with errno kept. A
 * socket or memfd is later closed with plain close().
 */
#define UL_CLOSE_ON_FORK(open_call) (ul_fork_lock(), ul_fork_note_and_unlock(open_call))

void ul_fork_lock(void);
int ul_fork_note_and_unlock(int fd);

/*
 * Call this before closing a device's descriptor. A child recognises ulnet's descriptors by number
 * and inode, and the application may later open the same device under the same number.
 */
void ul_fork_forget(int fd);

#endif
