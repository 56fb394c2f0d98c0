/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Routed messages for this node.
 *
 * A link holds its peer back while many of that peer's requests await their answers or a buffer.
 * But a gateway's connection carries everybody's messages, and our answers may wait in the gateway
 * for a node that is holding back in turn. So such a request is copied to a proxy, which stands in
 * for the link from then on, and the link goes on reading. Only when proxies run out is a request
 * left with its link.
 *
 * A PUT that waits on a lazy portal must not keep its router buffer either: the service may be busy
 * with requests whose bulk data needs that buffer. So its payload is fetched, if a proxy has room.
 *
 * An answer goes back through the gateway that brought the request, whatever the routes say.
 */
#include "lnet/routing/forward.h"

#define FIRST_PROXIES 64
#define PROXIES_PER_POOL 512
#define MAX_PROXIES 65536
#define MAX_IDLE_MS 10000

struct ul_proxy {
	struct ul_pool_item item;
	struct ul_pool_set *pool;
	struct ul_list link;
	struct ul_ni_core *ni_core;
	struct ul_rx rx;
	struct ul_tx tx;
	bool replying; /* a link has tx, a REPLY with the data of rx */
	bool deferred;
	bool held;    /* by ul_routed_hold(); the timer of rx runs */
	bool charged; /* to lazy_bytes */
	/* ULNET_MAX_EAGER bytes in payload_proxies, and UL_GET_ROOM in small_proxies. */
	_Alignas(uint64_t) uint8_t room[];
};

static const struct ulnet_buf no_payload;

static struct ul_routing_core *
own_of(const struct ul_proxy *proxy)
{
	return ul_routing_core_of(proxy->ni_core->core);
}

static struct ul_proxy *
get_proxy(struct ul_routing_core *own, struct ul_pool_set *pool, struct ul_ni_core *ni_core)
{
	struct ul_proxy *proxy = ul_pool_get(pool);

	if (proxy != NULL) {
		proxy->pool = pool;
		proxy->ni_core = ni_core;
		proxy->deferred = false;
		ul_list_append(&own->proxies, &proxy->link);
		ul_list_init(&proxy->tx.link);
	}
	return proxy;
}

static void
put_proxy(struct ul_proxy *proxy)
{
	ul_list_remove(&proxy->link);
	ul_pool_put(proxy->pool, proxy);
}

static struct ul_hop
way_back(const struct ul_rx *rx)
{
	return (struct ul_hop){.ni_core = rx->ni_core, .nid = rx->via, .node = rx->via};
}

static void
on_sent(struct ul_tx *tx, int status, enum ul_left left)
{
	(void)status;
	(void)left;
	put_proxy(UL_CONTAINER(tx, struct ul_proxy, tx));
}

static void
send_by(struct ul_proxy *proxy, const struct ul_hop *hop, uint32_t peer_core,
	const struct ul_hdr *hdr, ul_tx_done_fn *done)
{
	proxy->tx.nid = hdr->dst_nid;
	proxy->tx.hdr = *hdr;
	/* Only a channel that is open is asked for by its core: another would do as well. */
	proxy->tx.peer_core = ul_hop_channel(hop, peer_core) != NULL ? peer_core : 0;
	proxy->tx.buf = hdr->length != 0 ? proxy->rx.buf : &no_payload;
	proxy->tx.buf_offset = hdr->length != 0 ? proxy->rx.offset : 0;
	proxy->tx.fault = (struct ul_pi_fault){0};
	proxy->tx.done = done;
	ul_hop_send(hop, &proxy->tx);
}

bool
ul_routed_send(struct ul_routing_core *own, const struct ul_hop *hop, uint32_t peer_core,
	       const struct ul_hdr *hdr)
{
	struct ul_channel *channel = ul_hop_channel(hop, peer_core);
	struct ul_proxy *proxy;

	if (channel != NULL && hop->ni_core->link->send_routed_now(channel, hdr, NULL))
		return true;
	proxy = get_proxy(own, own->small_proxies, hop->ni_core);
	if (proxy != NULL)
		send_by(proxy, hop, peer_core, hdr, on_sent);
	return proxy != NULL;
}

/* Send the ACK that is due for a message which is still with its link, if that can be done here. */
static void
take_over_answer(struct ul_rx *rx)
{
	const struct ul_hop hop = way_back(rx);
	const struct ul_hdr hdr = ul_rx_answer(rx);

	if (ul_routed_send(ul_routing_core_of(rx->ni_core->core), &hop, rx->via_core, &hdr))
		rx->answer_due = false;
}

static void
on_replied(struct ul_tx *tx, int status, enum ul_left left)
{
	struct ul_proxy *proxy = UL_CONTAINER(tx, struct ul_proxy, tx);

	(void)left;
	proxy->replying = false;
	proxy->rx.fault = tx->fault;
	ul_lnet_moved(&proxy->rx, status);
}

static int64_t
bytes_of(const struct ul_rx *rx)
{
	return (int64_t)offsetof(struct ul_proxy, room) + UL_ROUND_UP(rx->hdr.length + 1, 4096);
}

static void
set_charged(struct ul_proxy *proxy, bool charged)
{
	if (proxy->charged != charged)
		ul_lazy_charge(proxy->ni_core, &own_of(proxy)->routing->lazy,
			       charged ? bytes_of(&proxy->rx) : -bytes_of(&proxy->rx));
	proxy->charged = charged;
}

/* Only a GET is ever told to move, since a PUT comes here with its payload. */
static void
resume(struct ul_proxy *proxy, enum ul_verdict verdict)
{
	struct ul_rx *rx = &proxy->rx;
	const struct ul_hop hop = way_back(rx);
	struct ul_hdr hdr;

	proxy->held = false;
	proxy->deferred = verdict == UL_RX_LATER;
	if (verdict == UL_RX_LATER) {
		ul_lnet_defer(rx);
		return;
	}
	set_charged(proxy, false);
	proxy->replying = verdict == UL_RX_MOVE;
	if (!proxy->replying && !rx->answer_due) {
		put_proxy(proxy);
		return;
	}
	hdr = ul_rx_answer(rx);
	send_by(proxy, &hop, rx->via_core, &hdr, proxy->replying ? on_replied : on_sent);
}

/* Copy @rx to a proxy, if there is one. Its link has then finished with it. */
static struct ul_proxy *
take_over(struct ul_routing_core *own, struct ul_rx *rx)
{
	struct ul_pool_set *pool =
		rx->hdr.type == UL_HDR_GET ? own->small_proxies : own->payload_proxies;
	struct ul_proxy *proxy = get_proxy(own, pool, rx->ni_core);

	if (proxy == NULL)
		return NULL;
	proxy->rx = *rx;
	proxy->rx.room = proxy->room;
	proxy->rx.parked_at = 0;
	proxy->rx.is_proxy = true;
	rx->matched = true;
	return proxy;
}

struct ul_rx *
ul_routed_hold(struct ul_routing_core *own, struct ul_rx *rx)
{
	uint32_t length = rx->hdr.length;
	struct ul_proxy *proxy;

	if (rx->is_proxy)
		return rx;
	if (length != 0 && (rx->payload == NULL || length > ULNET_MAX_EAGER))
		return NULL;
	proxy = take_over(own, rx);
	if (proxy == NULL)
		return NULL;
	if (length != 0)
		ul_copy(proxy->room, rx->payload, length);
	proxy->rx.payload = proxy->room;
	proxy->held = true;
	return &proxy->rx;
}

static bool
may_park_in_proxy(struct ul_routing_core *own, const struct ul_rx *rx)
{
	return rx->hdr.type == UL_HDR_PUT && rx->hdr.length <= ULNET_MAX_EAGER &&
	       ul_lnet_of(own->core->runtime)->lazy[rx->hdr.portal] != 0 &&
	       ul_lazy_has_room(rx->ni_core, &own->routing->lazy, (uint64_t)bytes_of(rx));
}

/* Have the link move the payload of @rx to @proxy; on_fetched() follows. */
static enum ul_verdict
fetch(struct ul_rx *rx, struct ul_proxy *proxy)
{
	rx->transit = proxy;
	rx->room_buf = (struct ulnet_buf){.addr = rx->room, .length = rx->hdr.length};
	return ul_rx_move_whole(rx, &rx->room_buf);
}

static void
on_fetched(struct ul_rx *rx)
{
	struct ul_proxy *proxy = rx->transit;

	rx->transit = NULL;
	if (rx->status != 0) {
		ul_routed_drop(rx->ni_core->core, &rx->hdr, UL_DROP_OTHER,
			       "its payload did not arrive");
		resume(proxy, UL_RX_DONE);
		return;
	}
	proxy->rx.payload = rx->room;
	resume(proxy, ul_rx_examine_arrival(rx->ni_core->core, &proxy->rx));
}

/*
 * The core of the initiator is not known. So the event's peer_core, which an application copies to
 * its answers, says instead which of our NIDs those must come from.
 */
enum ul_verdict
ul_routed_deliver(struct ul_routing_core *own, struct ul_rx *rx, const struct ulnet_net *addressee)
{
	struct ul_proxy *proxy = NULL;
	enum ul_verdict verdict;

	rx->from = rx->hdr.src_nid;
	rx->via_core = rx->peer_core;
	rx->peer_core = addressee->index;
	if (rx->is_proxy) {
		proxy = UL_CONTAINER(rx, struct ul_proxy, rx);
		verdict = ul_lnet_receive(rx);
		set_charged(proxy, verdict == UL_RX_LATER && may_park_in_proxy(own, rx));
		resume(proxy, verdict);
		return UL_RX_LATER;
	}
	if (rx->hdr.type == UL_HDR_GET)
		proxy = take_over(own, rx);
	if (proxy != NULL) {
		resume(proxy, ul_lnet_receive(&proxy->rx));
		return UL_RX_DONE;
	}
	verdict = ul_lnet_receive(rx);
	if (verdict == UL_RX_DONE && rx->answer_due)
		take_over_answer(rx);
	if (verdict == UL_RX_LATER && may_park_in_proxy(own, rx))
		proxy = take_over(own, rx);
	if (proxy == NULL)
		return verdict;
	/* Charged at once, since any number may arrive before other cores have tried to match it.
	 */
	set_charged(proxy, true);
	if (rx->payload == NULL && rx->hdr.length != 0)
		return fetch(rx, proxy);
	if (rx->payload == NULL)
		proxy->rx.payload = proxy->room;
	resume(proxy, UL_RX_LATER);
	return UL_RX_DONE;
}

void
ul_routed_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	if (rx->is_proxy) {
		resume(UL_CONTAINER(rx, struct ul_proxy, rx), verdict);
		return;
	}
	if (rx->transit != NULL)
		(ul_rx_is_for_this_net(rx) ? on_fetched : ul_forward_filled)(rx);
	else if (verdict == UL_RX_DONE && rx->answer_due)
		take_over_answer(rx);
	rx->ni_core->link->resume(rx, verdict);
}

bool
ul_routed_park(struct ul_rx *rx)
{
	return rx->is_proxy ? !rx->ni_core->core->runtime->stopping : rx->ni_core->link->park(rx);
}

void
ul_routed_abort(struct ul_rx *rx, int status)
{
	struct ul_proxy *proxy = UL_CONTAINER(rx, struct ul_proxy, rx);

	if (!rx->is_proxy)
		rx->ni_core->link->abort_rx(rx, status);
	else if (proxy->replying && proxy->tx.carrier != NULL)
		rx->ni_core->link->abort_tx(&proxy->tx, status);
	else if (proxy->replying)
		ul_tx_failed(&proxy->tx, status, UL_LEFT_NO);
}

void
ul_proxies_evict(struct ul_routing_core *own)
{
	UL_LIST_FOREACH(node, &own->proxies) {
		struct ul_proxy *proxy = UL_CONTAINER(node, struct ul_proxy, link);

		if (proxy->held) {
			ul_timer_stop(&proxy->rx.timer);
			resume(proxy, UL_RX_DONE);
		} else if (proxy->deferred) {
			ul_lnet_evict(&proxy->rx);
		}
	}
}

bool
ul_routed_uses_ni_core(const struct ul_ni_core *ni_core)
{
	struct ul_routing_core *own = ul_routing_core_of(ni_core->core);

	if (own == NULL)
		return false;
	UL_LIST_FOREACH(node, &own->proxies)
		if (UL_CONTAINER(node, struct ul_proxy, link)->ni_core == ni_core)
			return true;
	return false;
}

static int
create_pool(struct ulnet_core *core, const char *name, size_t room, struct ul_pool_set **pool)
{
	const struct ul_pool_config config = {
		.name = name,
		.item_size = sizeof(struct ul_proxy) + room,
		.first_pool = FIRST_PROXIES,
		.per_pool = PROXIES_PER_POOL,
		.max_items = MAX_PROXIES,
		.idle_ms = MAX_IDLE_MS,
	};

	return ul_pool_set_create(core, &config, pool);
}

/* Nothing but MAX_PROXIES limits the GETs and ACKs that wait, so their proxies are kept small. */
int
ul_proxies_init(struct ul_routing_core *own)
{
	int rc = create_pool(own->core, "records of routed GETs and ACKs", UL_GET_ROOM,
			     &own->small_proxies);

	ul_list_init(&own->proxies);
	return rc != 0 ? rc
		       : create_pool(own->core, "records of routed PUTs", ULNET_MAX_EAGER,
				     &own->payload_proxies);
}

void
ul_proxies_fini(struct ul_routing_core *own)
{
	ul_pool_set_destroy(own->small_proxies);
	ul_pool_set_destroy(own->payload_proxies);
}
