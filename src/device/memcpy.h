#ifndef DP_DEVICE_MEMCPY_H
#define DP_DEVICE_MEMCPY_H

#include <libdispatch/kernel/tensor.h>

/* dp_copy_bytes for contiguous tensors with the same elements. If it is `non_blocking`, and one
 * tensor is in memory that the other tensor's backend has pinned, the host does not wait. */
dp_status dp_transfer(const dp_impl *to, const dp_impl *from, bool non_blocking);

#endif
