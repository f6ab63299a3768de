#include "kernels/meta.h"

#include "group.h"
#include <inttypes.h>

dp_comm_reduce_op dp_comm_parse_reduce_op(const char *op) {
    static const char *const names[] = {"sum", "avg", "prod", "min", "max"};
    dp_comm_reduce_op found = DP_COMM_SUM;
    while (found < DP_COMM_UNKNOWN && strcmp(op, names[found]) != 0) found++;
    return found;
}

static dp_status check_op(const dp_tensor *self, const char *op) {
    const dp_comm_reduce_op reduce_op = dp_comm_parse_reduce_op(op);
    if (reduce_op == DP_COMM_UNKNOWN)
        return DP_FAIL(DP_ERROR_ARGUMENT, "op is '%s'; it takes sum, avg, prod, min or max", op);
    if (reduce_op == DP_COMM_AVG && !dp_is_floating(self->impl->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "self is %s; avg takes a floating dtype",
                       dp_dtype_name(self->impl->dtype));
    return DP_OK;
}

static dp_tensor *new_like(const dp_tensor *self) {
    return dp_new_tensor(dp_shape_of(self->impl), self->impl->dtype, self->impl->device);
}

static dp_tensor *new_with_rows(const dp_tensor *self, int64_t rows) {
    dp_geometry geometry = dp_geometry_of(self->impl);
    geometry.sizes[0] = rows;
    return dp_new_tensor(dp_int_list(geometry.sizes, geometry.ndim ? geometry.ndim : 1),
                         self->impl->dtype, self->impl->device);
}

dp_tensor *all_reduce_meta(const dp_tensor *self, const char *op, int64_t group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK || check_op(self, op) != DP_OK)
        return NULL;
    return new_like(self);
}

dp_tensor *broadcast_meta(const dp_tensor *self, int64_t root, int64_t group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK) return NULL;
    if (root < 0 || root >= size)
        return DP_FAIL_NULL(DP_ERROR_INDEX, "root is %" PRId64 "; the ranks are 0 to %d", root,
                            size - 1);
    return new_like(self);
}

dp_tensor *all_gather_meta(const dp_tensor *self, int64_t group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK) return NULL;
    int64_t rows;
    if (__builtin_mul_overflow(self->impl->ndim ? self->impl->sizes[0] : 1, size, &rows))
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "%d tensors of shape %s are too large to join", size,
                            DP_SHAPE(self));
    return new_with_rows(self, rows);
}

dp_tensor *reduce_scatter_meta(const dp_tensor *self, const char *op, int64_t group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK || check_op(self, op) != DP_OK)
        return NULL;
    if (self->impl->ndim == 0 || self->impl->sizes[0] % size != 0)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s; its first size must be a multiple of the %d ranks",
                            DP_SHAPE(self), size);
    return new_with_rows(self, self->impl->sizes[0] / size);
}
