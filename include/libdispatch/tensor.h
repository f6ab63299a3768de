/* Making tensors from the host's data, and reading them back. */
#ifndef LIBDISPATCH_TENSOR_H
#define LIBDISPATCH_TENSOR_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* The most dimensions that a tensor may have. Later releases may raise it. */
#define DP_MAX_DIMS 8

/* A CPU tensor that holds a copy of `data`, which is in row-major order. */
DP_API DP_MUST_USE dp_tensor *dp_from_data(const void *data, dp_dtype dtype, dp_ints sizes);

typedef void dp_deleter(void *context);

/* A tensor over the host's own memory on `device`, with no copy. `data` is aligned to its dtype.
 * `strides` count elements and are not negative; DP_ABSENT means row-major. `deleter(context)`,
 * unless NULL, runs once no tensor uses the memory; on failure it does not run at all. If operators
 * on the memory are still queued then, the free is deferred, and a later call on any thread runs
 * the deleter: dp_synchronize at the latest. */
DP_API DP_MUST_USE dp_tensor *dp_wrap(void *data, dp_dtype dtype, dp_ints sizes, dp_ints strides,
                                      dp_device device, dp_deleter *deleter, void *context);

/* The tensor with another dtype or on another device. Copies only if either differs. */
DP_API DP_MUST_USE dp_tensor *dp_to(const dp_tensor *tensor, dp_options options);

/* Copies the elements to `data` in row-major order, converted to `dtype`. `count` is the capacity
 * of `data`, in elements, and must equal dp_numel. Waits for the tensor's device. */
DP_API DP_MUST_USE dp_status dp_to_data(const dp_tensor *tensor, void *data, dp_dtype dtype,
                                        int64_t count);

/* The value of a tensor with one element; NaN on failure. Waits for the tensor's device. */
DP_API DP_MUST_USE dp_status dp_item(const dp_tensor *tensor, double *value);

/* Writes the tensor to standard output, for people to read. Long dimensions are abridged. */
DP_API dp_status dp_print(const dp_tensor *tensor);

/* The address of the first element, on the tensor's device. The rest follow by dp_stride, which is
 * row-major order only where dp_is_contiguous says so. The address may be NULL if there are no
 * elements, and is always NULL on the Meta device. A sparse tensor has no such address, nor
 * strides, nor a storage offset. */
DP_API void *dp_data(const dp_tensor *tensor);

/* On failure the next five give DP_INVALID_SIZE, which dp_dim narrows to a negative int. */

DP_API int dp_dim(const dp_tensor *tensor);
DP_API int64_t dp_numel(const dp_tensor *tensor);

/* A negative `dim` counts from the end. Strides count elements. */
DP_API int64_t dp_size(const dp_tensor *tensor, int64_t dim);
DP_API int64_t dp_stride(const dp_tensor *tensor, int64_t dim);

/* How many elements of the storage come before the first, as dp_as_strided counts. */
DP_API int64_t dp_storage_offset(const dp_tensor *tensor);

/* All sizes or strides, borrowed from the tensor. The lists stay valid after the tensor's release,
 * until the thread has freed 1,024 more tensors whose sizes or strides were asked for. On failure,
 * a list with a count of -1, which fails the call that it is passed to as a NULL tensor would. */
DP_API dp_ints dp_sizes(const dp_tensor *tensor);
DP_API dp_ints dp_strides(const dp_tensor *tensor);

/* On failure dp_dtype_of returns DP_INVALID_DTYPE, dp_device_of returns DP_INVALID_DEVICE,
 * dp_options_of returns both, and dp_is_contiguous returns false. */
DP_API dp_dtype dp_dtype_of(const dp_tensor *tensor);
DP_API dp_device dp_device_of(const dp_tensor *tensor);
DP_API dp_options dp_options_of(const dp_tensor *tensor);
DP_API bool dp_is_contiguous(const dp_tensor *tensor);

/* DP_STRIDED or DP_SPARSE_COO; DP_ANY_LAYOUT on failure. */
DP_API dp_layout dp_layout_of(const dp_tensor *tensor);

/* Whether the tensor is over memory that was imported as read-only. Writing to it is an error. */
DP_API bool dp_is_read_only(const dp_tensor *tensor);

DP_END_C

#endif
