/* The tensor iterator, the counterpart of ATen's TensorIterator: one loop nest that visits matching
 * elements of several tensors. */
#ifndef LIBDISPATCH_KERNEL_ITER_H
#define LIBDISPATCH_KERNEL_ITER_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

#define DP_MAX_OPERANDS 8

typedef struct dp_operand {
    char *data;
    dp_dtype dtype;
    int64_t strides[DP_MAX_DIMS]; /* in bytes; 0 where the operand is broadcast */
} dp_operand;

/* Dimensions run from the innermost out, ordered by the output's strides and coalesced wherever
 * every operand allows. There is always at least one dimension. */
typedef struct dp_iter {
    dp_device device;
    int64_t numel;
    int ndim, operand_count;
    int64_t sizes[DP_MAX_DIMS];
    dp_operand operands[DP_MAX_OPERANDS]; /* the output, then the inputs */
} dp_iter;

/* Builds an iterator over `output` and the inputs, which must broadcast to the shape of
 * `output`. */
DP_API void dp_iter_init(dp_iter *iter, const dp_tensor *output, const dp_tensor *const *inputs,
                         int input_count);

/* Whether the iterator is a single run, in which every operand's elements are adjacent. */
static inline bool dp_iter_is_contiguous(const dp_iter *iter) {
    if (iter->ndim != 1) return false;
    for (int i = 0; i < iter->operand_count; i++)
        if (iter->operands[i].strides[0] != dp_element_size(iter->operands[i].dtype)) return false;
    return true;
}

/* The shape that the tensors broadcast to, laid out densely in the order that their strides have.
 * `names` are for the error. */
DP_API dp_status dp_broadcast(dp_geometry *geometry, const dp_tensor *const *tensors,
                              const char *const *names, int count);

/* Whether a tensor with sizes `from` can be expanded to sizes `to`. */
DP_API bool dp_broadcasts_to(dp_ints from, dp_ints to);

/* The next three functions return false only where they can prove that there is no overlap. */

/* Whether two of the tensor's elements may be at one address. */
DP_API bool dp_may_overlap_itself(const dp_impl *tensor);

/* Whether the two tensors may have an address in common. */
DP_API bool dp_may_overlap(const dp_impl *a, const dp_impl *b);

/* Whether writing `output` element by element may change an element of `input` before it is read.
 * An input that is the output itself is safe. */
DP_API bool dp_may_clobber(const dp_impl *output, const dp_impl *input);

DP_END_C

#endif
