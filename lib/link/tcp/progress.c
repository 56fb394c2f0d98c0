/* SPDX-License-Identifier: BSD-3-Clause */
/* Apart from native.c, because glibc's <netinet/tcp.h> has only the start of struct tcp_info. */
#include "link/tcp/progress.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

struct ul_tcp_progress
ul_native_progress(void *ctx, int fd)
{
	struct tcp_info info = {0};
	socklen_t size = sizeof(info);
	bool may_send;

	(void)ctx;
	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	/* Bytes stay unsent, although the window has room, if this host has lost the route. */
	may_send = info.tcpi_notsent_bytes != 0 && (info.tcpi_snd_wnd >= info.tcpi_snd_mss ||
						    info.tcpi_snd_wnd >= info.tcpi_notsent_bytes);
	return (struct ul_tcp_progress){
		.acked = info.tcpi_bytes_acked,
		.rtt_ms = info.tcpi_rtt / 1000,
		.owed = (info.tcpi_unacked != 0 && info.tcpi_snd_wnd != 0) || may_send,
		/* Linux answers at most two probes a second, so one can go unanswered. */
		.probes_lost = info.tcpi_probes >= 2,
	};
}
