/* One call of an operator, forward and backward, with the sample's values placed in some way. */
#ifndef DP_OPCHECK_SETTING_H
#define DP_OPCHECK_SETTING_H

#include "opcheck/trial.h"

typedef enum dp_arrangement {
    DP_ROW_MAJOR,
    DP_COLUMN_MAJOR,
    DP_WITH_GAPS,
    DP_EXPANDED
} dp_arrangement;

typedef struct dp_setting {
    dp_device device;
    dp_arrangement arrangement;
    bool repeats_rows; /* each tensor is its first row, over and over; DP_EXPANDED needs this */
    int64_t emptied;   /* each dimension of this size is cut to none; 0 for no change */
} dp_setting;

typedef struct dp_observation {
    dp_batch inputs;  /* as the call has left them */
    dp_batch outputs; /* those of dp_run_trial, and then any gradients */
    int output_count; /* without the gradients */
    bool has_run;     /* forward, whatever became of backward */
} dp_observation;

dp_status dp_observe(const dp_trial *trial, dp_setting setting, dp_observation *seen);

/* A value that no correct result has by chance. There are two, for any dtype. */
dp_scalar dp_poison(dp_dtype dtype, bool other);

#endif
