#ifndef DP_CPU_RESAMPLE_GATHER_H
#define DP_CPU_RESAMPLE_GATHER_H

#include "ops/resample/taps.h"

/* Runs a job that `copies`, in any dtype. */
dp_status dp_cpu_gather_pixels(const dp_resample_job *job);

#endif
