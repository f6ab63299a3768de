#include "support/samples/tensor_spec.h"

#include <stdlib.h>

const char *short_name(dp_dtype dtype) {
    static const char *const names[] = {
        [DP_BOOL] = "bool", [DP_U8] = "u8",   [DP_I8] = "i8",   [DP_I16] = "i16",
        [DP_I32] = "i32",   [DP_I64] = "i64", [DP_F16] = "f16", [DP_BF16] = "bf16",
        [DP_F32] = "f32",   [DP_F64] = "f64"};
    return names[dtype];
}

/* Indices count on along every dimension. So a line no longer than the bound has none twice, and no
 * result depends on the order of a GPU's atomic operations. */
static int64_t index_at(const tensor_spec *spec, int64_t element, int64_t first) {
    int64_t index = first;
    for (int dim = spec->sizes.count - 1; dim >= 0; element /= spec->sizes.ints[dim--])
        index += element % spec->sizes.ints[dim];
    return index % spec->bound;
}

/* Numbers are positive, so that they can be divisors and have logarithms. */
static double number_from(dp_dtype dtype, double uniform) {
    if (dtype == DP_BOOL) return uniform < 0.5;
    return dp_is_floating(dtype) ? 0.25 + uniform : 1 + (int)(7 * uniform);
}

static dp_tensor *first_elements(const tensor_spec *spec, int64_t count, int seed, int position) {
    dp_tensor *wide = dp_new_tensor(DP_INTS(count), DP_F64, dp_cpu());
    if (!wide) return NULL;
    const bool is_sparse = spec->layout >= SPARSE;
    unsigned short state[] = {1, (unsigned short)(is_sparse ? 0 : seed), (unsigned short)position};
    double *values = dp_data(wide);
    for (int64_t i = 0; i < count; i++) {
        if (spec->bound) values[i] = (double)index_at(spec, i, seed + position);
        else if (is_sparse && erand48(state) < 0.75) values[i] = 0;
        else values[i] = number_from(spec->dtype, erand48(state));
    }
    return dp_to(wide, (dp_options){.dtype = spec->dtype});
}

/* Random numbers repeat with a prime period, or making them would be most of the tests' time. */
static dp_tensor *elements_on_cpu(const tensor_spec *spec, int seed, int position) {
    enum { PERIOD = 4093 };
    dp_tensor *all = dp_new_tensor(spec->sizes, spec->dtype, dp_cpu());
    if (!all) return NULL;
    const int64_t count = dp_numel(all), size = dp_element_size(spec->dtype);
    const int64_t period = spec->bound ? count : dp_min_i64(count, PERIOD);
    const dp_tensor *first = first_elements(spec, period, seed, position);
    for (int64_t done = 0; first && done < count; done += period)
        memcpy(all->impl->data + done * size, first->impl->data,
               dp_min_i64(period, count - done) * size);
    return first ? all : NULL;
}

static dp_tensor *with_each_entry_twice(const dp_tensor *sparse) {
    return dp_sparse_coo_tensor(dp_repeat(dp_indices(sparse), DP_INTS(1, 2)),
                                dp_repeat(dp_values(sparse), DP_INTS(2)), dp_sizes(sparse));
}

dp_tensor *make_tensor(const tensor_spec *spec, dp_device where, int seed, int position) {
    DP_SCOPE;
    const dp_tensor *host = elements_on_cpu(spec, seed, position);
    if (!host) return NULL;
    if (spec->layout >= SPARSE) host = dp_to_sparse(host);
    if (spec->layout == UNCOALESCED) host = with_each_entry_twice(host);
    if (spec->layout != TRANSPOSED && spec->layout != STRIDED)
        return dp_escape(dp_to(host, (dp_options){.device = where}));

    dp_geometry geometry = dp_row_major(spec->sizes);
    const int last = spec->sizes.count - 1;
    if (spec->layout == STRIDED) {
        for (int dim = 0; dim <= last; dim++) geometry.strides[dim] *= 2;
    } else if (last < 1) {
        return DP_FAIL_NULL(DP_ERROR_SHAPE, ".T needs two dimensions");
    } else {
        geometry.strides[last - 1] = 1;
        geometry.strides[last] = geometry.sizes[last - 1];
    }
    return dp_escape(dp_copy_(dp_new_strided(&geometry, spec->dtype, where), host));
}

dp_tensor *memory_of(const dp_tensor *tensor) {
    DP_SCOPE;
    const dp_tensor *plain = dp_new_detached(tensor);
    if (!plain) return NULL;
    int64_t extent = dp_numel(plain) > 0;
    for (int dim = 0; extent && dim < dp_dim(plain); dim++)
        extent += (dp_size(plain, dim) - 1) * dp_stride(plain, dim);
    const dp_geometry vector = dp_row_major(DP_INTS(extent));
    return dp_escape(dp_new_view(plain, &vector, 0));
}
