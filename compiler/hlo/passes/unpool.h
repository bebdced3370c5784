/* SPDX-License-Identifier: MIT */
/* A rule of the simplifier. */
#ifndef HOD_COMPILER_HLO_PASSES_UNPOOL_H
#define HOD_COMPILER_HLO_PASSES_UNPOOL_H

#include "compiler/hlo/build.h"

/* The reduce-window @windows as a broadcast if it only repeats elements, and otherwise itself. */
struct hlo_instr *hlo_unpool(struct hlo_builder *builder, struct hlo_instr *windows);

#endif
