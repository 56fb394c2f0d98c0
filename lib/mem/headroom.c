/* SPDX-License-Identifier: BSD-3-Clause */
/* Only the device knows how much more it can pin, so headroom is tested with trial MRs. */
#include "mem/headroom.h"

#define TRIAL_SIZE (UL_HEADROOM / 3) /* smaller than the largest MR of any device */
#define TRIAL_MRS 4        /* one more than needed, so that the next few sinks need no trial */
#define TRIAL_VALID_MS 100 /* a trial expires, as other users of the limit pin too */

/* A lower bound on the bytes that can still be pinned. Errors other than a shortage are ignored. */
static uint64_t
try_room(struct ul_dev *dev)
{
	static char scratch[TRIAL_SIZE];
	const struct ul_mr_attr attr = {.addr = scratch, .length = sizeof(scratch), .fd = -1};
	struct ul_mr *mrs[TRIAL_MRS];
	unsigned count = 0;
	int rc = 0;

	while (count < TRIAL_MRS && (rc = dev->ops->mr_reg(dev, &attr, &mrs[count])) == 0)
		count++;
	for (unsigned i = 0; i < count; i++)
		dev->ops->mr_dereg(dev, mrs[i]);
	return rc == 0 || ul_is_shortage(rc) ? count * TRIAL_SIZE : UL_HEADROOM;
}

bool
ul_headroom_is_left(struct ul_domain *domain, uint64_t uncounted)
{
	struct ul_mem *mem = domain->mem;
	uint64_t pinned = mem->mr_bytes + atomic_load(&mem->sink_bytes) + uncounted;
	uint64_t now = mem->runtime.slow.now;
	uint64_t room;

	if (pinned <= domain->headroom_bytes && now < domain->headroom_until)
		return true;
	room = try_room(domain->dev);
	if (room < UL_HEADROOM)
		return false;
	domain->headroom_bytes = pinned + room - UL_HEADROOM;
	domain->headroom_until = now + TRIAL_VALID_MS * UL_MS;
	return true;
}

int
ul_headroom_check_all(struct ul_mem *mem)
{
	for (unsigned slot = 0; slot < UL_DOMAIN_SLOTS; slot++) {
		struct ul_domain *domain = mem->domains[slot];

		if (domain != NULL && !atomic_load(&domain->closing) &&
		    !ul_headroom_is_left(domain, 0))
			return ul_explain_registration(domain, -ENOMEM, UL_HEADROOM, 0);
	}
	return 0;
}

int
ul_headroom_admit(struct ul_domain *domain, uint64_t bytes)
{
	struct ul_mem *mem = domain->mem;

	/* Always admit the first sink, so that data flows one way even under a very low limit. */
	if (atomic_load(&mem->sink_bytes) != 0 && !ul_headroom_is_left(domain, bytes) &&
	    !(ul_regions_evict(mem) && ul_headroom_is_left(domain, bytes)))
		return ul_domain_note_failure(domain, -ENOMEM, bytes);
	atomic_fetch_add(&mem->sink_bytes, bytes);
	return 0;
}
