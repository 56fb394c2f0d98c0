/* SPDX-License-Identifier: BSD-3-Clause */
/* Logging a device's errors. Thread: the control thread. */
#include <stdarg.h>
#include <stdio.h>

#include "util/os.h"
#include "verbs/rdma.h"

void
ul_rdma_warn(struct ul_rdma_dev *dev, const char *format, ...)
{
	char text[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	ul_log_limited(&dev->log_limit, ul_monotonic_ns(), ULNET_LOG_WARNING, "%s: %s",
		       dev->base.name, text);
}

void
ul_rdma_log_async(struct ul_rdma_dev *dev, const struct ibv_async_event *event)
{
	enum ibv_event_type type = event->event_type;
	const char *name = ibv_event_type_str(type);

	switch (type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_PATH_MIG_ERR:
		ul_rdma_warn(dev, "queue pair %u reports: %s (event %d)", event->element.qp->qp_num,
			     name, type);
		break;
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_DEVICE_FATAL:
		ul_rdma_warn(dev, "%s (event %d)", name, type);
		break;
	default: /* the link logs a port that goes down */
		ul_log(ULNET_LOG_DEBUG, "%s: %s", dev->base.name, name);
	}
}

bool
ul_rdma_describe_failure(const struct ul_rdma_conn *conn, char text[UL_ERROR_SIZE])
{
	const struct ul_rdma_failure *failure = &conn->failure;
	uint32_t number = conn->qp->qp_num;

	/* A flush only follows from some other event, which has its own report. */
	if (failure->kind == UL_RDMA_NO_FAILURE || failure->status == IBV_WC_WR_FLUSH_ERR)
		return false;
	if (failure->kind == UL_RDMA_BAD_OPCODE)
		snprintf(text, UL_ERROR_SIZE,
			 "queue pair %u had a completion that LNet never causes (opcode %u)",
			 number, failure->code);
	else if (failure->kind == UL_RDMA_POST_REFUSED)
		snprintf(text, UL_ERROR_SIZE, "queue pair %u refused a work request: %s", number,
			 strerror((int)failure->code));
	else
		snprintf(text, UL_ERROR_SIZE,
			 "queue pair %u failed while %s: %s (%s 0x%02x, vendor 0x%02x)", number,
			 failure->kind == UL_RDMA_SEND_FAILED ? "sending" : "receiving",
			 ibv_wc_status_str(failure->status),
			 failure->code != 0 ? "syndrome" : "status",
			 failure->code != 0 ? failure->code : (uint32_t)failure->status,
			 failure->vendor_code);
	return true;
}
