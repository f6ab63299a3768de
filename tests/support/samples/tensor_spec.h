/* A tensor as a row describes it. */
#ifndef DP_TESTS_SAMPLES_TENSOR_SPEC_H
#define DP_TESTS_SAMPLES_TENSOR_SPEC_H

#include "support/samples.h"

typedef enum spec_layout { CONTIGUOUS, TRANSPOSED, STRIDED, SPARSE, UNCOALESCED } spec_layout;

typedef struct tensor_spec {
    dp_dtype dtype;
    dp_ints sizes;
    int64_t bound; /* of its elements, if they are indices; otherwise 0 */
    spec_layout layout;
} tensor_spec;

/* Such as "f32". */
const char *short_name(dp_dtype dtype);

/* Its elements depend on the seed, unless it is sparse, and on its position in the call. */
dp_tensor *make_tensor(const tensor_spec *spec, dp_device where, int seed, int position);

#endif
