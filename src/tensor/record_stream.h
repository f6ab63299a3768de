/* Note [Recording streams]
 * Memory must outlast the work on it. So wherever a device's kernel is entered, the current stream
 * is recorded as a user of each tensor that was not made there. dp_record_stream is left for work
 * that the host enqueues by itself. */
#ifndef DP_TENSOR_RECORD_STREAM_H
#define DP_TENSOR_RECORD_STREAM_H

#include "device/stream.h"
#include <libdispatch/internal/glue.h>

/* dp_record_stream, without its checks or its name. */
dp_status dp_record_on(const dp_impl *tensor, dp_stream *stream);

/* Records the device's current stream on each of the tensors that is on the device. Any tensor may
 * be NULL or DP_NONE. */
dp_status dp_record_operands(dp_device device, const dp_tensor *const *tensors, int count);

static inline dp_status dp_record_target(dp_target target, dp_device device) {
    const dp_tensor *tensor = target.tensor;
    return tensor && device.type != DP_CPU ? dp_record_operands(device, &tensor, 1) : DP_OK;
}

#endif
