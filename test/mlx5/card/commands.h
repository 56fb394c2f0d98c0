/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs commands that the fake kernel takes. Each returns an errno. */
#ifndef UL_TEST_MLX5_CARD_COMMANDS_H
#define UL_TEST_MLX5_CARD_COMMANDS_H

#include "mlx5/card/model.h"

struct context {
	int async_fd;
	bool devx;
	struct card_lacks lacks;
};

/* A command of the older interface, with the provider's parts of the request and the answer. */
struct command {
	struct context *context;
	const void *in, *provider_in;
	void *out, *provider_out;
};

/* Count the pages that the kernel would pin, or with a @sign of -1 release, for this range. */
static inline void
card_pin(uint64_t start, uint64_t length, int sign)
{
	card.counters.pinned += (uint64_t)sign * UL_ROUND_UP(start % 4096 + length, 4096);
}

/* queue_commands.c */
int card_create_cq(const struct command *command);
int card_destroy_cq(const struct command *command);
int card_create_srq(const struct command *command);
int card_modify_srq(const struct command *command);
int card_destroy_srq(const struct command *command);
int card_create_qp(const struct command *command);
int card_modify_qp(const struct command *command);
int card_destroy_qp(const struct command *command);

#endif
