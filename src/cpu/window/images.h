#ifndef DP_CPU_WINDOW_IMAGES_H
#define DP_CPU_WINDOW_IMAGES_H

#include "cpu/matmul/matrix.h"

/* A dense batch of images that have channels, as matrices of pixels x channels. */
static inline dp_matrix dp_images_as_matrices(const dp_impl *images, int64_t batch,
                                              int64_t channels, bool channels_last) {
    const int64_t size = dp_element_size(images->dtype), image = images->numel / batch * size;
    if (channels_last)
        return (dp_matrix){images->data, images->dtype, image, channels * size, size};
    return (dp_matrix){images->data, images->dtype, image, size, image / channels};
}

#endif
