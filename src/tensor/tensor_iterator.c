/* The tensor iterator, the counterpart of ATen's TensorIterator: broadcasting, and reordering and
 * coalescing dimensions. */
#include <inttypes.h>
#include <libdispatch/kernel/iter.h>

/* The tensor's stride along dimension `dim` of `ndim`, which line up at the end; 0 if broadcast. */
static int64_t stride_along(const dp_impl *tensor, int dim, int ndim) {
    const int own = dim - (ndim - tensor->ndim);
    return own >= 0 && tensor->sizes[own] != 1 ? tensor->strides[own] : 0;
}

/* Negative if `a` belongs inside `b`, positive if outside, 0 if no tensor has an opinion. */
static int compare_dims(const dp_tensor *const *tensors, int count, int a, int b, int ndim) {
    for (int i = 0; i < count; i++) {
        const int64_t along_a = stride_along(tensors[i]->impl, a, ndim);
        const int64_t along_b = stride_along(tensors[i]->impl, b, ndim);
        if (along_a && along_b && along_a != along_b) return along_a < along_b ? -1 : 1;
    }
    return 0;
}

/* Lists the dimensions from the innermost out: row-major, but where the tensors say otherwise. The
 * comparison is no total order, so a dimension may be swapped past ones that it ties with. */
static void reorder_dims(int *order, int ndim, const dp_tensor *const *tensors, int count) {
    bool all_contiguous = true;
    for (int i = 0; i < count; i++) all_contiguous &= tensors[i]->impl->contiguous;
    for (int place = 0; place < ndim; place++) order[place] = ndim - 1 - place;
    for (int next = 1; next < ndim && !all_contiguous; next++) {
        for (int place = next, inner = next - 1; inner >= 0; inner--) {
            const int verdict = compare_dims(tensors, count, order[inner], order[place], ndim);
            if (verdict < 0) break;
            if (verdict == 0) continue;
            const int moved = order[place];
            order[place] = order[inner];
            order[inner] = moved;
            place = inner;
        }
    }
}

static DP_COLD dp_status fail_to_broadcast(const dp_tensor *const *tensors,
                                           const char *const *names, int culprit, int from_end) {
    const dp_impl *late = tensors[culprit]->impl;
    int other = 0;
    while (tensors[other]->impl->ndim < from_end ||
           tensors[other]->impl->sizes[tensors[other]->impl->ndim - from_end] == 1)
        other++;
    const dp_impl *early = tensors[other]->impl;
    return DP_FAIL(
        DP_ERROR_SHAPE,
        "%s has shape %s and %s has shape %s; sizes %" PRId64 " and %" PRId64 " do not broadcast",
        names[other], DP_SHAPE(tensors[other]), names[culprit], DP_SHAPE(tensors[culprit]),
        early->sizes[early->ndim - from_end], late->sizes[late->ndim - from_end]);
}

dp_status dp_broadcast(dp_geometry *geometry, const dp_tensor *const *tensors,
                       const char *const *names, int count) {
    int ndim = 0;
    for (int i = 0; i < count; i++) ndim = (int)dp_max_i64(ndim, tensors[i]->impl->ndim);
    geometry->ndim = ndim;
    for (int from_end = 1; from_end <= ndim; from_end++) {
        int64_t size = 1;
        for (int i = 0; i < count; i++) {
            const dp_impl *tensor = tensors[i]->impl;
            const int64_t own =
                from_end <= tensor->ndim ? tensor->sizes[tensor->ndim - from_end] : 1;
            if (own != 1 && size != 1 && own != size)
                return fail_to_broadcast(tensors, names, i, from_end);
            if (own != 1) size = own;
        }
        geometry->sizes[ndim - from_end] = size;
    }
    int64_t numel, stride = 1;
    DP_TRY(dp_check_sizes(dp_int_list(geometry->sizes, ndim), &numel));

    int order[DP_MAX_DIMS];
    reorder_dims(order, ndim, tensors, count);
    for (int place = 0; place < ndim; place++) {
        geometry->strides[order[place]] = stride;
        stride *= dp_max_i64(geometry->sizes[order[place]], 1);
    }
    return DP_OK;
}

bool dp_broadcasts_to(dp_ints from, dp_ints to) {
    if (from.count > to.count) return false;
    for (int from_end = 1; from_end <= from.count; from_end++) {
        const int64_t size = from.ints[from.count - from_end];
        if (size != 1 && size != to.ints[to.count - from_end]) return false;
    }
    return true;
}

/* Whether the iterator's two outermost dimensions so far are one run in every operand. */
static bool can_coalesce_outermost(const dp_iter *iter) {
    const int outer = iter->ndim - 1, inner = outer - 1;
    for (int i = 0; i < iter->operand_count; i++) {
        const int64_t *strides = iter->operands[i].strides;
        int64_t run;
        if (__builtin_mul_overflow(strides[inner], iter->sizes[inner], &run) ||
            strides[outer] != run)
            return false;
    }
    return true;
}

static void lay_out(dp_iter *iter, const dp_tensor *output, const dp_tensor *const *inputs,
                    int input_count) {
    const dp_impl *shape = output->impl;
    const dp_tensor *tensors[DP_MAX_OPERANDS];
    iter->device = shape->device;
    iter->numel = shape->numel;
    iter->operand_count = 1 + input_count;
    iter->sizes[0] = shape->numel;
    bool is_one_run = true;
    for (int i = 0; i <= input_count; i++) {
        tensors[i] = i == 0 ? output : inputs[i - 1];
        iter->operands[i].data = tensors[i]->impl->data;
        iter->operands[i].dtype = tensors[i]->impl->dtype;
        is_one_run &= tensors[i]->impl->contiguous && tensors[i]->impl->numel == shape->numel;
        iter->operands[i].strides[0] = dp_element_size(tensors[i]->impl->dtype);
    }
    iter->ndim = 1;
    if (shape->numel <= 1 || is_one_run) return;

    int order[DP_MAX_DIMS];
    reorder_dims(order, shape->ndim, &output, 1);
    iter->ndim = 0;
    for (int place = 0; place < shape->ndim; place++) {
        const int dim = order[place], slot = iter->ndim;
        if (shape->sizes[dim] == 1) continue;
        iter->sizes[iter->ndim++] = shape->sizes[dim];
        for (int i = 0; i <= input_count; i++) {
            const dp_impl *tensor = tensors[i]->impl;
            iter->operands[i].strides[slot] =
                stride_along(tensor, dim, shape->ndim) * dp_element_size(tensor->dtype);
        }
        if (slot > 0 && can_coalesce_outermost(iter))
            iter->sizes[--iter->ndim - 1] *= shape->sizes[dim];
    }
}

void dp_iter_init(dp_iter *iter, const dp_tensor *output, const dp_tensor *const *inputs,
                  int input_count) {
    lay_out(iter, output, inputs, input_count);
    if (dp_is_watching(DP_WATCH_PATHS))
        dp_note_path(dp_iter_is_contiguous(iter) ? "contiguous" : "strided");
}
