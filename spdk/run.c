/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run lives in shared memory, which outlasts a crash of SPDK but not one of the host. The next
 * target finds it there and ends it, so clients fare as after an orderly stop. The memory is System
 * V's, since touching a file in a full /dev/shm would kill the process.
 */
#include "run.h"

#include <spdk/crc32.h>
#include <spdk/string.h>
#include <stdalign.h>
#include <sys/shm.h>
#include <ulnet/ulnet.h>

struct run_memory {
	char name[PATH_MAX + 256]; /* empty until the run has begun */
	alignas(64) char run[];
};

static int
load_item(void *arg, enum ulnet_run_item item, void **data, size_t *length)
{
	const struct run *run = arg;

	return ulnet_state_load(run->state_dir, run->id, item, data, length);
}

static int
save_item(void *arg, enum ulnet_run_item item, const void *data, size_t length)
{
	const struct run *run = arg;

	return ulnet_state_save(run->state_dir, run->id, item, data, length);
}

static struct ulnet_run_store
store_of(struct run *run)
{
	return (struct ulnet_run_store){
		.size = sizeof(struct ulnet_run_store),
		.load = load_item,
		.save = save_item,
		.arg = run,
	};
}

static uint32_t
checksum(const char *text)
{
	return spdk_crc32c_update(text, strlen(text), 0);
}

static bool
attach(struct run *run, key_t key, int flags)
{
	struct shmid_ds status;
	void *memory;

	run->segment = shmget(key, sizeof(struct run_memory) + ulnet_run_size(), flags | 0600);
	if (run->segment < 0 || shmctl(run->segment, IPC_STAT, &status) != 0 ||
	    status.shm_perm.cuid != geteuid() || status.shm_nattch != 0)
		return false;
	memory = shmat(run->segment, NULL, 0);
	if ((intptr_t)memory != -1)
		run->memory = memory;
	return run->memory != NULL;
}

int
run_end(struct run *run, bool flushed)
{
	struct ulnet_run_store store = store_of(run);
	int rc = 0;

	if (run->memory == NULL)
		return 0;
	if (flushed)
		rc = ulnet_run_end((struct ulnet_run *)run->memory->run, &store);
	shmctl(run->segment, IPC_RMID, NULL);
	shmdt(run->memory);
	run->memory = NULL;
	return rc;
}

static void
end_crashed_run(struct run *run, key_t key, const char *name)
{
	if (!attach(run, key, 0))
		return;
	if (strncmp(run->memory->name, name, sizeof(run->memory->name)) == 0) {
		run_end(run, run->recoverable);
		return;
	}
	shmdt(run->memory); /* something else has the same key */
	run->memory = NULL;
}

int
run_begin(struct job *job, struct run *run, struct ulnet_run **begun)
{
	const int create = IPC_CREAT | IPC_EXCL | SHM_NORESERVE;
	struct ulnet_run_store store = store_of(run);
	char dir[PATH_MAX], name[sizeof(run->memory->name)];
	key_t key;
	int rc;

	snprintf(name, sizeof(name), "ulnet %s %zu %s %s", ulnet_version(), ulnet_run_size(),
		 run->id, ulnet_state_dir(run->state_dir, dir, sizeof(dir)));
	key = (key_t)(checksum(name) >> 1 | 1);
	end_crashed_run(run, key, name);
	/* If the key is taken, the next target finds nothing, and counts a crash as a loss. */
	if (!attach(run, key, create)) {
		if (!attach(run, IPC_PRIVATE, create))
			return job_fail(job, -ENOMEM,
					"cannot get shared memory (%s): raise kernel.shmmni or "
					"kernel.shmall",
					spdk_strerror(errno));
		shmctl(run->segment, IPC_RMID, NULL);
	}
	*begun = (struct ulnet_run *)run->memory->run;
	rc = ulnet_run_begin(*begun, &store, checksum(run->id), ULNET_RUN_RECORD_END);
	if (rc < 0) {
		run_end(run, false);
		return job_fail(job, rc, "the volume's state in %s: %s", dir, ulnet_last_error());
	}
	memcpy(run->memory->name, name, strlen(name) + 1);
	return 0;
}
