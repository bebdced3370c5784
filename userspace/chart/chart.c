// SPDX-License-Identifier: MIT
#include "userspace/chart/chart.h"

#include "scheduler/cost/cost.h"

#include <math.h>

#define LINK(name) (HOD_TRACK_LINKS + HOD_LINK_##name)

const struct hod_track_names *hod_track_names(enum hod_track track)
{
	static const struct hod_track_names names[HOD_TRACK_COUNT] = {
		[HOD_TRACK_STEPS] = { "steps", "steps", "Steps" },
		[HOD_TRACK_COMPUTE] = { "compute", "compute", "Compute" },
		[HOD_TRACK_STALLS] = { "stalls", "stalls", "Stalls" },
		[LINK(HOST_TO_DEVICE)] = { "host_to_device", "host to device",
					   "Transfers: host to device" },
		[LINK(DEVICE_TO_HOST)] = { "device_to_host", "device to host",
					   "Transfers: device to host" },
		[LINK(FILE_READ)] = { "file_read", "file reads", "Transfers: from files" },
		[LINK(FILE_WRITE)] = { "file_write", "file writes", "Transfers: to files" },
		[LINK(NETWORK)] = { "network", "collectives", "Collectives" },
	};

	return &names[track];
}

enum hod_track hod_track_of(const struct hod_program *program, const struct hod_op *op)
{
	if (hod_op_is_kernel(op))
		return HOD_TRACK_COMPUTE;
	return HOD_TRACK_LINKS +
	       (op->kind == HOD_OP_TRANSFER ? hod_transfer_link(program, op) : HOD_LINK_NETWORK);
}

int64_t hod_bytes_carried(const struct hod_op *op)
{
	if (!hod_op_is_start(op))
		return 0;
	return hod_view_bytes(op->operands);
}

void hod_chart_add_bar(struct hod_chart *chart, enum hod_track track, struct hod_chart_bar event,
		       double grain)
{
	int count = chart->tracks[track].count;
	struct hod_chart_bar *bar = count ? &chart->tracks[track].items[count - 1] : NULL;
	double seconds = event.end - event.start;

	if (!bar || grain < 0 || event.end - bar->start > grain) {
		event.count = 1;
		event.busy = seconds;
		event.longest = seconds;
		hod_vec_push(chart->arena, &chart->tracks[track], event);
		return;
	}
	bar->end = fmax(bar->end, event.end);
	bar->busy += seconds;
	bar->count++;
	if (__builtin_add_overflow(bar->bytes, event.bytes, &bar->bytes))
		bar->bytes = INT64_MAX;
	if (seconds > bar->longest) {
		bar->longest = seconds;
		bar->op = event.op;
		bar->number = event.number;
	}
}

void hod_chart_add_level(struct hod_chart *chart, struct hod_chart_level level, double end,
			 double grain)
{
	int count = chart->levels.count;
	struct hod_chart_level *last = count ? &chart->levels.items[count - 1] : NULL;

	if (last && !memcmp(last->device, level.device, sizeof(level.device)) &&
	    last->host == level.host && last->spill == level.spill)
		return;
	if (!last || grain < 0 || end - last->start > grain) {
		hod_vec_push(chart->arena, &chart->levels, level);
		return;
	}
	if (hod_level_device(&level) > hod_level_device(last))
		memcpy(last->device, level.device, sizeof(level.device));
	last->host = hod_max(last->host, level.host);
	last->spill = hod_max(last->spill, level.spill);
}

int64_t hod_level_bytes(const struct hod_chart_level *level, enum hod_tier tier)
{
	int64_t bytes = 0;

	if (tier != HOD_TIER_DEVICE)
		return tier == HOD_TIER_HOST ? level->host : level->spill;
	for (int band = 0; band < HOD_CHART_BANDS; band++)
		bytes += level->device[band];
	return bytes;
}
