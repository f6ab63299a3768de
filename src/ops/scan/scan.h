/* Running sums, laid out for any backend. */
#ifndef DP_OPS_SCAN_SCAN_H
#define DP_OPS_SCAN_SCAN_H

#include "tensor/lines.h"

DP_BEGIN_C

/* The input and the output are alike, and not empty. They may be the same memory. */
typedef struct dp_scan {
    dp_device device;
    const char *input;
    char *output;
    dp_dtype dtype;
    dp_lines lines;
} dp_scan;

typedef dp_status dp_scan_kernel(const dp_scan *scan);

DP_API dp_status dp_run_scan(dp_tensor *out, const dp_tensor *self, int64_t dim,
                             dp_scan_kernel *kernel);

DP_END_C

#endif
