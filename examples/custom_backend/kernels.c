/* The backend's own kernels. It must have copy_, on which the fallback rests. Factories and views
 * are composites, and so come free. Any other kernel is there to save a trip to the CPU. */
#include "toy.h"

#include <libdispatch/ops_override.h>

static void convert_run(const dp_iter *iter, char *const *data, int64_t count,
                        DP_UNUSED const void *context) {
    const dp_operand *to = &iter->operands[0], *from = &iter->operands[1];
    for (int64_t i = 0; i < count; i++)
        dp_convert(data[0] + i * to->strides[0], to->dtype, data[1] + i * from->strides[0],
                   from->dtype);
}

static dp_status convert(const dp_iter *iter) {
    dp_cpu_for_each_run(iter, convert_run, NULL);
    return DP_OK;
}

/* dp_run_copy checks, and moves bytes between devices. What is left is a copy within this one. */
static dp_tensor *toy_copy(DP_UNUSED dp_context context, dp_tensor *self, const dp_tensor *src,
                           DP_UNUSED bool non_blocking) {
    return dp_run_copy(self, src, convert);
}

static void fill_run(const dp_iter *iter, char *const *data, int64_t count, const void *element) {
    const dp_operand *to = &iter->operands[0];
    for (int64_t i = 0; i < count; i++)
        memcpy(data[0] + i * to->strides[0], element, (size_t)dp_element_size(to->dtype));
}

static dp_status fill(const dp_iter *iter, dp_number element) {
    dp_cpu_for_each_run(iter, fill_run, &element);
    return DP_OK;
}

static dp_tensor *toy_fill(DP_UNUSED dp_context context, dp_tensor *self, dp_scalar value) {
    return dp_run_fill(self, value, fill);
}

/* A kernel may take just the common case, and leave the rest to the fallback beneath it. */
static dp_tensor *toy_relu(dp_context context, const dp_tensor *self) {
    if (dp_dtype_of(self) != DP_F32 || !dp_is_contiguous(self))
        return dp_beneath_relu(context, self);
    dp_tensor *result = dp_empty_like(self);
    if (!result) return NULL;
    const float *x = dp_data(self);
    float *y = dp_data(result);
    for (int64_t i = 0, count = dp_numel(self); i < count; i++) y[i] = x[i] < 0 ? 0 : x[i];
    return result;
}

dp_status toy_register_kernels(void) {
    const dp_key key = DP_KEY_PRIVATE_USE_1;
    const bool are_registered = dp_override_copy_(key, "toy_copy", toy_copy, NULL) &&
                                dp_override_fill_(key, "toy_fill", toy_fill, NULL) &&
                                dp_override_relu(key, "toy_relu", toy_relu, NULL);
    return are_registered ? DP_OK : dp_error_code();
}
