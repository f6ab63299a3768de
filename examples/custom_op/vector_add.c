/* my::vector_add: its checks, and its CPU kernel. The generated header has their prototypes. */
#include "my_ops_kernels.h"

#define DTYPES                                                                                     \
    (DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64) | DP_DTYPE_BIT(DP_I32) | DP_DTYPE_BIT(DP_I64))

/* Runs before the kernel on every device, and alone on Meta. The arguments are not NULL, and are on
 * one device. A message gets the operator's name put in front. */
dp_status vector_add_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *other) {
    if (dp_dim(self) != 1 || !dp_same_shape(self->impl, other->impl))
        return DP_FAIL(
            DP_ERROR_SHAPE,
            "self has shape %s and other has shape %s; they must be vectors of one length",
            DP_SHAPE(self), DP_SHAPE(other));
    DP_TRY(dp_check_same_dtype("self", self, "other", other));
    DP_TRY(dp_check_dtype("self", dp_dtype_of(self), DTYPES));
    *out = dp_spec_of(dp_sizes(self), dp_dtype_of(self));
    return DP_OK;
}

typedef struct vectors {
    dp_dtype dtype;
    void *out;
    const void *a, *b;
} vectors;

#define ADD(type)                                                                                  \
    for (int64_t i = begin; i < end; i++)                                                          \
    ((type *)all.out)[i] = ((const type *)all.a)[i] + ((const type *)all.b)[i]

/* Integers are added as unsigned ones, which wrap. */
static void add_range(int64_t begin, int64_t end, void *context) {
    const vectors all = *(const vectors *)context;
    switch (all.dtype) {
    case DP_F32: ADD(float); break;
    case DP_F64: ADD(double); break;
    case DP_I32: ADD(uint32_t); break;
    default: ADD(uint64_t); break;
    }
}

/* `out` is contiguous and overlaps no input. The inputs may have any strides. */
dp_status vector_add_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *other) {
    const dp_dtype dtype = dp_dtype_of(out);
    const dp_tensor *a = dp_dense(self, dtype), *b = dp_dense(other, dtype);
    if (!a || !b) return dp_error_code();
    vectors all = {dtype, dp_data(out), dp_data(a), dp_data(b)};
    dp_parallel_for(dp_numel(out), DP_GRAIN, add_range, &all);
    return DP_OK;
}
