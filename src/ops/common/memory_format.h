/* Memory formats: the order in which the dimensions of a dense tensor lie in memory.
 *
 * Note [Channels last]
 * A batch of images has the dimensions N, C, H and W, whatever its strides. It is channels-last if
 * they lie in memory as N, H, W, C; volumes are alike. An operator on images keeps the format of
 * its input. Its meta function calls dp_spec_in_format, and its kernels see each operand either as
 * N x C x pixels or as N x pixels x C. */
#ifndef DP_OPS_COMMON_MEMORY_FORMAT_H
#define DP_OPS_COMMON_MEMORY_FORMAT_H

#include <libdispatch/kernel/meta.h>

DP_BEGIN_C

/* Whether the tensor has 4 or 5 dimensions, and strides that are ordered channels-last, with or
 * without gaps. Where sizes of 1 leave the order open, this decides as PyTorch does. */
bool dp_suggests_channels_last(const dp_impl *impl);

/* Whether the tensor is dense in that format. Any tensor of 3 or more dimensions may be
 * channels-last here, and a tensor may be in both formats. */
bool dp_is_dense_in_format(const dp_impl *impl, bool channels_last);

dp_spec dp_spec_in_format(dp_ints sizes, dp_dtype dtype, bool channels_last);
dp_tensor *dp_new_in_format(dp_ints sizes, dp_dtype dtype, dp_device device, bool channels_last);

/* As dp_dense, in that format. */
DP_API const dp_tensor *dp_dense_in_format(const dp_tensor *tensor, dp_dtype dtype,
                                           bool channels_last);

static inline bool dp_is_channels_last_format(dp_memory_format format) {
    return format == DP_CHANNELS_LAST || format == DP_CHANNELS_LAST_3D;
}

/* Whether the tensor is contiguous in a format that a caller has named. */
bool dp_is_contiguous_in(const dp_impl *impl, dp_memory_format format);

/* Whether a conversion to a caller's format, as by `to`, may return the tensor itself. */
bool dp_may_keep_format(const dp_impl *impl, dp_memory_format format);

/* The strides that a caller's format gives these sizes. Fails if the format is not for as many
 * dimensions. */
dp_status dp_geometry_in_format(dp_geometry *geometry, dp_ints sizes, dp_memory_format format);

DP_END_C

#endif
