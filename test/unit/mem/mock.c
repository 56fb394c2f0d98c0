/* SPDX-License-Identifier: BSD-3-Clause */
/* A stepped engine whose clock and allocator the test controls, and whole transfers through it. */
#include "mock.h"

#include <stdio.h>

#include "mem/state.h"

struct mock mock;

static char wire[ULNET_MAX_PAYLOAD], copy[ULNET_MAX_PAYLOAD];

bool
mock_fails(void)
{
	return mock.fail_percent != 0 && test_random(&mock.random) % 100 < mock.fail_percent;
}

static uint64_t
now(void *ctx)
{
	(void)ctx;
	return mock.now;
}

static void
check_off_core(void)
{
	if (mock.running != NULL)
		CHECK(mock.running == &mock.engine->runtime.slow ||
		      mock.running == &mock.engine->runtime.control);
}

static void *
allocate(void *ctx, size_t size, int node)
{
	void *addr;

	check_off_core();
	if ((mock.fail_at != 0 && --mock.fail_at == 0) || mock_fails())
		return NULL;
	addr = ul_native_alloc(ctx, size, node);
	mock.bytes += addr != NULL ? size : 0;
	return addr;
}

static void
release(void *ctx, void *addr, size_t size)
{
	check_off_core();
	mock.bytes -= size;
	ul_native_free(ctx, addr, size);
}

int
mock_try_start(unsigned fail_at)
{
	const struct ul_env env = {
		.now = now, .alloc = allocate, .free = release, .incarnation = 1, .stepped = true};
	const struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = MOCK_CORES};
	int rc;

	mock = (struct mock){.now = 1000 * UL_MS, .fail_at = fail_at};
	log_capture(ULNET_LOG_INFO);
	mock_dev_init(&mock.dev);
	rc = ul_engine_create(&opts, &env, &mock.engine);
	if (rc == 0)
		mock.core = mock.engine->runtime.cores[0];
	return rc;
}

void
mock_start(void)
{
	CHECK_EQ(mock_try_start(0), 0);
}

int
mock_try_open(const char *settings)
{
	const char *list[16] = {NULL};
	char text[256], *rest = text;

	snprintf(text, sizeof(text), "%s", settings);
	for (unsigned i = 0; text[0] != '\0' && rest != NULL; i++)
		list[i] = strsep(&rest, " ");
	mock.net.runtime = &mock.engine->runtime;
	mock.net.index = 1;
	mock.net.core_count = MOCK_CORES;
	CHECK_EQ(ul_tunables_parse(&mock.net.tunables, list, MOCK_CORES), 0);
	return ul_ni_open_domain(&mock.net, &mock.dev.dev, &mock.domain);
}

void
mock_open(const char *settings)
{
	CHECK_EQ(mock_try_open(settings), 0);
	mock_link_open(&mock.link, &mock.dev, mock.domain, 0);
}

void
mock_link_open(struct mock_link *link, struct mock_dev *dev, struct ul_domain *domain,
	       unsigned core)
{
	*link = (struct mock_link){.qp = {.ops = dev->dev.ops, .slot = wire}, .dev = dev};
	CHECK_EQ(ul_mapper_create(domain, mock.engine->runtime.cores[core], &link->qp,
				  &link->mapper),
		 0);
}

void
mock_link_close(struct mock_link *link)
{
	ul_mapper_stop(link->mapper);
	mock_settle();
	mock_dev_drop_windows(link);
	ul_mapper_destroy(link->mapper);
	link->mapper = NULL;
}

static bool closed;

static void
on_closed(struct ul_call *call)
{
	(void)call;
	CHECK(mock.running == &mock.engine->runtime.control);
	closed = true;
}

void
mock_close_domain(struct ul_domain *domain)
{
	static struct ul_call call;

	closed = false;
	ul_domain_close(domain, &call, on_closed);
	mock_settle();
	CHECK(closed);
}

void
mock_stop(void)
{
	mock.slow_frozen = mock.control_frozen = false;
	if (mock.link.mapper != NULL)
		mock_link_close(&mock.link);
	if (mock.domain != NULL)
		mock_close_domain(mock.domain);
	ul_mem_stop_step(&mock.engine->mem);
	mock_settle();
	CHECK(ul_mem_stop_step(&mock.engine->mem));
	CHECK_EQ(COUNTER(keys_in_use) | COUNTER(cache_keys) | COUNTER(windows), 0);
	CHECK_EQ(COUNTER(pi_in_use) | mock.engine->mem.sink_bytes, 0);
	CHECK_EQ(COUNTER(key_items) | COUNTER(lease_items) | COUNTER(list_items), 0);
	CHECK_EQ(COUNTER(region_mrs) | COUNTER(region_mr_bytes), 0);
	ul_engine_free(mock.engine);
	mock_dev_fini(&mock.dev);
	CHECK_EQ(mock.bytes, 0);
}

unsigned
mock_step(struct ul_exec *exec)
{
	unsigned work;

	mock.running = exec;
	work = ul_exec_step(exec);
	mock.running = NULL;
	return work;
}

void
mock_settle(void)
{
	for (unsigned round = 0, work = 1; work != 0; round++) {
		if (round == 100000)
			test_abort("the executors come to rest", __FILE__, __LINE__);
		work = mock.slow_frozen ? 0 : mock_step(&mock.engine->runtime.slow);
		work += mock.control_frozen ? 0 : mock_step(&mock.engine->runtime.control);
		for (unsigned i = 0; i < MOCK_CORES; i++)
			work += mock_step(&mock.engine->runtime.cores[i]->exec);
	}
}

void
mock_pass(uint64_t ms)
{
	for (uint64_t end = mock.now + ms * UL_MS; mock.now < end; mock_settle()) {
		mock_settle();
		mock.now += UL_MIN(end - mock.now, 4 * UL_MS);
	}
}

static uint64_t
read_counter(const struct ul_counters *set, size_t offset)
{
	return *(const ul_counter_t *)(const void *)((const char *)set + offset);
}

uint64_t
mock_counter(size_t offset)
{
	uint64_t sum = read_counter(&mock.net.control_counters, offset) +
		       read_counter(&mock.net.slow_counters, offset) +
		       read_counter(&mock.engine->runtime.slow_counters, offset);

	for (unsigned i = 0; i < MOCK_CORES; i++)
		sum += read_counter(&mock.engine->runtime.cores[i]->counters, offset);
	return sum;
}

struct ulnet_region *
mock_register(void *addr, uint64_t length, uint32_t flags)
{
	return engine_register(mock.engine, addr, length, flags);
}

static void
on_done(struct ul_map *map, int status)
{
	struct xfer *xfer = UL_CONTAINER(map, struct xfer, map);

	CHECK(mock.running != NULL && xfer->status == -EINPROGRESS && status != -EINPROGRESS);
	xfer->status = status;
}

int
xfer_begin(struct xfer *xfer, struct mock_link *link, bool sink, struct ulnet_buf buf)
{
	uint32_t length = ul_buf_length(&buf);

	CHECK_EQ(ul_buf_check(&buf), 0);
	memset(&xfer->map, 0xa5, sizeof(xfer->map));
	xfer->map.done = on_done;
	xfer->buf = buf;
	xfer->status =
		sink ? ul_map_acquire_sink(&xfer->map, link->mapper, &xfer->buf, 0, length, 64)
		     : ul_map_acquire_source(&xfer->map, link->mapper, &xfer->buf, 0, length);
	return xfer->status;
}

int
xfer_begin_end(struct xfer *xfer, uint32_t arrived, bool failed)
{
	if (ul_map_is_bound(&xfer->map))
		ul_map_revoke(&xfer->map);
	xfer->status = ul_map_release(&xfer->map, arrived, failed);
	return xfer->status;
}

int
xfer_sink(struct xfer *xfer, struct ulnet_buf buf)
{
	xfer_begin(xfer, &mock.link, true, buf);
	mock_settle();
	return xfer->status;
}

int
xfer_source(struct xfer *xfer, struct ulnet_buf buf)
{
	xfer_begin(xfer, &mock.link, false, buf);
	mock_settle();
	return xfer->status;
}

int
xfer_end(struct xfer *xfer, uint32_t arrived, bool failed)
{
	xfer_begin_end(xfer, arrived, failed);
	mock_settle();
	return xfer->status;
}

void
xfer_write(struct xfer *xfer, struct mock_dev *dev, const void *data)
{
	uint32_t done = 0;

	ul_map_publish(&xfer->map);
	for (uint32_t i = 0; i < xfer->map.frag_count; i++) {
		struct ul_frag frag = ul_map_next_frag(&xfer->map);

		CHECK_EQ(mock_dev_write(dev, xfer->map.rkey, frag.addr, (const char *)data + done,
					frag.length),
			 0);
		done += frag.length;
	}
	CHECK_EQ(done, ul_buf_length(&xfer->buf));
}

void
xfer_read(struct xfer *xfer, struct mock_dev *dev, void *data, uint32_t step)
{
	for (uint32_t done = 0, total = ul_buf_length(&xfer->buf); done < total;) {
		struct ul_sge sge[3];
		uint32_t length = step, covered = 0;
		unsigned count = ul_map_gather(&xfer->map, sge, UL_COUNT(sge), &length);

		CHECK(count >= 1 && count <= UL_COUNT(sge) && length <= UL_MIN(step, total - done));
		for (unsigned i = 0; i < count; covered += sge[i++].length)
			mock_dev_read(dev, &sge[i], (char *)data + done + covered);
		CHECK_EQ(covered, length);
		done += length;
	}
}

static void
check_equals_wire(const struct ulnet_buf *buf)
{
	CHECK_EQ(ul_buf_read(buf, 0, copy, buf->length, NULL), 0);
	CHECK(memcmp(copy, wire, buf->length) == 0);
}

void
mock_receive(struct ulnet_buf buf)
{
	struct xfer xfer;

	fill(wire, buf.length, test_random(&mock.random));
	CHECK_EQ(xfer_sink(&xfer, buf), 0);
	xfer_write(&xfer, &mock.dev, wire);
	CHECK_EQ(xfer_end(&xfer, buf.length, false), 0);
	check_equals_wire(&buf);
}

void
mock_send(struct ulnet_buf buf)
{
	struct xfer xfer;

	fill(wire, buf.length, test_random(&mock.random));
	CHECK_EQ(ul_buf_write(&buf, 0, wire, buf.length, NULL), 0);
	memset(wire, 0, buf.length);
	CHECK_EQ(xfer_source(&xfer, buf), 0);
	xfer_read(&xfer, &mock.dev, wire, 70001);
	CHECK_EQ(xfer_end(&xfer, 0, false), 0);
	check_equals_wire(&buf);
}
