/* SPDX-License-Identifier: MIT */
/* The places that a caller has fixed. */
#ifndef HOD_SCHEDULER_PLANNER_PLACEMENT_H
#define HOD_SCHEDULER_PLANNER_PLACEMENT_H

#include "scheduler/planner/planner.h"

/* On the device, weights of this size lie below all else that stays. */
#define HOD_LARGE_WEIGHT HOD_MIB

/* Refuses those that cannot be, and sets @floors, by tier, to where the plan's own room begins. */
int hod_placements_check(const struct hod_program *program, const struct hod_plan_request *request,
			 int64_t *floors, struct hod_diag *diag);

#endif
