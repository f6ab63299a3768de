#include "ops/fused/random_state.h"

#include "device/generator.h"
#include "tensor/record_stream.h"
#include <libdispatch/kernel/backend.h>
#include <libdispatch/ops.h>

dp_status dp_reserve_draws(dp_fused_job *job, dp_generator *generator) {
    dp_fused_call *call = &job->call;
    const int64_t blocks = job->op->draw_count * call->blocks_per_draw;
    if (blocks == 0) return DP_OK;
    return dp_reserve_philox_blocks(generator, call->device, blocks, &call->random,
                                    &call->random_origin);
}

dp_tensor *dp_new_random_state(const dp_fused *op, const dp_tensor *const *tensors,
                               dp_generator *generator) {
    dp_fused_job job;
    const dp_fused_call *call = &job.call;
    if (dp_begin_fused(&job, op, tensors, NULL, NULL) != DP_OK ||
        dp_reserve_draws(&job, generator) != DP_OK)
        return NULL;
    if (!call->random_origin) return dp_from_data(&call->random, DP_I64, DP_INTS(2));

    DP_SCOPE;
    dp_tensor *state = dp_new_tensor(DP_INTS(2), DP_I64, call->device);
    if (!state || dp_copy_bytes(state->impl->data, call->device, call->random_origin, call->device,
                                sizeof(dp_random_state)) != DP_OK)
        return NULL;
    const dp_geometry one = {0};
    dp_tensor *offset = dp_new_view(state, &one, 1);
    return dp_add_scalar_(offset, dp_int((int64_t)call->random.offset)) ? dp_escape(state) : NULL;
}

dp_status dp_take_random_state(dp_fused_job *job, dp_tensors tensors) {
    if (!job->op->draw_count) return DP_OK;
    const dp_tensor *const *state = &tensors.tensors[job->op->tensor_count];
    const dp_impl *impl = (*state)->impl;
    if (impl->device.type == DP_CPU) {
        memcpy(&job->call.random, impl->data, sizeof job->call.random);
        return DP_OK;
    }
    job->call.random_origin = (const dp_random_state *)impl->data;
    return dp_record_operands(impl->device, state, 1);
}
