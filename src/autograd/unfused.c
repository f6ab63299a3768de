/* A fused entry's gradients as calls of operators, which only DP_CREATE_GRAPH reaches. */
#include <libdispatch/internal/fused_autograd.h>

#include "ops/fused/gradients.h"
#include <libdispatch/ops.h>

dp_tensor *dp_spread(const dp_unfused_call *call, const dp_tensor *tensor) {
    const dp_options there = {.device = call->like->impl->device};
    return dp_expand(dp_to(tensor, there), call->facts.sizes);
}

dp_tensor *dp_along(const dp_unfused_call *call, const dp_tensor *vector, int dim) {
    const int ndim = call->facts.sizes.count;
    int64_t sizes[DP_MAX_DIMS];
    for (int i = 0; i < ndim; i++)
        sizes[i] = i == dim || i == dim + ndim ? call->facts.sizes.ints[i] : 1;
    return dp_view(vector, dp_int_list(sizes, ndim));
}

dp_generator *dp_replaying(const dp_unfused_call *call, int draw) {
    const uint64_t blocks = dp_divide_up(call->like->impl->numel, 4);
    const dp_random_state state = {call->random.seed, call->random.offset + draw * blocks};
    return dp_generator_set_state(call->generator, state) == DP_OK ? call->generator : NULL;
}

static dp_status begin(dp_unfused_call *call, const dp_fused_job *job,
                       const dp_gradient_layout *layout) {
    if (job->numel == 0 && dp_gradients_of_empty_rows(job, layout))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "DP_CREATE_GRAPH cannot record this through empty rows");
    if (job->call.random_origin)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "a graph cannot capture DP_CREATE_GRAPH through uniform()");
    call->facts = job->facts;
    call->random = job->call.random;
    if (job->op->draw_count) DP_TRY(dp_status_of(call->generator = dp_generator_create(0)));
    DP_TRY(dp_status_of(call->wide = dp_new_tensor(DP_INTS(), DP_F64, dp_cpu())));
    const dp_tensor *zero = dp_zero_(dp_new_tensor(DP_INTS(), job->call.compute, job->call.device));
    for (int i = 0; i < job->op->tensor_count; i++)
        call->tensors[i] = job->tensors[i] == DP_NONE ? zero : job->tensors[i];
    return dp_status_of(call->like = dp_expand(zero, job->facts.sizes));
}

static void end(const dp_unfused_call *call) {
    dp_generator_destroy(call->generator);
}

/* The backward engine sums each gradient to the shape of its input. */
dp_tensors dp_run_unfused(const dp_fused *op, dp_unfused_gradients *compute, dp_tensors tensors,
                          dp_scalars scalars, dp_ints layout) {
    DP_SCOPE;
    __attribute__((cleanup(end))) dp_unfused_call call = {0};
    dp_fused_job *job = dp_scratch(1, sizeof *job); /* the calls below need the stack */
    dp_gradient_layout forward;
    if (!job || dp_begin_gradients(job, &forward, op, tensors, scalars, layout) != DP_OK ||
        begin(&call, job, &forward) != DP_OK)
        return dp_failed_list();
    const dp_tensor *gradients[DP_MAX_FUSED_RESULTS], *wanted[DP_MAX_FUSED_RESULTS];
    compute(&call, gradients);
    int count = 0;
    for (int i = 0; i < op->result_count; i++) {
        if (!(forward.wanted >> i & 1)) continue;
        wanted[count] = dp_spread(&call, gradients[i]);
        if (dp_collapsed_dims(job, &forward, i) && job->numel > 0)
            wanted[count] = dp_slice(wanted[count], -1, dp_int(0), dp_int(1));
        if (!wanted[count++]) return dp_failed_list();
    }
    return dp_escape_list(dp_new_list(dp_tensor_list(wanted, count)));
}
