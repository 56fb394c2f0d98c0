/* SPDX-License-Identifier: BSD-3-Clause */
/* The client side of the control socket: JSON-RPC 2.0, with one line for each response. */
#include "process.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "output.h"

#define STOP_CHECK_MS 100
#define TELEMETRY_REPLY_SIZE 1024
#define METHOD_NOT_FOUND (-32601)
#define INVALID_PARAMS (-32602)

struct transfer {
	int fd;
	uint64_t deadline;
	bool ended; /* the line has been read */
	int error;
};

static struct transfer
start_transfer(int fd, uint32_t wait_ms)
{
	return (struct transfer){
		.fd = fd,
		.deadline = app_now_ns() + (PROCESS_PATIENCE_MS + (uint64_t)wait_ms) * APP_MS,
	};
}

static bool
wait_for(struct transfer *transfer, short events)
{
	while (transfer->error == 0 && poll(&(struct pollfd){.fd = transfer->fd, .events = events},
					    1, STOP_CHECK_MS) <= 0) {
		if (app_stopping())
			transfer->error = -EINTR;
		else if (app_now_ns() > transfer->deadline)
			transfer->error = -ETIMEDOUT;
	}
	return transfer->error == 0;
}

static size_t
read_line(void *buffer, size_t size, void *arg)
{
	struct transfer *transfer = arg;
	ssize_t got;

	if (transfer->ended || !wait_for(transfer, POLLIN))
		return 0;
	got = recv(transfer->fd, buffer, size, 0);
	if (got <= 0) {
		transfer->error = -ECONNRESET;
		return 0;
	}
	transfer->ended = ((char *)buffer)[got - 1] == '\n';
	return (size_t)got;
}

static int
receive(int fd, uint32_t wait_ms, json_t **response)
{
	struct transfer transfer = start_transfer(fd, wait_ms);

	*response = json_load_callback(read_line, &transfer, 0, NULL);
	if (*response != NULL)
		return 0;
	return transfer.error != 0 ? transfer.error : -EPROTO;
}

/* Releases @params. A connection that has ended is left for receive() to find: it may say why. */
static int
send_request(int fd, const char *method, json_t *params)
{
	json_t *request = json_pack("{ss si ss so*}", "jsonrpc", "2.0", "id", 1, "method", method,
				    "params", params);
	struct transfer transfer = start_transfer(fd, 0);
	char *text = json_dumps(request, JSON_COMPACT);
	size_t done = 0;

	json_decref(request);
	if (text == NULL)
		return -EILSEQ;
	while (text[done] != '\0' && wait_for(&transfer, POLLOUT)) {
		ssize_t sent = send(fd, text + done, strlen(text + done), MSG_NOSIGNAL);

		if (sent < 0 && errno != EAGAIN)
			break;
		done += sent > 0 ? (size_t)sent : 0;
	}
	free(text);
	return transfer.error;
}

/* Returns the descriptor, or a negative errno. */
static int
dial(const char *path, int type)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	int fd, rc;

	if (strlen(path) >= sizeof(addr.sun_path))
		return -ENAMETOOLONG;
	memcpy(addr.sun_path, path, strlen(path));
	fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&addr, sizeof(addr)) == 0)
		return fd;
	rc = errno == EAGAIN ? -ETIMEDOUT : -errno;
	close(fd);
	return rc;
}

static json_t *
read_packet(int fd)
{
	struct transfer transfer = start_transfer(fd, 0);
	char packet[TELEMETRY_REPLY_SIZE];

	return json_loadb(packet, read_line(packet, sizeof(packet), &transfer), 0, NULL);
}

/* --socket may name DPDK's telemetry socket, which can tell where the control socket is. */
static int
dial_by_telemetry(const char *path)
{
	static const char command[] = "/ulnet/socket";
	int telemetry = dial(path, SOCK_SEQPACKET), fd;
	json_t *reply;

	if (telemetry < 0)
		return telemetry;
	json_decref(read_packet(telemetry)); /* DPDK's greeting */
	send(telemetry, command, strlen(command), MSG_NOSIGNAL);
	reply = read_packet(telemetry);
	close(telemetry);
	fd = text_at(reply, command)[0] != '\0' ? dial(text_at(reply, command), SOCK_STREAM)
						: -ENODATA;
	json_decref(reply);
	return fd;
}

int
process_connect(const char *path, struct process *process)
{
	int fd = dial(path, SOCK_STREAM);
	struct ucred peer = {0};

	if (fd == -EPROTOTYPE)
		fd = dial_by_telemetry(path);
	*process = (struct process){.fd = fd >= 0 ? fd : -1};
	if (fd < 0)
		return fd;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	process->pid = peer.pid;
	return send_request(fd, "process_get", NULL);
}

bool
process_is_stopped(const struct process *process)
{
	char path[32], line[128];
	bool stopped = false;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", process->pid);
	status = fopen(path, "re");
	if (status == NULL)
		return false;
	while (!stopped && fgets(line, sizeof(line), status) != NULL)
		stopped = strncmp(line, "State:\tT", strlen("State:\tT")) == 0;
	fclose(status);
	return stopped;
}

int
process_greet(struct process *process)
{
	json_t *response;
	int rc = receive(process->fd, 0, &response);

	if (rc != 0)
		return rc;
	process->info = json_incref(json_object_get(response, "result"));
	process->nids = json_object_get(process->info, "nids");
	process->pid = (int)number_at(process->info, "pid");
	rc = (int)number_at(json_object_get(response, "error"), "code");
	json_decref(response);
	if (process->nids != NULL)
		return 0;
	return rc == 0 || rc == METHOD_NOT_FOUND ? -ENODATA : rc;
}

void
process_close(struct process *process)
{
	if (process->fd >= 0)
		close(process->fd);
	json_decref(process->info);
	*process = (struct process){.fd = -1};
}

const json_t *
process_command(const struct process *process, const char *method)
{
	return json_object_get(json_object_get(process->info, "commands"), method);
}

json_t *
process_exchange(const struct process *process, const char *method, json_t *params,
		 uint32_t wait_ms)
{
	json_t *response = NULL;
	int rc = send_request(process->fd, method, params);

	if (rc == 0)
		rc = receive(process->fd, wait_ms, &response);
	if (rc == -EINTR)
		app_error(0, "interrupted");
	else if (rc == -EILSEQ)
		app_error(0, "an argument is not UTF-8, which the control socket needs");
	else if (rc != 0)
		app_error(0, "process %d did not answer %s (%s): see whether it still runs%s",
			  process->pid, method, strerror(-rc),
			  wait_ms > 0 ? ", and whether the command took effect" : "");
	return response;
}

json_int_t
process_errno(const json_t *error)
{
	json_int_t code = number_at(error, "code");

	return code == INVALID_PARAMS ? -EINVAL : code == METHOD_NOT_FOUND ? -ESHUTDOWN : code;
}

int
process_call(const struct process *process, const char *method, json_t *params, uint32_t wait_ms,
	     json_t **result)
{
	json_t *response = process_exchange(process, method, params, wait_ms);
	const json_t *error = json_object_get(response, "error");
	json_int_t code = number_at(error, "code");
	int status = code == INVALID_PARAMS || code == METHOD_NOT_FOUND ? APP_EXIT_USAGE
									: APP_EXIT_FAILURE;

	*result = json_incref(json_object_get(response, "result"));
	if (*result == NULL && response != NULL)
		app_error(0, "%s", text_at(error, "message"));
	json_decref(response);
	return *result != NULL ? 0 : status;
}

json_t *
process_ask(const struct process *process, const char *method, json_t *params)
{
	json_t *result;

	process_call(process, method, params, 0, &result);
	return result;
}
