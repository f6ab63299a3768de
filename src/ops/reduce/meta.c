/* The checks of reductions, and the shapes and dtypes of their results. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"
#include <math.h>

static dp_status reduced_spec(dp_spec *spec, const dp_tensor *self, dp_value dim, bool keepdim,
                              dp_dtype dtype) {
    const dp_impl *input = self->impl;
    uint32_t dims;
    DP_TRY(dp_reduced_dims(dim, input->ndim, &dims));
    spec->dtype = dtype;
    spec->ndim = 0;
    for (int each = 0; each < input->ndim; each++) {
        if (!(dims >> each & 1)) spec->sizes[spec->ndim++] = input->sizes[each];
        else if (keepdim) spec->sizes[spec->ndim++] = 1;
    }
    return DP_OK;
}

dp_status sum_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim, dp_dtype dtype) {
    return reduced_spec(out, self, dim, keepdim, dp_total_dtype(self, dtype));
}

dp_status prod_meta(dp_spec *out, const dp_tensor *self, dp_dtype dtype) {
    return reduced_spec(out, self, DP_ABSENT, false, dp_total_dtype(self, dtype));
}

dp_status prod_dim_meta(dp_spec *out, const dp_tensor *self, int64_t dim, bool keepdim,
                        dp_dtype dtype) {
    return reduced_spec(out, self, dp_int(dim), keepdim, dp_total_dtype(self, dtype));
}

dp_status mean_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim,
                    dp_dtype dtype) {
    const char *source = dtype ? "dtype" : "self";
    if (!dtype) dtype = self->impl->dtype;
    DP_TRY(dp_check_dtype(source, dtype, DP_FLOATING_DTYPES));
    return reduced_spec(out, self, dim, keepdim, dtype);
}

dp_status var_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, DP_UNUSED dp_scalar correction,
                   bool keepdim) {
    return mean_meta(out, self, dim, keepdim, DP_ANY_DTYPE);
}

dp_status logsumexp_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim) {
    const dp_dtype dtype = self->impl->dtype;
    return reduced_spec(out, self, dim, keepdim, dp_is_floating(dtype) ? dtype : DP_F32);
}

/* An extremum has no identity, so no dimension that it reduces may be empty. */
static dp_status extremum_spec(dp_spec *spec, const dp_tensor *self, dp_value dim, bool keepdim,
                               dp_dtype dtype) {
    uint32_t dims;
    DP_TRY(dp_reduced_dims(dim, self->impl->ndim, &dims));
    for (int each = 0; each < self->impl->ndim; each++)
        if (dims >> each & 1 && self->impl->sizes[each] == 0)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "self has shape %s, so dimension %d has no element to choose",
                           DP_SHAPE(self), each);
    return reduced_spec(spec, self, dim, keepdim, dtype);
}

dp_status extremum_meta(dp_spec *out, const dp_tensor *self) {
    return extremum_spec(out, self, DP_ABSENT, false, self->impl->dtype);
}

dp_status extrema_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim) {
    return extremum_spec(out, self, dim, keepdim, self->impl->dtype);
}

dp_status indexed_extrema_meta(dp_spec *values, dp_spec *indices, const dp_tensor *self,
                               int64_t dim, bool keepdim) {
    DP_TRY(extremum_spec(values, self, dp_int(dim), keepdim, self->impl->dtype));
    *indices = *values;
    indices->dtype = DP_I64;
    return DP_OK;
}

dp_status extremum_index_meta(dp_spec *out, const dp_tensor *self, dp_scalar dim, bool keepdim) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    return extremum_spec(out, self, dim, keepdim, DP_I64);
}

dp_status vector_norm_meta(dp_spec *out, const dp_tensor *self, dp_scalar ord, dp_ints dim,
                           bool keepdim, dp_dtype dtype) {
    const dp_dtype own = self->impl->dtype;
    DP_TRY(dp_check_dtype("self", own, DP_FLOATING_DTYPES));
    if (!dtype) dtype = own;
    if (dp_promote(own, dtype) != dtype)
        return DP_FAIL(DP_ERROR_DTYPE, "dtype is %s, which cannot hold self, which is %s",
                       dp_dtype_name(dtype), dp_dtype_name(own));
    const double p = dp_as_double(ord);
    if (p < 0 || p == INFINITY) return extremum_spec(out, self, dim, keepdim, dtype);
    return reduced_spec(out, self, dim, keepdim, dtype);
}

static dp_dtype any_all_dtype(const dp_tensor *self) {
    return self->impl->dtype == DP_U8 ? DP_U8 : DP_BOOL;
}

dp_status truth_meta(dp_spec *out, const dp_tensor *self) {
    return reduced_spec(out, self, DP_ABSENT, false, any_all_dtype(self));
}

dp_status truth_dim_meta(dp_spec *out, const dp_tensor *self, int64_t dim, bool keepdim) {
    return reduced_spec(out, self, dp_int(dim), keepdim, any_all_dtype(self));
}

dp_status truth_dims_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim) {
    if (!dp_names_no_dims(dim)) return reduced_spec(out, self, dim, keepdim, any_all_dtype(self));
    *out = dp_spec_of(dp_shape_of(self->impl), any_all_dtype(self));
    return DP_OK;
}
