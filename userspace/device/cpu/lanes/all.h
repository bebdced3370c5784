/* SPDX-License-Identifier: MIT */
/* Every loop, for the instructions that the including file is compiled with. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_ALL_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_ALL_H

#include "userspace/device/cpu/lanes/arithmetic.h"
#include "userspace/device/cpu/lanes/bytes.h"
#include "userspace/device/cpu/lanes/convert.h"
#include "userspace/device/cpu/lanes/extremes.h"
#include "userspace/device/cpu/lanes/float_folds.h"
#include "userspace/device/cpu/lanes/fourier.h"
#include "userspace/device/cpu/lanes/functions.h"
#include "userspace/device/cpu/lanes/moves.h"
#include "userspace/device/cpu/lanes/pairs.h"
#include "userspace/device/cpu/lanes/recode.h"
#include "userspace/device/cpu/lanes/taps.h"

/* Fills @table, which is zero. */
static void enter_all(struct hod_lanes *table)
{
	enter_arithmetic(table);
	enter_bytes(table);
	enter_conversions(table);
	enter_extremes(table);
	enter_float_folds(table);
	enter_folds(table);
	enter_functions(table);
	enter_moves(table);
	enter_pairs(table);
	enter_recodings(table);
	table->taps = sum_taps;
	table->fft[HOD_F32] = fourier_f32;
	table->fft[HOD_F64] = fourier_f64;
}

#endif
