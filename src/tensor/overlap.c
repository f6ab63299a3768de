/* Whether elements share addresses. It goes by address and not by storage, since a host can wrap
 * the same memory twice. */
#include "tensor/overlap.h"

#include "tensor/tensor.h"
#include <libdispatch/kernel/iter.h>

bool dp_may_overlap_itself(const dp_impl *tensor) {
    if (tensor->contiguous) return false;
    /* It cannot if each stride clears everything that the smaller ones can reach. */
    for (int dim = 0; dim < tensor->ndim; dim++) {
        if (tensor->sizes[dim] == 1) continue;
        int64_t reach = 0;
        for (int other = 0; other < tensor->ndim; other++)
            if (other != dim && tensor->strides[other] <= tensor->strides[dim])
                reach += (tensor->sizes[other] - 1) * tensor->strides[other];
        if (reach >= tensor->strides[dim]) return true;
    }
    return false;
}

static uintptr_t end_of(const dp_impl *tensor) {
    const int64_t extent = tensor->contiguous
                               ? tensor->numel
                               : dp_extent(tensor->ndim, tensor->sizes, tensor->strides);
    return (uintptr_t)tensor->data + (uintptr_t)(extent * dp_element_size(tensor->dtype));
}

bool dp_may_overlap(const dp_impl *a, const dp_impl *b) {
    /* Addresses on the Meta device mean something only within one storage. */
    if (a->device.type == DP_META && a->storage != b->storage) return false;
    return a->numel && b->numel && dp_same_device(a->device, b->device) &&
           (uintptr_t)a->data < end_of(b) && (uintptr_t)b->data < end_of(a);
}

/* Of the dimensions with more than one element; -1 if there is none. */
static int outermost_dim(const dp_impl *tensor) {
    int found = -1;
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (tensor->sizes[dim] > 1 && (found < 0 || tensor->strides[dim] > tensor->strides[found]))
            found = dim;
    return found;
}

static int64_t longest_step(const dp_impl *tensor) {
    const int dim = outermost_dim(tensor);
    return dim < 0 ? 0 : tensor->strides[dim] * dp_element_size(tensor->dtype);
}

/* Halves the tensor with the longer steps, until the two lie apart or are single elements. */
bool dp_overlaps(const dp_impl *a, const dp_impl *b) {
    if (!dp_may_overlap(a, b)) return false;
    if (longest_step(a) < longest_step(b)) return dp_overlaps(b, a);
    const int dim = outermost_dim(a);
    if (dim < 0) return true;
    dp_impl half = *a;
    half.contiguous = false; /* so that its end is found from its sizes */
    half.sizes[dim] /= 2;
    if (dp_overlaps(&half, b)) return true;
    half.data += half.sizes[dim] * longest_step(a);
    half.sizes[dim] = a->sizes[dim] - half.sizes[dim];
    return dp_overlaps(&half, b);
}

static bool has_same_elements(const dp_impl *a, const dp_impl *b) {
    if (a->data != b->data || a->dtype != b->dtype || !dp_same_shape(a, b)) return false;
    for (int dim = 0; dim < a->ndim; dim++)
        if (a->sizes[dim] != 1 && a->strides[dim] != b->strides[dim]) return false;
    return true;
}

bool dp_may_clobber(const dp_impl *output, const dp_impl *input) {
    return dp_may_overlap(output, input) && !has_same_elements(output, input);
}
