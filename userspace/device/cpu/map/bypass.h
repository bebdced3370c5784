/* SPDX-License-Identifier: MIT */
/*
 * Stores that go past the caches. An ordinary store first reads the line that it is to overwrite,
 * which is a third of the traffic of a large copy.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_BYPASS_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_BYPASS_H

#include "userspace/device/cpu/map/patch.h"

/* Whether @op's results would have left the caches before anything could read them there. */
bool hod_bypass_pays(const struct hod_cpu *cpu, const struct hod_op *op);

/* Stores @strip to @patch. Returns false, with nothing stored, unless both are long rows. */
bool hod_bypass_store(const struct hod_patch *patch, const struct hod_strip *strip);

/* Orders this thread's stores of that kind before its later ones. */
void hod_bypass_finish(void);

#endif
