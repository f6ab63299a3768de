/* Pointwise calls on a few floats that are broadcast or strided.
 *
 * Ordering and merging dimensions, and cutting runs, would cost many times the arithmetic. With at
 * most two dimensions there is little to order: each such operand is gathered whole into a buffer,
 * and the loop runs once. One element that is repeated needs no order at any number of them. */
#include "tensor/tensor.h"

#include <libdispatch/internal/pointwise.h>

enum { MOST_ELEMENTS = 128 };

/* An operand as a matrix. A stride is 0 where the size is 1. */
typedef struct matrix {
    int64_t rows, columns, row_stride, column_stride;
} matrix;

static matrix matrix_of(const dp_impl *tensor) {
    matrix its = {1, 1, 0, 0};
    const int last = tensor->ndim - 1;
    if (last >= 0 && tensor->sizes[last] != 1) {
        its.columns = tensor->sizes[last];
        its.column_stride = tensor->strides[last];
    }
    if (last == 1 && tensor->sizes[0] != 1) {
        its.rows = tensor->sizes[0];
        its.row_stride = tensor->strides[0];
    }
    return its;
}

static bool broadcast(int64_t *size, int64_t other) {
    if (*size == 1) *size = other;
    return (other == 1 || other == *size) && *size > 0 && *size <= MOST_ELEMENTS;
}

/* Whether the call is one for this file. The result of a transposed operand is not row-major. */
static bool find_shape(dp_geometry *shape, matrix *operands, const dp_pointwise *op,
                       const dp_tensor *const *tensors) {
    const dp_dtype dtype = tensors[0]->impl->dtype;
    int64_t rows = 1, columns = 1;
    int ndim = 0;
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *tensor = tensors[i]->impl;
        if (tensor->dtype != dtype || tensor->ndim > 2) return false;
        const matrix its = operands[i] = matrix_of(tensor);
        if (!broadcast(&rows, its.rows) || !broadcast(&columns, its.columns) ||
            (its.row_stride && its.row_stride < its.column_stride))
            return false;
        if (tensor->ndim > ndim) ndim = tensor->ndim;
    }
    shape->ndim = ndim;
    shape->sizes[0] = ndim == 2 ? rows : columns;
    shape->strides[0] = ndim == 2 ? columns : 1;
    shape->sizes[1] = columns;
    shape->strides[1] = 1;
    return rows * columns <= MOST_ELEMENTS;
}

/* Not by memcpy, which is a call for each element under _FORTIFY_SOURCE=3, as on Ubuntu. */
DP_INLINE void gather(char *to, const char *from, const matrix *its, int64_t rows, int64_t columns,
                      int64_t bytes) {
    for (; rows > 0; rows--, from += its->row_stride * bytes) {
        for (int64_t column = 0; column < columns; column++, to += bytes) {
            const int64_t index = column * its->column_stride;
            if (bytes == sizeof(float)) *(float *)to = ((const float *)from)[index];
            else *(double *)to = ((const double *)from)[index];
        }
    }
}

DP_INLINE void gather_floats(char *to, const dp_impl *from, const matrix *its, int64_t rows,
                             int64_t columns) {
    if (from->dtype == DP_F32) gather(to, from->data, its, rows, columns, sizeof(float));
    else gather(to, from->data, its, rows, columns, sizeof(double));
}

/* `data` has the inputs, after a place for the result, which may have failed. */
DP_INLINE dp_tensor *fill_result(dp_tensor *result, const dp_pointwise *op, const dp_loops *loops,
                                 dp_target target, dp_dtype dtype, char **data,
                                 const dp_scalar *scalars) {
    if (!result) return NULL;
    dp_note_path("strided, gathered");
    data[0] = result->impl->data;
    dp_call_loop(op, loops, dtype, result->impl->numel, data, scalars);
    if (target.tensor) dp_note_write(result);
    return result;
}

static bool can_write(const dp_impl *target, const dp_geometry *shape, dp_dtype dtype) {
    return target->contiguous && target->dtype == dtype &&
           dp_same_ints(dp_shape_of(target), dp_int_list(shape->sizes, shape->ndim));
}

/* A function apart, so that its buffers are not on the stack beneath dp_run_pointwise's. */
static __attribute__((noinline)) dp_tensor *
run_gathered(const dp_pointwise *op, const dp_loops *loops, dp_target target,
             const dp_tensor *const *tensors, const dp_scalar *scalars, const dp_geometry *shape,
             const matrix *operands) {
    const dp_dtype dtype = tensors[0]->impl->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;
    const int64_t rows = shape->ndim == 2 ? shape->sizes[0] : 1, columns = shape->sizes[1];
    _Alignas(64) char buffers[DP_MAX_OPERANDS][MOST_ELEMENTS * sizeof(double)];
    char *data[DP_MAX_OPERANDS];
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *input = tensors[i]->impl;
        const bool is_usable = input->contiguous && input->numel == rows * columns &&
                               (!target.tensor || dp_is_same_or_apart(target.tensor->impl, input));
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

/* Whether `tensor` has the dtype of `model`, and one element to stand for each of the model's. */
DP_INLINE bool is_repeated_over(const dp_impl *tensor, const dp_impl *model) {
    if (tensor->dtype != model->dtype) return false;
    if (tensor->ndim == 0) return true;
    if (tensor->ndim != model->ndim) return false;
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (tensor->strides[dim] != 0 || tensor->sizes[dim] != model->sizes[dim]) return false;
    return true;
}

/* The commonest uneven operand is one repeated element: a number, or the gradient of a sum. Beside
 * it there is mostly just one other, which then gives the result its shape. */
dp_tensor *dp_run_uneven_pointwise(const dp_pointwise *op, const dp_loops *loops, dp_target target,
                                   const dp_tensor *const *tensors, const dp_scalar *scalars) {
    const dp_impl *first = tensors[0]->impl, *last = tensors[op->tensor_count - 1]->impl;
    const dp_dtype dtype = first->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;
    if (!dp_suits_loop(op, dtype))
        return dp_run_pointwise(op, dp_cpu_pointwise, loops, target, tensors, scalars);

    const bool first_leads = first->contiguous && first->ndim > 0;
    const dp_impl *whole = first_leads ? first : last, *repeated = first_leads ? last : first;
    const dp_impl *given = target.tensor ? target.tensor->impl : NULL;
    if (op->tensor_count != 2 || !whole->contiguous || whole->numel == 0 ||
        whole->numel > MOST_ELEMENTS || !is_repeated_over(repeated, whole) ||
        (given && !(dp_is_alike(given, whole, result_dtype) && dp_is_same_or_apart(given, whole))))
        return run_as_matrices(op, loops, target, tensors, scalars);

    _Alignas(64) char buffer[MOST_ELEMENTS * sizeof(double)];
    gather_floats(buffer, repeated, &(matrix){1, 1, 0, 0}, 1, whole->numel);
    char *data[] = {NULL, first_leads ? whole->data : buffer, first_leads ? buffer : whole->data};
    dp_tensor *result = given ? target.tensor : dp_new_like_contiguous(whole, result_dtype);
    return fill_result(result, op, loops, target, dtype, data, scalars);
}
