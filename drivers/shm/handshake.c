/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection's socket: HELLO, ACCEPT or REJECT, READY, exported files, and its close. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "shm/path.h"

/* The file descriptors in a HELLO. An ACCEPT has only the first. */
enum {
	FD_DOORBELL,
	FD_SEGMENT,
};

static void
queue_event(struct ul_shm_qp *qp, enum ul_cm_type type, int status)
{
	qp->queued_type = type;
	qp->queued_status = status;
	ul_list_move(&qp->dev->queued, &qp->queue_link);
	ul_shm_notify(qp->dev);
}

static struct ul_shm_packet
cm_packet(const struct ul_shm_qp *qp, enum ul_shm_packet_type type, const void *data, size_t length)
{
	struct ul_shm_packet packet = {
		.type = (uint16_t)type,
		.features = qp->dev->features,
		.index = qp->doorbell_bit,
		.addr = (uint32_t)qp->dev->base.nid,
		.length = (uint32_t)length,
	};

	ul_copy(packet.data, data, length);
	return packet;
}

int
ul_shm_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **handle)
{
	struct ul_shm_qp *qp = ul_shm_qp_create(ul_shm_dev(base), UL_SHM_DIALLED);

	if (qp == NULL)
		return -ENOMEM;
	qp->peer_addr = peer_addr;
	queue_event(qp, UL_CM_RESOLVED, 0);
	*handle = &qp->base;
	return 0;
}

static int
reach_listener(struct ul_shm_qp *qp)
{
	struct ucred peer;
	int rc;

	ul_shm_names_follow_user(qp->dev);
	rc = ul_shm_names_connect(&qp->dev->names, ul_shm_nid(qp->dev, qp->peer_addr),
				  UL_SHM_NAME_LISTENER, &peer);
	if (rc < 0)
		return rc;
	qp->sock = rc;
	qp->peer_pid = peer.pid;
	return 0;
}

static int
send_hello(struct ul_shm_qp *qp, struct ul_shm_packet *hello)
{
	struct ul_shm_fds fds = {
		2, {[FD_DOORBELL] = qp->cq->doorbell_fd, [FD_SEGMENT] = qp->segment_fd}};
	bool waited = qp->sock >= 0;
	int rc = waited ? 0 : reach_listener(qp);

	if (rc == 0)
		rc = ul_shm_packet_send(qp->sock, hello, &fds);
	/* The listener closes a socket that stays silent, so dial again. */
	if (rc == -ECONNRESET && waited) {
		ul_close(&qp->sock);
		return -EAGAIN;
	}
	if (rc != 0)
		return rc;
	ul_close(&qp->segment_fd);
	return ul_shm_watch(qp->dev, EPOLL_CTL_ADD, qp->sock, EPOLLIN, qp);
}

static int
send_accept(const struct ul_shm_qp *qp, struct ul_shm_packet *packet)
{
	int rc = ul_shm_packet_send(qp->sock, packet,
				    &(struct ul_shm_fds){1, {qp->cq->doorbell_fd}});

	/* A dialler that has left is reported when its socket is read. */
	return rc == -ECONNRESET ? 0 : rc;
}

/*
 * Send qp->unsent. The kernel refuses for a while if the listener's backlog is full, or if the user
 * has more descriptors in flight than this process may open. The caller's time limit ends retries.
 */
static void
send_unsent(struct ul_shm_qp *qp)
{
	int rc = qp->unsent->type == UL_SHM_HELLO ? send_hello(qp, qp->unsent)
						  : send_accept(qp, qp->unsent);

	if (rc == -EAGAIN || rc == -ETOOMANYREFS) {
		ul_shm_retry_later(qp);
		return;
	}
	free(qp->unsent);
	qp->unsent = NULL;
	if (rc != 0) {
		ul_shm_qp_hang_up(qp);
		queue_event(qp, UL_CM_FAILED, rc);
	}
}

void
ul_shm_qp_retry(struct ul_shm_qp *qp)
{
	if (qp->unsent != NULL)
		send_unsent(qp);
	else
		ul_shm_export(qp);
}

static int
begin_exchange(struct ul_shm_qp *qp, enum ul_shm_packet_type type, const void *data, size_t length)
{
	qp->unsent = malloc(sizeof(*qp->unsent));
	if (qp->unsent == NULL)
		return -ENOMEM;
	*qp->unsent = cm_packet(qp, type, data, length);
	qp->unsent->wake_id = qp->cq->wake_id;
	qp->state = type == UL_SHM_HELLO ? UL_SHM_CONNECTING : UL_SHM_ACCEPTED;
	send_unsent(qp);
	return 0;
}

int
ul_shm_connect(struct ul_qp *base, const void *data, size_t length)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	int rc;

	if (qp->state != UL_SHM_DIALLED || qp->cq == NULL || length > UL_CONNECT_DATA)
		return -EINVAL;
	qp->segment_fd = ul_shm_file_create("ulnet-link", sizeof(*qp->segment));
	rc = qp->segment_fd < 0 ? qp->segment_fd : ul_shm_qp_map_segment(qp, qp->segment_fd, 0);
	if (rc == 0)
		return begin_exchange(qp, UL_SHM_HELLO, data, length);
	ul_shm_qp_hang_up(qp);
	queue_event(qp, UL_CM_FAILED, rc);
	return 0;
}

int
ul_shm_accept(struct ul_qp *base, const void *data, size_t length)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	if (qp->state == UL_SHM_ENDED)
		return -ECONNRESET;
	if (qp->state != UL_SHM_REQUESTED || qp->cq == NULL || length > UL_ACCEPT_DATA)
		return -EINVAL;
	return begin_exchange(qp, UL_SHM_ACCEPT, data, length);
}

void
ul_shm_reject(struct ul_qp *base, const void *data, size_t length)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	struct ul_shm_packet packet =
		cm_packet(qp, UL_SHM_REJECT, data, UL_MIN(length, UL_REJECT_DATA));

	if (qp->state == UL_SHM_REQUESTED)
		ul_shm_packet_send(qp->sock, &packet, NULL);
	ul_shm_qp_hang_up(qp);
}

/* A dialler may give any address, except one that another process has claimed. */
static int
check_address(const struct ul_shm_qp *qp, uint32_t addr)
{
	struct ucred owner;
	int rc = ul_shm_nid_owner(&qp->dev->names, ul_shm_nid(qp->dev, addr), &owner);

	if (rc != 0 && rc != -EACCES)
		return rc == -ECONNREFUSED ? 0 : rc;
	return owner.pid == qp->peer_pid ? 0 : -EADDRINUSE;
}

static int
on_hello(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, struct ul_shm_fds *fds)
{
	int rc;

	if (fds->count != 2 || packet->length > UL_CONNECT_DATA)
		return -EPROTO;
	qp->peer_addr = packet->addr;
	rc = ul_shm_qp_map_segment(qp, fds->fd[FD_SEGMENT], 1);
	if (rc == 0)
		rc = ul_shm_qp_map_peer(qp, packet, fds->fd[FD_DOORBELL]);
	ul_shm_close_all(fds);
	if (rc == 0)
		rc = check_address(qp, packet->addr);
	if (rc != 0)
		return rc;
	qp->state = UL_SHM_REQUESTED;
	qp->dev->awaiting_count--;
	ul_list_move(&qp->dev->qps, &qp->dev_link);
	return 0;
}

static int
on_accept(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, const struct ul_shm_fds *fds)
{
	struct ul_shm_packet ready = {.type = UL_SHM_READY};
	int rc = fds->count == 1 ? ul_shm_qp_map_peer(qp, packet, fds->fd[FD_DOORBELL]) : -EPROTO;

	if (rc == 0)
		rc = ul_shm_packet_send(qp->sock, &ready, NULL);
	if (rc == 0)
		qp->state = UL_SHM_CONNECTED;
	return rc;
}

/* Returns 1 with the type of @event set, 0 if there is nothing to report, or an error. */
static int
on_packet(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, struct ul_shm_fds *fds,
	  struct ul_cm_event *event)
{
	int rc = 0;

	if (qp->state == UL_SHM_AWAIT_HELLO && packet->type == UL_SHM_HELLO) {
		event->type = UL_CM_REQUEST;
		rc = on_hello(qp, packet, fds);
	} else if (qp->state == UL_SHM_CONNECTING && packet->type == UL_SHM_ACCEPT) {
		event->type = UL_CM_ESTABLISHED;
		rc = on_accept(qp, packet, fds);
	} else if (qp->state == UL_SHM_CONNECTING && packet->type == UL_SHM_REJECT &&
		   packet->length <= UL_REJECT_DATA) {
		event->type = UL_CM_REJECTED;
		ul_shm_qp_hang_up(qp);
	} else if (qp->state == UL_SHM_ACCEPTED && qp->unsent == NULL &&
		   packet->type == UL_SHM_READY) {
		event->type = UL_CM_ESTABLISHED;
		qp->state = UL_SHM_CONNECTED;
	} else if (qp->state == UL_SHM_CONNECTED && packet->type == UL_SHM_MAP) {
		return ul_shm_import(qp, packet, fds->count == 1 ? fds->fd[0] : -1);
	} else if (qp->state == UL_SHM_CONNECTED && packet->type == UL_SHM_UNMAP) {
		return ul_shm_import(qp, packet, -1);
	} else if (qp->state == UL_SHM_CONNECTED && packet->type == UL_SHM_WAKE) {
		ul_shm_qp_alert(qp);
		return 0;
	} else {
		return -EPROTO;
	}
	return rc != 0 ? rc : 1;
}

/* Set the closed word for a peer that died or misbehaved, and make our core notice it. */
static void
close_for_peer(struct ul_shm_qp *qp, enum ul_shm_reason reason)
{
	uint64_t open = 0;

	atomic_compare_exchange_strong(&qp->theirs->closed, &open,
				       (uint64_t)atomic_load(&qp->theirs->tail) << 32 | reason);
	ul_shm_qp_alert(qp);
}

static void
log_end(struct ul_shm_qp *qp, int status)
{
	const char *why = strerror(-status);

	if (status == -EPROTONOSUPPORT)
		why = "it speaks another version of shm; run the same ulnet on both sides";
	else if (status == -EADDRINUSE)
		why = "it gave a NID that another process owns";
	else if (status == -EMFILE)
		why = "out of file descriptors; raise the limit (ulimit -n)";
	ul_log_limited(&qp->dev->log_limit, ul_monotonic_ns(), ULNET_LOG_WARNING,
		       "%s: dropped the connection with process %d: %s", qp->dev->base.name,
		       qp->peer_pid, why);
}

static bool
on_end(struct ul_shm_qp *qp, int status, struct ul_cm_event *event)
{
	bool connected = qp->state == UL_SHM_CONNECTED;

	if (status != -ECONNRESET)
		log_end(qp, status);
	if (qp->state == UL_SHM_AWAIT_HELLO) {
		/* Answer with an empty packet, whose header tells the dialler our version. */
		if (status == -EPROTONOSUPPORT)
			ul_shm_packet_send(qp->sock, &(struct ul_shm_packet){0}, NULL);
		ul_shm_qp_destroy(&qp->base);
		return false;
	}
	if (connected)
		close_for_peer(qp, status == -ECONNRESET ? UL_SHM_LEFT : UL_SHM_VIOLATION);
	ul_shm_qp_hang_up(qp);
	event->type = connected ? UL_CM_DISCONNECTED : UL_CM_FAILED;
	event->status = connected && status == -ECONNRESET ? 0 : status;
	return true;
}

bool
ul_shm_qp_read(struct ul_shm_qp *qp, struct ul_cm_event *event)
{
	struct ul_shm_packet packet;
	struct ul_shm_fds fds;
	int rc = ul_shm_packet_recv(qp->sock, &packet, &fds);

	if (rc == -EAGAIN)
		return false;
	*event = (struct ul_cm_event){.qp = &qp->base};
	/* Losing an exported file's descriptor is harmless: WRITEs then use the ring. */
	if (rc == 0 || (rc == -EMFILE && qp->state == UL_SHM_CONNECTED))
		rc = on_packet(qp, &packet, &fds, event);
	ul_shm_close_all(&fds);
	if (rc <= 0)
		return rc < 0 && on_end(qp, rc, event);
	event->peer_addr = qp->peer_addr;
	event->length = (uint16_t)packet.length;
	memcpy(event->data, packet.data, packet.length);
	return true;
}
