// SPDX-License-Identifier: MIT
/* The tracers that read the clock: warm-up, the timeline, operations alone and transfers alone. */
#include "userspace/profiler/measure/profiler.h"

#include <math.h>
#include <stdlib.h>

#define MIN_TIMELINE_PASSES 3
#define MAX_TIMELINE_PASSES 6
/* The fastest step is believed once another has come this near. */
#define AGREEMENT 1.02

/* Keeps the fastest step, and records the next in @spare. */
struct timeline_tracer {
	struct hod_tracer tracer;
	const struct hod_bench *bench;
	struct hod_recording *spare;
	double runner_up;
};

struct operation_tracer {
	struct hod_tracer tracer;
	const struct hod_bench *bench;
};

struct transfer_tracer {
	struct hod_tracer tracer;
	const struct hod_bench *bench;
	struct transfer_observer {
		struct hod_observer observer;
		const struct hod_bench *bench;
	} observer;
};

static int no_memory(struct hod_diag *diag)
{
	return hod_fail(diag, -ENOMEM, "out of memory for the profiler");
}

static bool wants_one(const struct hod_tracer *tracer)
{
	return !tracer->passes;
}

static bool timeline_wants_pass(const struct hod_tracer *tracer)
{
	const struct timeline_tracer *self = (const struct timeline_tracer *)tracer;

	if (tracer->passes < MIN_TIMELINE_PASSES)
		return true;
	return tracer->passes < MAX_TIMELINE_PASSES &&
	       self->runner_up >
		       AGREEMENT * hod_timing_seconds(&self->bench->findings->timeline->fastest);
}

static int timeline_begin(struct hod_tracer *tracer, struct hod_diag *diag)
{
	struct timeline_tracer *self = (struct timeline_tracer *)tracer;

	if (!self->spare)
		self->spare = hod_recording_create(self->bench->plan->program, HOD_MAX_EVENTS);
	if (!self->spare)
		return no_memory(diag);
	hod_recording_clear(self->spare);
	tracer->observer = &self->spare->observer;
	return 0;
}

static int timeline_end(struct hod_tracer *tracer, const struct hod_timing *step,
			struct hod_diag *diag)
{
	struct timeline_tracer *self = (struct timeline_tracer *)tracer;
	struct hod_recording *best = self->bench->findings->timeline;

	(void)diag;
	hod_recording_add_step(self->spare, step);
	if (!best || hod_timing_seconds(step) < hod_timing_seconds(&best->fastest)) {
		self->bench->findings->timeline = self->spare;
		self->spare = best;
	}
	if (self->spare)
		self->runner_up = fmin(self->runner_up, hod_timing_seconds(&self->spare->fastest));
	return 0;
}

static bool operations_want_pass(const struct hod_tracer *tracer)
{
	return tracer->passes < HOD_ALONE_PASSES;
}

/*
 * Operations keep their order, so each finds the caches as its predecessor leaves them. Repeating
 * one on its own would make it look faster than it is in a step.
 */
static int operations_begin(struct hod_tracer *tracer, struct hod_diag *diag)
{
	const struct hod_bench *bench = ((struct operation_tracer *)tracer)->bench;
	struct hod_recording *recording = hod_recording_create(bench->plan->program, 0);

	if (!recording)
		return no_memory(diag);
	bench->findings->alone[bench->findings->n_alone++] = recording;
	recording->observer.serial = true;
	tracer->observer = &recording->observer;
	return 0;
}

static void sample_transfer(struct hod_observer *observer, const struct hod_observation *event)
{
	const struct hod_bench *bench = ((struct transfer_observer *)observer)->bench;
	const struct hod_op *op = event->op;
	struct hod_link_sample sample;

	if (op->kind != HOD_OP_TRANSFER)
		return;
	sample.runs = (double)hod_transfer_runs(op);
	sample.bytes = (double)hod_view_bytes(op->operands);
	sample.seconds = (double)(event->timing.end - event->issued) * 1e-9;
	hod_link_samples_add(&bench->findings->links[hod_transfer_link(bench->plan->program, op)],
			     sample);
}

/* A plan may not use every link or size that one for another budget will, hence the probes. */
static int transfers_begin(struct hod_tracer *tracer, struct hod_diag *diag)
{
	struct transfer_tracer *self = (struct transfer_tracer *)tracer;
	struct hod_findings *findings = self->bench->findings;

	findings->links = calloc(HOD_LINK_NETWORK, sizeof(*findings->links));
	if (!findings->links)
		return no_memory(diag);
	self->observer = (struct transfer_observer){ { .ended = sample_transfer, .serial = true },
						     self->bench };
	tracer->observer = &self->observer.observer;
	return hod_probe_links(self->bench, diag);
}

int hod_profiler_run(const struct hod_bench *bench, const struct hod_profile_subject *subject,
		     int status, struct hod_diag *diag)
{
	/* The first step touches pages, starts threads and allocates the spill file's blocks. */
	struct hod_tracer warm_up = { .wants_pass = wants_one };
	struct timeline_tracer timeline = {
		.tracer = { .wants_pass = timeline_wants_pass,
			    .begin = timeline_begin,
			    .end = timeline_end },
		.bench = bench,
		.runner_up = INFINITY,
	};
	struct operation_tracer operations = {
		.tracer = { .wants_pass = operations_want_pass, .begin = operations_begin },
		.bench = bench,
	};
	struct transfer_tracer transfers = {
		.tracer = { .wants_pass = wants_one, .begin = transfers_begin },
		.bench = bench,
	};
	struct hod_tracer *counters = hod_counter_tracer_create(bench, diag);
	struct hod_tracer *tracers[] = { &warm_up, &timeline.tracer, &operations.tracer,
					 &transfers.tracer, counters };
	int ret;

	if (!status && !counters)
		status = no_memory(diag);
	ret = hod_run_passes(subject, tracers, HOD_ARRAY_SIZE(tracers), status, diag);
	hod_counter_tracer_destroy(counters);
	hod_recording_destroy(timeline.spare);
	if (ret < 0)
		return ret;
	bench->findings->passes = ret;
	return 0;
}

void hod_findings_release(struct hod_findings *findings)
{
	hod_recording_destroy(findings->timeline);
	for (int i = 0; i < findings->n_alone; i++)
		hod_recording_destroy(findings->alone[i]);
	for (int i = 0; i < findings->n_counters; i++)
		free(findings->counters[i].sums);
	free(findings->links);
}
