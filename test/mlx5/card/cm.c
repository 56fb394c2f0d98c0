/* SPDX-License-Identifier: BSD-3-Clause */
/* As much of librdmacm as ulnet calls, between the two cards of this process. */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "mlx5/card/model.h"
#include "util/list.h"

#define CONNECT_DATA 56
#define ACCEPT_DATA 196
#define REJECT_DATA 148
#define NO_LISTENER 8
#define BY_PEER 28
#define FIRST_FREE_PORT 32768

struct id {
	struct rdma_cm_id base;
	struct ul_list link;
	struct id *peer;
	struct rdma_cm_id *unseen_by; /* the listener, until its request is read */
	uint32_t peer_qpn;
	uint8_t rnr_retry; /* as the peer asked */
	struct card_dial options;
	bool listens, established;
};

struct event {
	struct rdma_cm_event base;
	struct ul_list link;
	uint8_t data[ACCEPT_DATA];
};

/* Separate from card.lock, because opening a device under this lock takes that one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ul_list ids = {&ids, &ids}, events = {&events, &events};
static struct ibv_context *contexts[2];
static uint16_t ports_given;
static unsigned occupied_ports, refused_listens;
static bool address_lost;
static struct card_dial latest_dial;

static struct id *
id_of(struct rdma_cm_id *id)
{
	return UL_CONTAINER(id, struct id, base);
}

static int
unlock(int error)
{
	pthread_mutex_unlock(&lock);
	errno = error;
	return error != 0 ? -1 : 0;
}

/* The receiver sees private data padded to @padded bytes, or on iWARP as it was sent. */
static struct event *
raise_event(struct id *id, enum rdma_cm_event_type type, int status, const void *data,
	    uint8_t length, uint8_t padded)
{
	struct event *event = calloc(1, sizeof(*event));

	CARD_REQUIRE(event != NULL && length <= padded);
	if (card_is_iwarp())
		padded = length;
	event->base = (struct rdma_cm_event){.id = &id->base, .event = type, .status = status};
	if (length != 0)
		memcpy(event->data, data, length);
	event->base.param.conn.private_data = padded != 0 ? event->data : NULL;
	event->base.param.conn.private_data_len = padded;
	ul_list_append(&events, &event->link);
	eventfd_write(id->base.channel->fd, 1);
	return event;
}

static void
raise_plain(struct id *id, enum rdma_cm_event_type type)
{
	raise_event(id, type, 0, NULL, 0, 0);
}

static void
take_event(struct event *event)
{
	eventfd_t one;

	ul_list_remove(&event->link);
	eventfd_read(event->base.id->channel->fd, &one);
}

struct rdma_event_channel *
rdma_create_event_channel(void)
{
	struct rdma_event_channel *channel = malloc(sizeof(*channel));

	CARD_REQUIRE(channel != NULL);
	channel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	return channel;
}

void
rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	close(channel->fd);
	free(channel);
}

int
rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	pthread_mutex_lock(&lock);
	UL_LIST_FOREACH(node, &events) {
		struct event *first = UL_CONTAINER(node, struct event, link);

		if (first->base.id->channel == channel) {
			take_event(first);
			id_of(first->base.id)->unseen_by = NULL;
			*event = &first->base;
			return unlock(0);
		}
	}
	return unlock(EAGAIN);
}

int
rdma_ack_cm_event(struct rdma_cm_event *event)
{
	free(UL_CONTAINER(event, struct event, base));
	return 0;
}

static struct id *
add_id(struct rdma_event_channel *channel, void *context)
{
	struct id *id = calloc(1, sizeof(*id));

	CARD_REQUIRE(id != NULL);
	id->base.channel = channel;
	id->base.context = context;
	id->options = (struct card_dial){-1, -1};
	ul_list_append(&ids, &id->link);
	return id;
}

int
rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
	       enum rdma_port_space ps)
{
	CARD_REQUIRE(ps == RDMA_PS_TCP);
	pthread_mutex_lock(&lock);
	*id = &add_id(channel, context)->base;
	return unlock(0);
}

static void
leave(struct id *id, const void *data, uint8_t length)
{
	struct id *peer = id->peer;
	int reason = length != 0 && card_is_iwarp() ? card.profile->reject_status : -ECONNRESET;

	if (peer == NULL)
		return;
	peer->peer = NULL;
	id->peer = NULL;
	if (peer->established)
		raise_plain(peer, RDMA_CM_EVENT_DISCONNECTED);
	else
		raise_event(peer, RDMA_CM_EVENT_REJECTED, card_is_iwarp() ? reason : BY_PEER, data,
			    length, REJECT_DATA);
}

/* Free @id and its unread events. */
static void
remove_id(struct id *id)
{
	leave(id, NULL, 0);
	UL_LIST_FOREACH(node, &events) {
		struct event *event = UL_CONTAINER(node, struct event, link);

		if (event->base.id == &id->base) {
			take_event(event);
			free(event);
		}
	}
	ul_list_remove(&id->link);
	free(id);
}

int
rdma_destroy_id(struct rdma_cm_id *id)
{
	pthread_mutex_lock(&lock);
	/* Destroying a listener also destroys the requests that nobody has read. */
	UL_LIST_FOREACH(node, &ids) {
		struct id *child = UL_CONTAINER(node, struct id, link);

		if (child->unseen_by == id)
			remove_id(child);
	}
	remove_id(id_of(id));
	return unlock(0);
}

int
rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	CARD_REQUIRE(id != NULL && level == RDMA_OPTION_ID && optval != NULL && optlen != 0);
	if (optname == RDMA_OPTION_ID_REUSEADDR)
		return 0;
	CARD_REQUIRE(optlen == 1);
	CARD_REQUIRE(optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT);
	if (optname == RDMA_OPTION_ID_TOS)
		id_of(id)->options.tos = *(uint8_t *)optval;
	else
		id_of(id)->options.ack_timeout = *(uint8_t *)optval;
	return 0;
}

struct card_dial
card_latest_dial(void)
{
	struct card_dial dial;

	pthread_mutex_lock(&lock);
	dial = latest_dial;
	unlock(0);
	return dial;
}

void
card_occupy_ports(unsigned count)
{
	pthread_mutex_lock(&lock);
	occupied_ports = count;
	unlock(0);
}

void
card_lose_address(unsigned listens)
{
	pthread_mutex_lock(&lock);
	address_lost = true;
	refused_listens = listens;
	UL_LIST_FOREACH(node, &ids) {
		struct id *id = UL_CONTAINER(node, struct id, link);

		if (id->listens)
			raise_plain(id, RDMA_CM_EVENT_ADDR_CHANGE);
	}
	unlock(0);
}

static struct ibv_context *
context_of(unsigned index)
{
	struct ibv_device **devices;
	char name[16];

	if (contexts[index] != NULL)
		return contexts[index];
	devices = ibv_get_device_list(NULL);
	CARD_REQUIRE(devices != NULL);
	snprintf(name, sizeof(name), "%s%u", card_device_prefix(), index);
	for (struct ibv_device **device = devices; *device != NULL; device++)
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			contexts[index] = ibv_open_device(*device);
	ibv_free_device_list(devices);
	CARD_REQUIRE(contexts[index] != NULL);
	return contexts[index];
}

static bool
is_at(const struct id *id, const struct sockaddr_in *place)
{
	const struct sockaddr_in *own = &id->base.route.addr.src_sin;

	return own->sin_addr.s_addr == place->sin_addr.s_addr && own->sin_port == place->sin_port;
}

int
rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct sockaddr_in place = *(struct sockaddr_in *)(void *)addr;
	unsigned index = ntohl(place.sin_addr.s_addr) == card_address(1);

	pthread_mutex_lock(&lock);
	if (address_lost || ntohl(place.sin_addr.s_addr) != card_address(index)) {
		address_lost = false;
		return unlock(EADDRNOTAVAIL);
	}
	if (place.sin_port == 0) {
		place.sin_port = htons(FIRST_FREE_PORT | ports_given++);
	} else {
		UL_LIST_FOREACH(node, &ids) {
			const struct id *other = UL_CONTAINER(node, struct id, link);

			if (is_at(other, &place) && other->listens)
				return unlock(EADDRINUSE);
		}
	}
	id->route.addr.src_sin = place;
	id->verbs = context_of(index);
	id->port_num = 1;
	return unlock(0);
}

int
rdma_listen(struct rdma_cm_id *id, int backlog)
{
	(void)backlog;
	pthread_mutex_lock(&lock);
	if (refused_listens != 0) {
		refused_listens--;
		return unlock(EADDRINUSE);
	}
	id_of(id)->listens = true;
	return unlock(0);
}

int
rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		  int timeout_ms)
{
	uint32_t addr;

	CARD_REQUIRE(src_addr == NULL && timeout_ms > 0);
	pthread_mutex_lock(&lock);
	id->route.addr.dst_sin = *(struct sockaddr_in *)(void *)dst_addr;
	addr = ntohl(id->route.addr.dst_sin.sin_addr.s_addr);
	raise_plain(id_of(id), addr == card_address(0) || addr == card_address(1)
				       ? RDMA_CM_EVENT_ADDR_RESOLVED
				       : RDMA_CM_EVENT_ADDR_ERROR);
	return unlock(0);
}

int
rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	CARD_REQUIRE(timeout_ms > 0);
	pthread_mutex_lock(&lock);
	latest_dial = id_of(id)->options;
	raise_plain(id_of(id), RDMA_CM_EVENT_ROUTE_RESOLVED);
	return unlock(0);
}

int
rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	pthread_mutex_lock(&lock);
	qp_attr->port_num = 1;
	qp_attr->path_mtu = IBV_MTU_4096;
	qp_attr->rnr_retry = id_of(id)->rnr_retry;
	qp_attr->dest_qp_num = id_of(id)->peer_qpn;
	qp_attr->ah_attr = (struct ibv_ah_attr){.grh.sgid_index = 1, .is_global = 1, .port_num = 1};
	*qp_attr_mask = IBV_QP_STATE;
	if (card_is_iwarp())
		*qp_attr_mask =
			qp_attr->qp_state == IBV_QPS_RTS ? 0 : IBV_QP_STATE | IBV_QP_ACCESS_FLAGS;
	else if (qp_attr->qp_state == IBV_QPS_INIT)
		*qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	else if (qp_attr->qp_state == IBV_QPS_RTR)
		*qp_attr_mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	else
		*qp_attr_mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				 IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
	return unlock(0);
}

static bool
is_tuple_in_use(const struct rdma_addr *ends)
{
	if (occupied_ports != 0) {
		occupied_ports--;
		return true;
	}
	UL_LIST_FOREACH(node, &ids) {
		const struct id *other = UL_CONTAINER(node, struct id, link);

		if (other->peer != NULL && is_at(other, &ends->src_sin) &&
		    memcmp(&other->base.route.addr.dst_sin, &ends->dst_sin,
			   sizeof(ends->dst_sin)) == 0)
			return true;
	}
	return false;
}

/* Releases the lock. */
static int
fail_iwarp_connect(struct id *id, enum rdma_cm_event_type type, int error)
{
	if (card.profile->connects_at_once)
		return unlock(error);
	raise_event(id, type, -error, NULL, 0, 0);
	return unlock(0);
}

int
rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	pthread_mutex_lock(&lock);
	if (card_is_iwarp() && is_tuple_in_use(&id->route.addr))
		return fail_iwarp_connect(id_of(id), RDMA_CM_EVENT_CONNECT_ERROR, EADDRINUSE);
	UL_LIST_FOREACH(node, &ids) {
		struct id *listener = UL_CONTAINER(node, struct id, link), *child;

		if (!listener->listens || !is_at(listener, &id->route.addr.dst_sin))
			continue;
		child = add_id(listener->base.channel, listener->base.context);
		child->base.verbs = listener->base.verbs;
		child->base.port_num = 1;
		child->base.route.addr.dst_sin = id->route.addr.src_sin;
		child->unseen_by = &listener->base;
		child->peer = id_of(id);
		child->peer_qpn = conn_param->qp_num;
		child->rnr_retry = conn_param->rnr_retry_count;
		id_of(id)->peer = child;
		raise_event(child, RDMA_CM_EVENT_CONNECT_REQUEST, 0, conn_param->private_data,
			    conn_param->private_data_len, CONNECT_DATA)
			->base.listen_id = &listener->base;
		return unlock(0);
	}
	if (card_is_iwarp())
		return fail_iwarp_connect(id_of(id), RDMA_CM_EVENT_REJECTED, ECONNREFUSED);
	raise_event(id_of(id), RDMA_CM_EVENT_REJECTED, NO_LISTENER, NULL, 0, REJECT_DATA);
	return unlock(0);
}

int
rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct id *peer;

	pthread_mutex_lock(&lock);
	peer = id_of(id)->peer;
	if (peer == NULL ||
	    (card_is_iwarp() && !card_join(id_of(id)->peer_qpn, conn_param->qp_num)))
		return unlock(EINVAL);
	peer->peer_qpn = conn_param->qp_num;
	peer->rnr_retry = conn_param->rnr_retry_count;
	raise_event(peer,
		    card_is_iwarp() ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, 0,
		    conn_param->private_data, conn_param->private_data_len, ACCEPT_DATA);
	if (card_is_iwarp()) {
		id_of(id)->established = peer->established = true;
		raise_plain(id_of(id), RDMA_CM_EVENT_ESTABLISHED);
	}
	return unlock(0);
}

int
rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	pthread_mutex_lock(&lock);
	leave(id_of(id), private_data, private_data_len);
	return unlock(0);
}

int
rdma_establish(struct rdma_cm_id *id)
{
	struct id *peer;

	pthread_mutex_lock(&lock);
	peer = id_of(id)->peer;
	if (peer == NULL)
		return unlock(EINVAL);
	id_of(id)->established = peer->established = true;
	raise_plain(peer, RDMA_CM_EVENT_ESTABLISHED);
	return unlock(0);
}

void
card_disconnect(void)
{
	pthread_mutex_lock(&lock);
	UL_LIST_FOREACH(node, &ids) {
		struct id *id = UL_CONTAINER(node, struct id, link);

		if (id->established && id->peer != NULL) {
			leave(id, NULL, 0);
			raise_plain(id, RDMA_CM_EVENT_DISCONNECTED);
		}
	}
	unlock(0);
}
