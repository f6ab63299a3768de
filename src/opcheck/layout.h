/* One call of an operator, forward and backward, with the sample's values in one layout, on one
 * device. */
#ifndef DP_OPCHECK_LAYOUT_H
#define DP_OPCHECK_LAYOUT_H

#include "opcheck/sample.h"

typedef enum dp_stride_pattern {
    DP_ROW_MAJOR,
    DP_COLUMN_MAJOR,
    DP_WITH_GAPS,
    DP_EXPANDED
} dp_stride_pattern;

typedef struct dp_sample_layout {
    dp_device device;
    dp_stride_pattern stride_pattern;
    bool repeats_rows; /* each tensor is its first row, over and over; DP_EXPANDED needs this */
    int64_t emptied;   /* each dimension of this size is cut to none; 0 for no change */
} dp_sample_layout;

typedef struct dp_sample_run {
    dp_named_tensors inputs;  /* as the call has left them */
    dp_named_tensors outputs; /* those of dp_run_sample, and then any gradients */
    int output_count;         /* without the gradients */
    bool has_run;             /* forward, whatever became of backward */
} dp_sample_run;

dp_status dp_run_in_layout(const dp_sample *sample, dp_sample_layout layout, dp_sample_run *seen);

/* A value that no correct result has by chance. There are two, for any dtype. */
dp_scalar dp_poison(dp_dtype dtype, bool other);

#endif
