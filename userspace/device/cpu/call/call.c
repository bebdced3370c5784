// SPDX-License-Identifier: MIT
/* Calls. The CPU has the routines and the front end's callbacks, and refuses the rest. */
#include "userspace/device/cpu/call/callback.h"
#include "userspace/device/cpu/cpu.h"

#define MAX_MESSAGE 2048
#define UNOPTIMISED "export the module before XLA optimises it: lower(...).as_text(\"hlo\")"
#define PLAIN "use the plain JAX version of this kernel"

static const struct {
	const char *name; /* Part of an opcode or of a custom call's target. */
	const char *help;
} remedies[] = {
	{ "rng", "draw numbers with jax.random, whose generators hod has" },
	{ "callback",
	  "run the function through hod.jit, or remove jax.debug.print, jax.pure_callback and the like" },
	{ "tpu_custom_call", PLAIN },
	{ "triton", PLAIN },
	{ "mosaic", PLAIN },
	{ "__cu", UNOPTIMISED },
	{ "__onednn", UNOPTIMISED },
};

/* A front end sets it once, before it makes a session that has callbacks. */
static struct {
	hod_callback_fn function;
	void *data;
} front_end;

void hod_cpu_set_callback_function(hod_callback_fn function, void *data)
{
	front_end.function = function;
	front_end.data = data;
}

static int call_back(const struct hod_launch *launch, struct hod_diag *diag)
{
	char message[MAX_MESSAGE] = "";

	if (!front_end.function(front_end.data, launch->op->config,
				launch->operands + launch->op->effect, message, sizeof(message)))
		return 0;
	return hod_fail(diag, -EIO, "a callback failed: %.*s", MAX_MESSAGE, message);
}

static int refuse(const struct hod_op *op, struct hod_diag *diag)
{
	const char *help = "Documentation/hlo.md lists the operations that hod runs";

	for (size_t i = 0; i < HOD_ARRAY_SIZE(remedies); i++)
		if (strstr(op->target, remedies[i].name))
			help = remedies[i].help;
	if (strcmp(op->target, "constant") != 0) {
		hod_diag_set(
			diag, NULL, -ENOTSUP,
			"the operation '%.200s' is not supported: hod can plan around it, but not run it",
			op->target);
	} else {
		hod_diag_set(
			diag, NULL, -ENOTSUP,
			"the elements of a constant were left out of the text: constant({...})");
		help = "pass the array as an argument of the function, or print the module with large constants (XLA_FLAGS=--xla_dump_large_constants)";
	}
	hod_diag_add(diag, "help", "%s", help);
	return -ENOTSUP;
}

static int prepare(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
		   void **prepared, struct hod_diag *diag)
{
	cpu->calls_out |= op->routine != HOD_FFT;
	if (op->routine == HOD_OPAQUE)
		return op->config && front_end.function ? 0 : refuse(op, diag);
	if (op->routine != HOD_FFT)
		return hod_cpu_prepare_routine(cpu, op, scratch_bytes, prepared, diag);
	*prepared = hod_cpu_prepare_fft(cpu, op);
	return 0;
}

static int run(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	if (launch->op->routine == HOD_OPAQUE)
		return call_back(launch, diag);
	if (launch->op->routine == HOD_FFT)
		hod_cpu_run_fft(cpu, launch);
	else
		hod_cpu_run_routine(launch);
	return 0;
}

const struct hod_cpu_class hod_cpu_call_class = { .prepare = prepare, .run = run };
