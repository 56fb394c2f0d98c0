/* SPDX-License-Identifier: BSD-3-Clause */
/* Sockets and devices can fail with any errno. An application sees only the documented ones. */
#include "link/status.h"

#include <errno.h>

int
ul_listed_status(int status)
{
	switch (status) {
	case 0:
	case -EACCES:
	case -EBADMSG:
	case -ECANCELED:
	case -ECONNABORTED:
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -EFAULT:
	case -EHOSTDOWN:
	case -EHOSTUNREACH:
	case -EINVAL:
	case -EMFILE:
	case -ENETDOWN:
	case -ENETUNREACH:
	case -ENOBUFS:
	case -ENODATA:
	case -ENOMEM:
	case -EPROTO:
	case -EREMOTEIO:
	case -ESHUTDOWN:
	case -ETIMEDOUT:
		return status;
	case -EPERM:
		return -EACCES;
	case -ENFILE:
		return -EMFILE;
	case -EAGAIN:
	case -EADDRINUSE:
	case -ENOSPC:
		return -ENOBUFS;
	case -EPIPE:
	case -ENOTCONN:
	case -ENETRESET:
		return -ECONNRESET;
	case -EADDRNOTAVAIL:
	case -ENODEV:
		return -ENETDOWN;
	default:
		return -EIO;
	}
}
