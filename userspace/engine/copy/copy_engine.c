// SPDX-License-Identifier: MIT
/* The life of a copy engine and of its regions. */
#include "userspace/engine/copy/copy_engine.h"

#include <stdlib.h>

int hod_copy_engine_free_region_number(struct hod_copy_engine *copy, struct hod_diag *diag)
{
	int count = copy->n_backings;
	struct hod_backing *backings;

	for (int region = HOD_REGION_ADDED; region < count; region++)
		if (!copy->backings[region].used)
			return region;
	backings = reallocarray(copy->backings, 2 * (size_t)count, sizeof(*backings));
	if (!backings)
		return hod_fail(diag, -ENOMEM, "out of memory for %d regions", 2 * count);
	memset(backings + count, 0, count * sizeof(*backings));
	copy->backings = backings;
	copy->n_backings = 2 * count;
	return count;
}

static int refuse_unmapped(const char *what, struct hod_diag *diag)
{
	return hod_fail(
		diag, -ENOTSUP,
		"%s is a dma-buf that the CPU cannot map; only the driver engine can reach it",
		what);
}

static int copy_engine_add_region(struct hod_engine *engine, const struct hod_region *region,
				  struct hod_diag *diag)
{
	const char *name = region->name ? region->name : "an input";
	struct hod_copy_engine *copy = (struct hod_copy_engine *)engine;
	struct hod_backing backing = { .used = true, .size = region->size };
	int number, ret;

	if (region->size < 0 || region->offset < 0 || region->size > INT64_MAX / 2 - region->offset)
		return hod_fail(diag, -EINVAL, "the offset or size of %s is out of range", name);
	if (region->dmabuf && !region->memory)
		return refuse_unmapped(name, diag);
	number = hod_copy_engine_free_region_number(copy, diag);
	if (number < 0)
		return number;
	if (region->memory || !region->size) {
		backing.memory = region->memory;
		backing.writable = region->writable;
		backing.foreign = region->dmabuf ||
				  (region->writable && !hod_direct_reads_survive_forks());
		backing.dmabuf = region->fd;
	} else {
		ret = hod_file_open_input(&backing.file, region->fd, name, diag);
		if (ret)
			return ret;
		backing.offset = region->offset;
	}
	copy->backings[number] = backing;
	return number;
}

static void copy_engine_remove_region(struct hod_engine *engine, int region)
{
	struct hod_copy_engine *copy = (struct hod_copy_engine *)engine;

	if (region < HOD_REGION_ADDED || region >= copy->n_backings)
		return;
	hod_file_close(&copy->backings[region].file);
	copy->backings[region].used = false;
}

void hod_copy_engine_stop(struct hod_copy_engine *copy)
{
	pthread_mutex_lock(&copy->lock);
	copy->stopping = true;
	for (int i = 0; i < HOD_QUEUE_COUNT; i++)
		pthread_cond_signal(&copy->queues[i].refilled);
	pthread_mutex_unlock(&copy->lock);
}

void hod_copy_engine_release(struct hod_copy_engine *copy)
{
	free(copy->backings);
	free(copy->jobs);
}

static void copy_engine_destroy(struct hod_engine *engine)
{
	struct hod_copy_engine *copy = (struct hod_copy_engine *)engine;

	hod_copy_engine_drain(engine);
	hod_copy_engine_stop(copy);
	for (int i = 0; i < HOD_COPIER_COUNT; i++)
		hod_thread_join(&copy->copiers[i].thread);
	hod_files_stop(copy);
	copy->io->destroy(copy->io);
	for (int region = 0; region < copy->n_backings; region++)
		hod_file_close(&copy->backings[region].file);
	hod_mapping_destroy(&copy->host);
	hod_mapping_destroy(&copy->device);
	hod_copy_engine_release(copy);
	free(copy);
}

static const struct hod_engine_ops copy_engine_ops = {
	.add_region = copy_engine_add_region,
	.remove_region = copy_engine_remove_region,
	.submit = hod_copy_engine_submit,
	.flush = hod_copy_engine_flush,
	.wait = hod_copy_engine_wait,
	.drain = hod_copy_engine_drain,
	.destroy = copy_engine_destroy,
};

static struct hod_backing tier(int64_t size)
{
	return (struct hod_backing){ .used = true, .writable = true, .size = size };
}

int hod_copy_engine_init(struct hod_copy_engine *copy, const struct hod_engine_config *config,
			 struct hod_diag *diag)
{
	int transfers = config->max_transfers;

	copy->timestamps = config->timestamps;
	copy->engine.timestamps = &copy->timestamps;
	pthread_mutex_init(&copy->lock, NULL);
	pthread_cond_init(&copy->progress, NULL);
	for (int i = 0; i < HOD_QUEUE_COUNT; i++)
		pthread_cond_init(&copy->queues[i].refilled, NULL);

	copy->jobs = calloc(hod_max(transfers, 1), sizeof(*copy->jobs));
	copy->backings = calloc(HOD_REGION_ADDED, sizeof(*copy->backings));
	if (!copy->jobs || !copy->backings)
		return hod_fail(diag, -ENOMEM, "out of memory for %d transfers", transfers);
	copy->engine.max_transfers = transfers;
	copy->n_backings = HOD_REGION_ADDED;
	copy->backings[HOD_REGION_DEVICE] = tier(config->device_bytes);
	copy->backings[HOD_REGION_HOST] = tier(config->host_bytes);
	copy->backings[HOD_REGION_SPILL] = tier(config->spill_bytes);
	return 0;
}

static int create_tiers(struct hod_copy_engine *copy, const struct hod_engine_config *config,
			struct hod_diag *diag)
{
	struct hod_backing *backings = copy->backings;
	int ret = 0;

	if (config->device_dmabuf && !config->device_memory)
		return refuse_unmapped("the arena", diag);
	if (!config->device_memory)
		ret = hod_mapping_create_arena(&copy->device, config->device_bytes, diag);
	if (!ret)
		ret = hod_mapping_create(&copy->host, config->host_bytes, "the host tier",
					 "--host-memory", diag);
	if (ret)
		return ret;
	copy->engine.device = config->device_memory ? config->device_memory : copy->device.base;
	copy->engine.arena = config->device_memory ? NULL : &copy->device;
	copy->engine.host = copy->host.base;
	backings[HOD_REGION_DEVICE].memory = copy->engine.device;
	backings[HOD_REGION_DEVICE].foreign = config->device_dmabuf ||
					      (config->device_memory &&
					       !hod_direct_reads_survive_forks());
	if (config->device_dmabuf)
		backings[HOD_REGION_DEVICE].dmabuf = *config->device_dmabuf;
	backings[HOD_REGION_HOST].memory = copy->engine.host;

	if (config->spill_bytes)
		ret = hod_file_create_spill(&backings[HOD_REGION_SPILL].file, config->spill_dir,
					    config->spill_bytes, diag);
	if (!ret && config->host_bytes)
		hod_mapping_pin(&copy->host, diag);
	return ret;
}

static int start_threads(struct hod_copy_engine *copy, int64_t staging_bytes, struct hod_diag *diag)
{
	static const char *const names[HOD_COPIER_COUNT] = { "hod-to-device", "hod-to-host" };

	for (int i = 0; i < HOD_COPIER_COUNT; i++) {
		struct hod_copier *copier = &copy->copiers[i];
		int ret;

		copier->copy = copy;
		copier->ready = &copy->queues[i];
		ret = hod_thread_start(&copier->thread, names[i], hod_copier_run, copier, diag);
		if (ret)
			return ret;
	}
	return hod_files_start(copy, staging_bytes, diag);
}

int hod_copy_engine_create(struct hod_io *io, const struct hod_engine_config *config,
			   struct hod_engine **engine, struct hod_diag *diag)
{
	struct hod_copy_engine *copy = calloc(1, sizeof(*copy));
	int ret;

	if (!copy) {
		io->destroy(io);
		return hod_fail(diag, -ENOMEM, "out of memory for the engine");
	}
	copy->engine.ops = &copy_engine_ops;
	copy->engine.name = io->name;
	copy->io = io;

	ret = hod_copy_engine_init(copy, config, diag);
	if (!ret)
		ret = create_tiers(copy, config, diag);
	if (!ret)
		ret = start_threads(copy, config->staging_bytes, diag);
	if (ret) {
		copy_engine_destroy(&copy->engine);
		return ret;
	}
	*engine = &copy->engine;
	return 0;
}
