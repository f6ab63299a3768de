/* `_optimizer_update_` and `_clip_by_norm_`: their checks, and their lists as jobs. */
#include "ops/optimizer/optimizer.h"

#include "ops/common/shape_checks.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

static dp_status check_list(const char *name, dp_tensors list, int count) {
    if (list.count != count)
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s has %d tensors; it must have %d", name, list.count,
                       count);
    for (int i = 0; i < count; i++)
        if (!list.tensors[i]->impl->contiguous)
            return DP_FAIL(DP_ERROR_ARGUMENT, "tensor %d of %s is not contiguous", i, name);
    return DP_OK;
}

static dp_status check_number(const char *name, const dp_tensor *tensor, dp_dtype dtype) {
    DP_TRY(dp_check_rank(name, tensor, 0));
    return dp_check_dtype(name, tensor->impl->dtype, DP_DTYPE_BIT(dtype));
}

/* Starts a list with its gradients. The items are the caller's scope's. */
static dp_status list_gradients(dp_item_list *list, dp_list_item **items, dp_tensors grads) {
    if (grads.count == 0) return DP_FAIL(DP_ERROR_ARGUMENT, "grads has no tensors");
    DP_TRY(check_list("grads", grads, grads.count));
    DP_TRY(dp_status_of(*items = dp_scratch(grads.count, sizeof **items)));
    *list = (dp_item_list){grads.tensors[0]->impl->device, *items, grads.count, 0};
    for (int i = 0; i < grads.count; i++) {
        const dp_impl *grad = grads.tensors[i]->impl;
        DP_TRY(dp_check_dtype("a gradient", grad->dtype, DP_FLOATING_DTYPES));
        (*items)[i] = (dp_list_item){.data = {[DP_GRADIENT] = grad->data},
                                     .numel = grad->numel,
                                     .first_chunk = list->chunks,
                                     .dtype = grad->dtype};
        list->chunks += dp_max_i64(dp_divide_up(grad->numel, DP_CHUNK_LENGTH), 1);
    }
    return DP_OK;
}

static dp_status add_operand(dp_list_item *items, int operand, const char *name, dp_tensors list,
                             dp_tensors grads) {
    DP_TRY(check_list(name, list, grads.count));
    for (int i = 0; i < list.count; i++) {
        DP_TRY(dp_check_same_dtype(name, list.tensors[i], "its gradient", grads.tensors[i]));
        DP_TRY(dp_check_has_shape(name, list.tensors[i], dp_shape_of(grads.tensors[i]->impl)));
        items[i].data[operand] = list.tensors[i]->impl->data;
    }
    return DP_OK;
}

/* The list with a contiguous copy in place of each tensor that is not contiguous. */
static dp_status make_dense(dp_tensors *list) {
    const dp_tensor **dense = dp_scratch(list->count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(dense));
    for (int i = 0; i < list->count; i++)
        DP_TRY(dp_status_of(dense[i] = dp_dense(list->tensors[i], list->tensors[i]->impl->dtype)));
    *list = dp_tensor_list(dense, list->count);
    return DP_OK;
}

dp_status optimizer_update_impl(dp_tensors parameters, dp_tensors grads, dp_tensors first_moments,
                                dp_tensors second_moments, dp_tensors steps, const dp_tensor *lr,
                                int64_t algorithm, double weight_decay, double momentum,
                                double dampening, bool nesterov, double beta1, double beta2,
                                double eps, optimizer_step_stub *kernel) {
    if (algorithm < DP_SGD || algorithm > DP_ADAMW)
        return DP_FAIL(DP_ERROR_ARGUMENT, "algorithm is none of DP_SGD, DP_ADAM and DP_ADAMW");
    DP_TRY(check_number("lr", lr, DP_F64));
    dp_step_job job = {.lr = (const double *)lr->impl->data,
                       .options = {(dp_algorithm)algorithm, nesterov, momentum, dampening, 0,
                                   weight_decay, beta1, beta2, eps}};
    const int moments = dp_moment_count(&job.options);
    dp_tensors dense = parameters;
    dp_list_item *items;
    DP_TRY(list_gradients(&job.list, &items, grads));
    DP_TRY(make_dense(&dense));
    DP_TRY(add_operand(items, DP_PARAMETER, "parameters", dense, grads));
    if (moments > 0)
        DP_TRY(add_operand(items, DP_FIRST_MOMENT, "first_moments", first_moments, grads));
    if (moments > 1)
        DP_TRY(add_operand(items, DP_SECOND_MOMENT, "second_moments", second_moments, grads));
    DP_TRY(check_list("steps", steps, grads.count));
    for (int i = 0; i < steps.count; i++) {
        DP_TRY(check_number("a step", steps.tensors[i], DP_I64));
        items[i].steps = (int64_t *)steps.tensors[i]->impl->data;
    }
    DP_TRY(kernel(&job));
    for (int i = 0; i < dense.count; i++)
        if (dense.tensors[i] != parameters.tensors[i])
            DP_TRY(dp_status_of(dp_copy_((dp_tensor *)parameters.tensors[i], dense.tensors[i])));
    return DP_OK;
}

dp_tensor *clip_by_norm_impl(dp_tensors grads, double max_norm, clip_by_norm_stub *kernel) {
    dp_clip_job job = {.max_norm = max_norm, .norm_dtype = DP_F32};
    dp_list_item *items;
    if (list_gradients(&job.list, &items, grads) != DP_OK) return NULL;
    for (int i = 0; i < grads.count; i++)
        if (items[i].dtype == DP_F64) job.norm_dtype = DP_F64;
    dp_tensor *sums = dp_new_tensor(DP_INTS(job.list.chunks + 1), DP_F64, job.list.device);
    dp_tensor *norm = sums ? dp_new_tensor(DP_INTS(), job.norm_dtype, job.list.device) : NULL;
    if (!norm) return NULL;
    job.partial_sums = (double *)sums->impl->data;
    job.norm = norm->impl->data;
    return kernel(&job) == DP_OK ? norm : NULL;
}
