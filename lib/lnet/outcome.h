/* SPDX-License-Identifier: BSD-3-Clause */
/* What LNet knows of a failed operation, beyond the status in its event. */
#ifndef UL_LNET_OUTCOME_H
#define UL_LNET_OUTCOME_H

#include "link/link.h"

/* Whose fault a failure was. */
enum ul_culprit {
	UL_CULPRIT_LOCAL,   /* this node, or its application */
	UL_CULPRIT_REMOTE,  /* the peer, which refused, closed or misbehaved */
	UL_CULPRIT_NETWORK, /* nothing came back, so either the peer or the network */
};

struct ul_outcome {
	enum ul_left left;
	enum ul_culprit culprit;
};

/* The outcome of the latest failed PUT, GET or ping on @core. Set before its event runs. */
struct ul_outcome ul_lnet_outcome(const struct ulnet_core *core);

#endif
