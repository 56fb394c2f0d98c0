/* SPDX-License-Identifier: BSD-3-Clause */
/* Linked into ulnetctl, this gives it the modelled cards that $CARD names. */
#include <stdlib.h>

#include "mlx5/card/card.h"

__attribute__((constructor)) static void
start_cards(void)
{
	const char *card = getenv("CARD");

	if (card != NULL && strcmp(card, "failing") == 0)
		card_set_defect(CARD_FAILS_BINDS);
	else if (card != NULL && strcmp(card, "down") == 0)
		card_set_lacks((struct card_lacks){.link = true});
	else if (card != NULL)
		card_use_profile(card);
	card_start(true);
}
