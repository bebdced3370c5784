/* SPDX-License-Identifier: MIT */
/*
 * Turns scans into straight code, and their stacks into a buffer for each slice. A layer's gradient
 * can then be used up as soon as it exists, and each layer be kept, moved or computed again alone.
 */
#ifndef HOD_COMPILER_PASSES_UNROLL_H
#define HOD_COMPILER_PASSES_UNROLL_H

#include "compiler/program/build.h"

/*
 * Unrolls counted loops that take slices and have no collective, outermost first, while the program
 * has no more than @most operations. Returns by buffer, in @arena, the bytes of the slice that one
 * iteration took, or 0; or NULL, with nothing changed, if there was no such loop.
 */
int64_t *hod_pass_unroll(struct hod_arena *arena, struct hod_program *program, int most);

/*
 * Cuts sparse loops outside all others into loops over ranges of their iterations, where a part of
 * the weights that they walk through would fill a good part of @room. Sets the @paces of those to the
 * bytes of a range, and returns whether there was such a loop.
 */
bool hod_pass_divide(struct hod_program *program, int64_t room, int64_t *paces);

/*
 * Gives each slice of @paces bytes its own buffer, where nothing reaches across slices. With
 * @cut_maps, maps over whole stacks are first cut along them. A slice has its stack as its home, and
 * its offset there. One of a parameter or a result is added to those, after the program's own.
 */
void hod_pass_slice(struct hod_program *program, const int64_t *paces, bool cut_maps);
/*
 * Makes the slices of parameters and results views of their stacks again; with
 * @keep_unchanged, not those of a parameter that is only read. Fails, and leaves the program spoilt,
 * if an operation has come to write one slice of a stack and to use another.
 */
bool hod_pass_unslice(struct hod_program *program, bool keep_unchanged);

/* Gives each value that replaces another in its buffer, outside all loops, a buffer of its own. */
void hod_pass_rename(struct hod_program *program);

#endif
