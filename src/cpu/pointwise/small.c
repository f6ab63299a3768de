/* Pointwise calls on a few floats that are broadcast or strided.
 *
 * Ordering and merging dimensions, and splitting runs, would cost many times the arithmetic. With
 * at most two dimensions there is little to order: each broadcast or strided operand is gathered
 * whole into a buffer, and the loop runs once. A single broadcast element needs no ordering,
 * whatever the number of dimensions. */
#include "tensor/tensor.h"

#include <libdispatch/internal/pointwise.h>

enum { MAX_ELEMENTS = 128 };

/* An operand as a matrix. A stride is 0 where the size is 1. */
typedef struct matrix {
    int64_t rows, columns, row_stride, column_stride;
} matrix;

static matrix matrix_of(const dp_impl *tensor) {
    matrix layout = {1, 1, 0, 0};
    const int last = tensor->ndim - 1;
    if (last >= 0 && tensor->sizes[last] != 1) {
        layout.columns = tensor->sizes[last];
        layout.column_stride = tensor->strides[last];
    }
    if (last == 1 && tensor->sizes[0] != 1) {
        layout.rows = tensor->sizes[0];
        layout.row_stride = tensor->strides[0];
    }
    return layout;
}

static bool broadcast(int64_t *size, int64_t other) {
    if (*size == 1) *size = other;
    return (other == 1 || other == *size) && *size > 0 && *size <= MAX_ELEMENTS;
}

/* Finds the result's shape, and returns whether this file can handle the call. It cannot handle a
 * transposed operand, whose result is not row-major. */
static bool find_shape(dp_geometry *shape, matrix *operands, const dp_pointwise *op,
                       const dp_tensor *const *tensors) {
    const dp_dtype dtype = tensors[0]->impl->dtype;
    int64_t rows = 1, columns = 1;
    int ndim = 0;
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *tensor = tensors[i]->impl;
        if (tensor->dtype != dtype || tensor->ndim > 2) return false;
        const matrix layout = operands[i] = matrix_of(tensor);
        if (!broadcast(&rows, layout.rows) || !broadcast(&columns, layout.columns) ||
            (layout.row_stride && layout.row_stride < layout.column_stride))
            return false;
        if (tensor->ndim > ndim) ndim = tensor->ndim;
    }
    shape->ndim = ndim;
    shape->sizes[0] = ndim == 2 ? rows : columns;
    shape->strides[0] = ndim == 2 ? columns : 1;
    shape->sizes[1] = columns;
    shape->strides[1] = 1;
    return rows * columns <= MAX_ELEMENTS;
}

/* This avoids memcpy, which becomes a call for each element under _FORTIFY_SOURCE=3, as on
 * Ubuntu. */
DP_INLINE void gather(char *to, const char *from, const matrix *layout, int64_t rows,
                      int64_t columns, int64_t bytes) {
    for (; rows > 0; rows--, from += layout->row_stride * bytes) {
        for (int64_t column = 0; column < columns; column++, to += bytes) {
            const int64_t index = column * layout->column_stride;
            if (bytes == sizeof(float)) *(float *)to = ((const float *)from)[index];
            else *(double *)to = ((const double *)from)[index];
        }
    }
}

DP_INLINE void gather_floats(char *to, const dp_impl *from, const matrix *layout, int64_t rows,
                             int64_t columns) {
    if (from->dtype == DP_F32) gather(to, from->data, layout, rows, columns, sizeof(float));
    else gather(to, from->data, layout, rows, columns, sizeof(double));
}

/* `data` has a slot for the result, and then the inputs. `result` is NULL if its allocation
 * failed. */
DP_INLINE dp_tensor *fill_result(dp_tensor *result, const dp_pointwise *op, const dp_loops *loops,
                                 dp_target target, dp_dtype dtype, char **data,
                                 const dp_scalar *scalars) {
    if (!result) return NULL;
    dp_note_path("strided, gathered");
    data[0] = result->impl->data;
    dp_call_loop(op, loops, dtype, result->impl->numel, data, scalars);
    if (target.tensor) dp_bump_version(result);
    return result;
}

static bool can_write(const dp_impl *target, const dp_geometry *shape, dp_dtype dtype) {
    return target->contiguous && target->dtype == dtype &&
           dp_same_ints(dp_shape_of(target), dp_int_list(shape->sizes, shape->ndim));
}

/* Not inlined, so that its buffers are not on the stack while dp_run_pointwise runs. */
static __attribute__((noinline)) dp_tensor *
run_gathered(const dp_pointwise *op, const dp_loops *loops, dp_target target,
             const dp_tensor *const *tensors, const dp_scalar *scalars, const dp_geometry *shape,
             const matrix *operands) {
    const dp_dtype dtype = tensors[0]->impl->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;
    const int64_t rows = shape->ndim == 2 ? shape->sizes[0] : 1, columns = shape->sizes[1];
    _Alignas(64) char buffers[DP_MAX_OPERANDS][MAX_ELEMENTS * sizeof(double)];
    char *data[DP_MAX_OPERANDS];
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *input = tensors[i]->impl;
        const bool is_usable =
            input->contiguous && input->numel == rows * columns &&
            (!target.tensor || dp_has_no_partial_overlap(target.tensor->impl, input));
        data[1 + i] = is_usable ? input->data : buffers[i];
        if (!is_usable) gather_floats(buffers[i], input, &operands[i], rows, columns);
    }
    dp_tensor *result = target.tensor ? target.tensor : dp_new_dense(shape, result_dtype, dp_cpu());
    return fill_result(result, op, loops, target, dtype, data, scalars);
}

static dp_tensor *run_as_matrices(const dp_pointwise *op, const dp_loops *loops, dp_target target,
                                  const dp_tensor *const *tensors, const dp_scalar *scalars) {
    const dp_dtype dtype = tensors[0]->impl->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;
    dp_geometry shape;
    matrix operands[DP_MAX_OPERANDS];
    if (!find_shape(&shape, operands, op, tensors) ||
        (target.tensor && !can_write(target.tensor->impl, &shape, result_dtype)))
        return dp_run_pointwise(op, dp_cpu_pointwise, loops, target, tensors, scalars);
    return run_gathered(op, loops, target, tensors, scalars, &shape, operands);
}

/* Whether `tensor` has the dtype of `model`, and is a single element that broadcasts to the model's
 * shape. */
DP_INLINE bool is_broadcast_scalar(const dp_impl *tensor, const dp_impl *model) {
    if (tensor->dtype != model->dtype) return false;
    if (tensor->ndim == 0) return true;
    if (tensor->ndim != model->ndim) return false;
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (tensor->strides[dim] != 0 || tensor->sizes[dim] != model->sizes[dim]) return false;
    return true;
}

/* The most common broadcast operand is a single element: a number, or the gradient of a sum.
 * Usually there is just one other operand, which gives the result its shape. */
dp_tensor *dp_run_pointwise_slow_path(const dp_pointwise *op, const dp_loops *loops,
                                      dp_target target, const dp_tensor *const *tensors,
                                      const dp_scalar *scalars) {
    const dp_impl *first = tensors[0]->impl, *last = tensors[op->tensor_count - 1]->impl;
    const dp_dtype dtype = first->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;
    if (!dp_has_fast_path(op, dtype))
        return dp_run_pointwise(op, dp_cpu_pointwise, loops, target, tensors, scalars);

    const bool first_leads = first->contiguous && first->ndim > 0;
    const dp_impl *whole = first_leads ? first : last, *repeated = first_leads ? last : first;
    const dp_impl *given = target.tensor ? target.tensor->impl : NULL;
    if (op->tensor_count != 2 || !whole->contiguous || whole->numel == 0 ||
        whole->numel > MAX_ELEMENTS || !is_broadcast_scalar(repeated, whole) ||
        (given && !(dp_is_contiguous_like(given, whole, result_dtype) &&
                    dp_has_no_partial_overlap(given, whole))))
        return run_as_matrices(op, loops, target, tensors, scalars);

    _Alignas(64) char buffer[MAX_ELEMENTS * sizeof(double)];
    gather_floats(buffer, repeated, &(matrix){1, 1, 0, 0}, 1, whole->numel);
    char *data[] = {NULL, first_leads ? whole->data : buffer, first_leads ? buffer : whole->data};
    dp_tensor *result = given ? target.tensor : dp_new_like_contiguous(whole, result_dtype);
    return fill_result(result, op, loops, target, dtype, data, scalars);
}
