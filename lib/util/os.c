/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls to the operating system that must not disturb the host program. */
#include "util/os.h"

#include <pthread.h>

void
ul_write_signals_block(struct ul_write_signals *signals)
{
	static const int numbers[] = {SIGPIPE, SIGXFSZ};
	sigset_t pending;

	sigpending(&pending);
	sigemptyset(&signals->ours);
	for (size_t i = 0; i < UL_COUNT(numbers); i++)
		if (!sigismember(&pending, numbers[i]))
			sigaddset(&signals->ours, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals->ours, &signals->mask_before);
}

void
ul_write_signals_discard(const struct ul_write_signals *signals)
{
	int saved_errno = errno;

	while (sigtimedwait(&signals->ours, NULL, &(struct timespec){0}) > 0)
		;
	pthread_sigmask(SIG_SETMASK, &signals->mask_before, NULL);
	errno = saved_errno;
}
