/* cross_entropy_loss and nll_loss_nd, as composites over rows of classes. */
#include "dispatch/autocast_state.h"
#include "ops/loss/cross_entropy_rows.h"
#include "ops/loss/loss.h"
#include "ops_kernels.h"

/* Reshapes (N, C, ...) to (N * ..., C), with the rows in the order of (N, ...). */
static const dp_tensor *as_rows(const dp_tensor *tensor, int64_t row_count, int64_t classes) {
    const int ndim = dp_dim(tensor);
    for (int dim = 1; dim + 1 < ndim; dim++) tensor = dp_transpose(tensor, dim, dim + 1);
    return ndim == 2 ? tensor : dp_reshape(tensor, DP_INTS(row_count, classes));
}

/* Sets `sizes` to those of self without its classes, and returns their product. */
static int64_t count_samples(int64_t *sizes, const dp_impl *self) {
    int64_t count = 1;
    for (int dim = 0; dim + 1 < self->ndim; dim++) {
        sizes[dim] = self->sizes[dim + (dim > 0)];
        count *= sizes[dim];
    }
    return count;
}

dp_tensor *nll_loss_nd(const dp_tensor *self, const dp_tensor *target, const dp_tensor *weight,
                       int64_t reduction, int64_t ignore_index) {
    if (self->impl->ndim <= 2) return dp_nll_loss_ex(self, target, weight, reduction, ignore_index);
    int64_t sizes[DP_MAX_DIMS];
    const int64_t row_count = count_samples(sizes, self->impl), classes = self->impl->sizes[1];
    const dp_ints sample_sizes = dp_int_list(sizes, self->impl->ndim - 1);
    if (!dp_same_ints(dp_shape_of(target->impl), sample_sizes))
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s and target has shape %s; target must have shape %s",
                            DP_SHAPE(self), DP_SHAPE(target), dp_shape_text(sample_sizes).text);
    if (dp_check_loss_options(self, classes, weight, reduction) != DP_OK) return NULL;
    dp_tensor *loss =
        dp_nll_loss_ex(as_rows(self, row_count, classes), dp_reshape(target, DP_INTS(row_count)),
                       weight, reduction, ignore_index);
    return reduction == DP_REDUCTION_NONE ? dp_view(loss, sample_sizes) : loss;
}

static const dp_tensor *weighted(const dp_tensor *terms, const dp_tensor *weight) {
    return weight == DP_NONE ? terms : dp_mul(terms, weight);
}

static dp_tensor *row_losses(const dp_tensor *terms, dp_dtype dtype) {
    return dp_neg(dp_sum_dim_ex(terms, DP_INTS(1), false, dtype));
}

static dp_tensor *against_probabilities(const dp_tensor *log_p, const dp_tensor *target,
                                        const dp_tensor *weight, int64_t reduction,
                                        double smoothing) {
    if (smoothing > 0)
        target = dp_add_scalar(dp_mul_scalar(target, dp_float(1 - smoothing)),
                               dp_float(smoothing / (double)dp_size(log_p, 1)));
    const dp_tensor *terms = weighted(dp_mul(log_p, target), weight);
    if (reduction == DP_REDUCTION_MEAN && dp_size(log_p, 1) == 0) return dp_mean(terms); /* NaN */
    dp_tensor *losses = row_losses(terms, DP_ANY_DTYPE);
    if (reduction == DP_REDUCTION_NONE) return losses;
    return reduction == DP_REDUCTION_SUM ? dp_sum(losses) : dp_mean(losses);
}

static dp_tensor *against_indices(const dp_tensor *log_p, const dp_tensor *target,
                                  const dp_tensor *weight, int64_t reduction, int64_t ignore_index,
                                  double smoothing) {
    const dp_nll_loss_forward_result nll =
        dp_nll_loss_forward(log_p, target, weight, reduction, ignore_index);
    if (smoothing <= 0 || !nll.output) return nll.output;
    /* In the compute type, as the total weight is. */
    dp_tensor *losses = row_losses(weighted(log_p, weight), nll.total_weight->impl->dtype);
    const dp_tensor *counts =
        dp_ne_scalar(dp_to(target, (dp_options){.dtype = DP_I64}), dp_int(ignore_index));
    dp_tensor *uniform = dp_where(counts, losses, dp_zeros_like(losses));
    if (reduction != DP_REDUCTION_NONE) uniform = dp_sum(uniform);
    if (reduction == DP_REDUCTION_MEAN) uniform = dp_div(uniform, nll.total_weight);
    const dp_tensor *loss = dp_add_ex(dp_mul_scalar(nll.output, dp_float(1 - smoothing)), uniform,
                                      dp_float(smoothing / (double)dp_size(log_p, 1)));
    return dp_to(loss, (dp_options){.dtype = log_p->impl->dtype});
}

typedef struct loss_options {
    const dp_tensor *weight;
    int64_t reduction, ignore_index;
    double smoothing;
    bool has_probabilities;
} loss_options;

static dp_tensor *loss_of(const dp_tensor *rows, const dp_tensor *target, loss_options settings) {
    const dp_tensor *log_p = dp_log_softmax(rows, 1);
    if (settings.has_probabilities)
        return against_probabilities(log_p, target, settings.weight, settings.reduction,
                                     settings.smoothing);
    return against_indices(log_p, target, settings.weight, settings.reduction,
                           settings.ignore_index, settings.smoothing);
}

/* For 16-bit logits that are not fused. Each class's part of the gradient may be too small for
 * float16 and too coarse in bfloat16, though the softmax's backward needs the sum of those parts.
 */
static dp_tensor *widened_loss(const dp_tensor *rows, const dp_tensor *target,
                               loss_options settings) {
    if (!rows || !target) return NULL;
    dp_dtype dtype = rows->impl->dtype;
    if (settings.has_probabilities) dtype = dp_promote(dtype, target->impl->dtype);
    if (settings.weight != DP_NONE) {
        if (!settings.has_probabilities &&
            dp_check_same_dtype("weight", settings.weight, "self", rows) != DP_OK)
            return NULL;
        dtype = dp_promote(dtype, settings.weight->impl->dtype);
    }
    const dp_options wide = {.dtype = dp_compute_dtype(dtype)};
    if (settings.weight != DP_NONE) settings.weight = dp_to(settings.weight, wide);
    if (settings.has_probabilities) target = dp_to(target, wide);
    return dp_to(loss_of(dp_to(rows, wide), target, settings), (dp_options){.dtype = dtype});
}

/* A small loss in 32 or 64 bits has little memory to save, and takes fewer launches unfused. The
 * CPU's log_softmax takes many short rows at once, and the fused kernel one after another. */
static bool is_fused(const dp_impl *rows, loss_options settings) {
    enum { LEAST_WIDE_LOGITS = 1 << 16, LEAST_CPU_CLASSES = 32 };
    if (rows->device.type == DP_CPU && rows->sizes[1] < LEAST_CPU_CLASSES) return false;
    if (settings.has_probabilities || (settings.smoothing > 0 && settings.weight != DP_NONE))
        return false;
    return dp_is_floating(rows->dtype) &&
           rows->numel >= (dp_element_size(rows->dtype) == 2 ? 1 : LEAST_WIDE_LOGITS);
}

static dp_tensor *fused_loss(const dp_tensor *rows, const dp_tensor *target, loss_options settings,
                             dp_dtype dtype) {
    if (settings.weight != DP_NONE &&
        dp_check_dtype("weight", settings.weight->impl->dtype, DP_DTYPE_BIT(dtype)) != DP_OK)
        return NULL;
    const dp_cross_entropy_rows_result each = dp_cross_entropy_rows(
        rows, target, settings.weight, settings.ignore_index, settings.smoothing);
    const dp_tensor *loss = each.losses;
    if (settings.reduction != DP_REDUCTION_NONE) loss = dp_sum(loss);
    if (settings.reduction == DP_REDUCTION_MEAN)
        loss = dp_div(loss, dp_sum(dp_select(each.statistics, 0, DP_SAMPLE_WEIGHTS)));
    return dp_to(loss, (dp_options){.dtype = dtype});
}

/* The operator applies the autocast policy float32 by itself, so as to spare fused logits. */
static bool is_autocast(const dp_tensor *tensor) {
    return dp_is_tensor(tensor) && dp_is_floating(tensor->impl->dtype) &&
           dp_element_size(tensor->impl->dtype) == 2 &&
           dp_autocast_dtype(tensor->impl->device.type);
}

static const dp_tensor *autocast(const dp_tensor *tensor) {
    return is_autocast(tensor) ? dp_to(tensor, (dp_options){.dtype = DP_F32}) : tensor;
}

static dp_tensor *loss_of_rows(const dp_tensor *rows, const dp_tensor *target,
                               loss_options settings) {
    if (!rows || dp_check_autocast(dp_autocast_dtype(rows->impl->device.type)) != DP_OK)
        return NULL;
    const bool fuses = is_fused(rows->impl, settings);
    const dp_dtype dtype = is_autocast(rows) ? DP_F32 : rows->impl->dtype;
    if (!(settings.weight = autocast(settings.weight))) return NULL;
    if (!fuses) rows = autocast(rows), target = autocast(target);
    DP_EXCLUDE_KEYS(dp_autocast_keys());
    if (fuses) return fused_loss(rows, target, settings, dtype);
    return (dtype == DP_F16 || dtype == DP_BF16 ? widened_loss : loss_of)(rows, target, settings);
}

dp_tensor *cross_entropy_loss(const dp_tensor *self, const dp_tensor *target,
                              const dp_tensor *weight, int64_t reduction, int64_t ignore_index,
                              double label_smoothing) {
    const dp_impl *logits = self->impl;
    if (logits->ndim == 0)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "self has no dimensions, and so no classes");
    if (!(label_smoothing >= 0 && label_smoothing <= 1))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "label_smoothing is %g; it must be from 0 to 1",
                            label_smoothing);
    const int class_dim = logits->ndim > 1;
    const int64_t classes = logits->sizes[class_dim];
    if (dp_check_loss_options(self, classes, weight, reduction) != DP_OK) return NULL;

    int64_t sizes[DP_MAX_DIMS];
    const int64_t row_count = count_samples(sizes, logits);
    const dp_ints sample_sizes = dp_int_list(sizes, logits->ndim - 1);
    const bool has_probabilities =
        dp_is_floating(target->impl->dtype) && dp_same_shape(logits, target->impl);
    if (!has_probabilities && !dp_same_ints(dp_shape_of(target->impl), sample_sizes) &&
        !(class_dim == 0 && dp_same_ints(dp_shape_of(target->impl), DP_INTS(1))))
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s and target has shape %s; target must be indices of "
                            "shape %s, or probabilities like self",
                            DP_SHAPE(self), DP_SHAPE(target), dp_shape_text(sample_sizes).text);
    if (has_probabilities && ignore_index >= 0)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "ignore_index cannot be used with probabilities as the target");

    const dp_tensor *rows = as_rows(self, row_count, classes);
    if (has_probabilities) target = as_rows(target, row_count, classes);
    else if (logits->ndim != 2) target = dp_reshape(target, DP_INTS(row_count));
    const loss_options options = {weight, reduction, ignore_index, label_smoothing,
                                  has_probabilities};
    dp_tensor *loss = loss_of_rows(rows, target, options);
    return reduction == DP_REDUCTION_NONE && logits->ndim != 2 ? dp_view(loss, sample_sizes) : loss;
}
