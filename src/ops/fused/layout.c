/* Arranges a fused call's operands as rows, in as few dimensions as their strides allow. */
#include "ops/fused/job.h"

#include "tensor/tensor.h"
#include <libdispatch/ops.h>

/* Along dimension `dim` of the broadcast shape, in elements. */
static int64_t stride_along(const dp_fused_job *job, const dp_impl *tensor, int dim) {
    const int own = dim - (job->shape.ndim - tensor->ndim);
    return own >= 0 && tensor->sizes[own] != 1 ? tensor->strides[own] : 0;
}

bool dp_has_dense_rows(const dp_fused_job *job, const dp_impl *tensor) {
    const dp_dim_set row = dp_row_dims(job);
    return !row || stride_along(job, tensor, __builtin_ctz(row)) <= 1;
}

/* A copy in the job's order of dimensions, which is broadcast wherever the tensor is. */
static const dp_tensor *reordered(const dp_fused_job *job, const dp_tensor *tensor,
                                  dp_dtype dtype) {
    dp_dim_set broadcast = 0;
    for (int dim = 0; dim < job->shape.ndim; dim++)
        broadcast |= (uint32_t)(stride_along(job, tensor->impl, dim) == 0) << dim;
    const dp_geometry dense = dp_fused_geometry(job, broadcast);
    dp_geometry given = dense;
    for (int dim = 0; dim < given.ndim; dim++)
        given.strides[dim] = stride_along(job, tensor->impl, dim);
    return dp_copy_(dp_new_dense(&dense, dtype, job->call.device), dp_new_view(tensor, &given, 0));
}

static const dp_tensor *to_operand(const dp_fused_job *job, const dp_tensor *tensor,
                                   dp_dtype loaded) {
    const dp_impl *impl = tensor->impl;
    if (!dp_same_device(impl->device, job->call.device))
        return dp_fill_(dp_new_tensor(DP_INTS(), impl->dtype, job->call.device),
                        dp_load_scalar(impl->data, impl->dtype));
    /* The CPU would convert a weight anew for each row. */
    const bool is_widened = impl->device.type == DP_CPU && impl->dtype != loaded &&
                            dp_is_floating(impl->dtype) && job->numel >= DP_GRAIN &&
                            impl->numel <= job->numel / 8;
    if (is_widened) return reordered(job, tensor, loaded);
    return dp_has_dense_rows(job, impl) ? tensor : reordered(job, tensor, impl->dtype);
}

/* Field by field, since clearing the whole struct takes a slow string instruction. */
static void describe_absent(dp_fused_operand *operand) {
    operand->data = NULL;
    operand->dtype = DP_ANY_DTYPE;
    operand->accumulates = false;
    operand->shift = operand->chunk_stride = 0;
    for (int dim = 0; dim < DP_MAX_DIMS; dim++) operand->strides[dim] = 0;
}

static void describe_tensor(const dp_fused_job *job, dp_fused_operand *operand,
                            const dp_impl *tensor) {
    operand->data = tensor->data;
    operand->dtype = tensor->dtype;
    for (int dim = 0; dim < job->shape.ndim; dim++)
        operand->strides[dim] = stride_along(job, tensor, dim) * dp_element_size(tensor->dtype);
}

static dp_status describe_load(dp_fused_job *job, dp_fused_operand *operand, const dp_slot *slot) {
    const dp_fused_call *call = &job->call;
    const int ndim = job->shape.ndim;
    describe_absent(operand);
    if (!(slot->users & call->wanted)) return DP_OK;
    if (slot->shift && job->facts.length > 0)
        operand->shift = dp_modulo_i64(call->uniforms[slot->shift - 1].i64, job->facts.length);
    if (slot->source == DP_FROM_INDEX) {
        if (ndim > 0) operand->strides[slot->which < 0 ? slot->which + ndim : slot->which] = 1;
    } else if (slot->source == DP_FROM_RANDOM) {
        memcpy(operand->strides, dp_row_major(job->facts.sizes).strides, sizeof operand->strides);
    } else {
        const dp_tensor **tensor = &job->tensors[slot->which];
        if (*tensor == DP_NONE || (*tensor)->impl->numel == 0) return DP_OK;
        if (slot->dtype && dp_is_floating((*tensor)->impl->dtype)) return DP_OK;
        *tensor = to_operand(job, *tensor, call->compute);
        DP_TRY(dp_status_of(*tensor));
        describe_tensor(job, operand, (*tensor)->impl);
    }
    return DP_OK;
}

/* The strides of a result that accumulates are in elements, until dp_set_chunks gives it a
 * dtype. */
static void describe_result(const dp_fused_job *job, dp_fused_operand *operand, int index) {
    describe_absent(operand);
    operand->accumulates = job->call.accumulating >> index & 1;
    if (operand->accumulates) {
        const dp_geometry sums = dp_fused_geometry(job, job->summed);
        operand->chunk_stride = 1;
        for (int dim = 0; dim < sums.ndim; dim++) {
            operand->strides[dim] = sums.sizes[dim] == 1 ? 0 : sums.strides[dim];
            operand->chunk_stride *= sums.sizes[dim];
        }
    } else if (job->call.wanted >> index & 1) {
        describe_tensor(job, operand, job->results[index]->impl);
    }
}

typedef struct operand_list {
    dp_fused_operand *all[DP_MAX_LOADS + DP_MAX_FUSED_RESULTS];
    int count;
} operand_list;

/* Whether dimension `outer` continues `size` steps along dimension `inner`, in every operand. */
static bool continues(const operand_list *operands, int inner, int64_t size, int outer) {
    for (int i = 0; i < operands->count; i++)
        if (operands->all[i]->strides[outer] != operands->all[i]->strides[inner] * size)
            return false;
    return true;
}

/* Lists the row's dimension, then the summed dimensions, and then the others. Returns how many are
 * left once those that continue each other are joined. */
static int coalesce(const dp_fused_job *job, const operand_list *operands, int *dims,
                    int64_t *sizes) {
    const dp_dim_set row = dp_row_dims(job), groups[] = {row, job->summed, ~(row | job->summed)};
    int count = 0;
    for (int group = 0; group < DP_COUNT(groups); group++) {
        for (int place = 0; place < job->shape.ndim; place++) {
            const int dim = job->order[place];
            const int64_t size = job->shape.sizes[dim];
            if (!(groups[group] >> dim & 1) || (size == 1 && group > 0)) continue;
            if (count > job->op->is_rowwise &&
                continues(operands, dims[count - 1], sizes[count - 1], dim)) {
                sizes[count - 1] *= size;
            } else {
                dims[count] = dim;
                sizes[count++] = size;
            }
        }
    }
    return count;
}

dp_status dp_lay_out_fused(dp_fused_job *job) {
    dp_fused_call *call = &job->call;
    operand_list operands;
    operands.count = 0;
    for (int i = 0; i < call->plan->load_count; i++)
        DP_TRY(describe_load(job, operands.all[operands.count++] = &call->loads[i],
                             &call->plan->slots[i]));
    for (int i = 0; i < job->op->result_count; i++)
        describe_result(job, operands.all[operands.count++] = &call->results[i], i);

    int dims[DP_MAX_DIMS];
    int64_t sizes[DP_MAX_DIMS];
    const int count = coalesce(job, &operands, dims, sizes);
    call->is_empty = count > 0 && sizes[0] == 0;
    call->length = count > 0 ? dp_max_i64(sizes[0], 1) : 1;
    call->ndim = count > 1 ? count - 1 : 1;
    call->row_count = call->sizes[0] = 1;
    for (int i = 1; i < count; i++) call->row_count *= call->sizes[i - 1] = sizes[i];
    for (int i = 0; i < operands.count; i++) {
        dp_fused_operand *operand = operands.all[i];
        const dp_fused_operand given = *operand;
        operand->step = call->length > 1 ? given.strides[dims[0]] : 0;
        operand->strides[0] = 0;
        for (int place = 1; place < count; place++)
            operand->strides[place - 1] = given.strides[dims[place]];
    }
    call->span = job->summed ? 1 : call->row_count;
    for (int dim = 0; dim < job->shape.ndim; dim++)
        if (job->summed >> dim & 1) call->span *= job->shape.sizes[dim];
    return DP_OK;
}

dp_status dp_set_chunks(dp_fused_call *call, int64_t chunk_count, dp_dtype dtype) {
    for (int i = 0; i < call->op->result_count; i++) {
        dp_fused_operand *sums = &call->results[i];
        if (!sums->accumulates) continue;
        call->partials[i] =
            dp_new_tensor(DP_INTS(chunk_count, sums->chunk_stride), dtype, call->device);
        DP_TRY(dp_status_of(call->partials[i]));
        sums->data = call->partials[i]->impl->data;
        sums->dtype = dtype;
        sums->step = dp_element_size(dtype);
        sums->chunk_stride *= sums->step;
        for (int dim = 0; dim < call->ndim; dim++) sums->strides[dim] *= sums->step;
    }
    return DP_OK;
}
