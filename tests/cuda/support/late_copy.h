#ifndef DP_TESTS_CUDA_LATE_COPY_H
#define DP_TESTS_CUDA_LATE_COPY_H

#include <libdispatch/kernel/cuda.h>

DP_BEGIN_C

enum { MOST_LATE_COPIES = 32 };

typedef struct late_copy {
    void *to;
    const void *from;
    int64_t bytes;
} late_copy;

typedef struct late_copies {
    late_copy items[MOST_LATE_COPIES];
    int count;
} late_copies;

/* Launches a kernel that lets a PDL kernel after it start at once, and makes the copies only about
 * a millisecond later. */
cudaError_t launch_late_copies(cudaStream_t stream, const late_copies *copies);

DP_END_C

#endif
