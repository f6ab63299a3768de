/* The engine of batch norm, instance norm and group norm, and the arithmetic that its backends
 * share.
 *
 * Note [Channel norms]
 * The input is cut into samples, which are normalised apart: batch norm has one sample of many
 * images, and the other norms have one image in each sample. A sample's channels are cut into
 * groups, each with a mean and a variance; only group norm has several channels in a group.
 * Channels and groups are numbered through all samples. Both directions take three steps:
 *
 *                      forward                          backward
 *   sums by channel    of x - centre, and its square    of dy, and of dy * (x - mean)
 *   for each group     its statistics                   the gradients of weight and bias
 *   one pass           (x - centre) * scale + shift     the same of x_hat, plus dy * grad_scale
 *
 * The sums are in float64. They are taken about the group's first element, which is within
 * sqrt(count) deviations of the mean, so the variance has digits to spare for a narrower input. A
 * float64 input is summed twice, the second time about its mean. The last pass is in the compute
 * type, and what its centre loses to rounding is put into its shift. */
#ifndef DP_OPS_NORM_CHANNEL_NORM_H
#define DP_OPS_NORM_CHANNEL_NORM_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

DP_BEGIN_C

/* A floating-point number for each channel. `data` is NULL if the vector is absent. */
typedef struct dp_channel_vector {
    char *data;
    int64_t stride; /* in bytes */
    dp_dtype dtype;
} dp_channel_vector;

/* The input is not empty. It is dense, and `out` and `grad` have its dtype and its layout. */
typedef struct dp_channel_norm_job {
    dp_device device;
    dp_dtype dtype;
    bool channels_last;
    bool uses_input_stats; /* or else the running statistics, which are then not written */
    int64_t samples, images, channels, pixels, group_size; /* of one sample, from `images` on */
    char *out;                                             /* NULL if it is not wanted */
    const char *input;
    const char *grad;               /* NULL in the forward direction */
    const double *centres;          /* by group; NULL stands for each group's first element */
    double *mean, *rstd, *variance; /* by group; backward reads the first two */
    dp_channel_vector weight, bias, running_mean, running_var;
    dp_channel_vector grad_weight, grad_bias; /* for every channel of every sample */
    double momentum, eps;
} dp_channel_norm_job;

typedef struct dp_channel_sums {
    double terms, products;
} dp_channel_sums;

/* What a group's channels share. The means of dy * gamma and of dy * gamma * x_hat are
 * backward's. */
typedef struct dp_group_moments {
    double mean, rstd, mean_grad, mean_dot_product;
} dp_group_moments;

/* The rows of a table in the compute type, which has a column for each channel of each sample. */
enum { DP_CENTRE, DP_SCALE, DP_SHIFT, DP_RSTD, DP_GRAD_SCALE, DP_COEFFICIENT_COUNT };

DP_INLINE double dp_channel_value(const dp_channel_vector *vector, int64_t channel,
                                  double if_absent) {
    if (!vector->data) return if_absent;
    return dp_load_real(vector->data + channel * vector->stride, vector->dtype);
}

DP_INLINE void dp_set_channel_value(const dp_channel_vector *vector, int64_t channel,
                                    double value) {
    if (vector->data) dp_store_real(vector->data + channel * vector->stride, vector->dtype, value);
}

DP_INLINE bool dp_needs_channel_sums(const dp_channel_norm_job *job) {
    return job->uses_input_stats || job->grad_weight.data || job->grad_bias.data;
}

/* Whether the last pass reads both the input and the gradient. With running statistics, backward
 * only scales the gradient, as forward scales the input. */
DP_INLINE bool dp_projects_gradient(const dp_channel_norm_job *job) {
    return job->grad && job->uses_input_stats;
}

DP_INLINE const char *dp_scaled_operand(const dp_channel_norm_job *job) {
    return job->grad && !job->uses_input_stats ? job->grad : job->input;
}

/* The offset of a channel's first element. */
DP_INLINE int64_t dp_channel_offset(const dp_channel_norm_job *job, int64_t sample,
                                    int64_t channel) {
    const int64_t first = sample * job->channels;
    return first * job->images * job->pixels +
           (channel - first) * (job->channels_last ? 1 : job->pixels);
}

DP_INLINE double dp_group_centre(const dp_channel_norm_job *job, int64_t sample, int64_t group) {
    const int64_t offset = dp_channel_offset(job, sample, group * job->group_size);
    const double centre =
        job->centres ? job->centres[group]
                     : dp_load_real(job->input + offset * dp_element_size(job->dtype), job->dtype);
    return job->grad || fabs(centre) < INFINITY ? centre : 0;
}

/* What a channel's sums are multiplied by, in the totals of its group. */
DP_INLINE double dp_channel_share(const dp_channel_norm_job *job, int64_t sample, int64_t channel) {
    return job->grad ? dp_channel_value(&job->weight, channel - sample * job->channels, 1) : 1;
}

DP_INLINE void dp_update_running(const dp_channel_vector *running, int64_t channel, double value,
                                 double momentum) {
    const double before = dp_channel_value(running, channel, 0);
    dp_set_channel_value(running, channel, momentum * value + (1 - momentum) * before);
}

/* Several threads may finish one group. Only one of them `stores` its statistics. */
DP_INLINE dp_group_moments dp_finish_group(const dp_channel_norm_job *job, int64_t sample,
                                           int64_t group, dp_channel_sums totals, bool stores) {
    const double count = (double)(job->images * job->pixels * job->group_size);
    dp_group_moments moments = {0, 0, 0, 0};
    if (job->grad) {
        moments.mean = job->mean[group];
        moments.rstd = job->rstd[group];
        moments.mean_grad = totals.terms / count;
        moments.mean_dot_product = totals.products / count * moments.rstd;
        return moments;
    }
    double variance;
    if (job->uses_input_stats) {
        const double correction = totals.terms / count;
        moments.mean = dp_group_centre(job, sample, group) + correction;
        variance = totals.products / count - correction * correction;
        if (variance < 0) variance = 0;
    } else {
        moments.mean = dp_channel_value(&job->running_mean, group, 0);
        variance = dp_channel_value(&job->running_var, group, 1);
    }
    const bool is_constant = job->uses_input_stats && variance == 0 && job->eps == 0;
    moments.rstd = is_constant ? 0 : 1 / sqrt(variance + job->eps);
    if (!stores) return moments;
    job->mean[group] = moments.mean;
    job->rstd[group] = moments.rstd;
    if (!job->uses_input_stats) return moments;
    job->variance[group] = variance;
    if (!job->running_mean.data) return moments;
    dp_update_running(&job->running_mean, group, moments.mean, job->momentum);
    dp_update_running(&job->running_var, group, variance * count / (count - 1), job->momentum);
    return moments;
}

DP_INLINE void dp_set_coefficient(const dp_channel_norm_job *job, void *table, int row,
                                  int64_t channel, double value) {
    const int64_t index = row * job->samples * job->channels + channel;
    if (job->dtype == DP_F64) ((double *)table)[index] = value;
    else ((float *)table)[index] = (float)value;
}

/* Fills the channel's column of the table, and in backward stores its parameters' gradients. Only
 * backward reads `sums`. */
DP_INLINE void dp_finish_channel(const dp_channel_norm_job *job, void *table, int64_t sample,
                                 int64_t channel, dp_group_moments moments, dp_channel_sums sums) {
    const int64_t parameter = channel - sample * job->channels;
    double centre = job->dtype == DP_F64 ? moments.mean : (float)moments.mean, shift = 0;
    double scale = dp_channel_value(&job->weight, parameter, 1) * moments.rstd;
    const double lost = moments.mean - centre;
    if (job->grad) {
        dp_set_channel_value(&job->grad_weight, channel, sums.products * moments.rstd);
        dp_set_channel_value(&job->grad_bias, channel, sums.terms);
    }
    if (dp_projects_gradient(job)) {
        dp_set_coefficient(job, table, DP_RSTD, channel, moments.rstd);
        dp_set_coefficient(job, table, DP_GRAD_SCALE, channel, scale);
        scale = -moments.mean_dot_product * moments.rstd;
        shift = -(moments.mean_grad + lost * scale) * moments.rstd;
    } else if (job->grad) centre = 0;
    else shift = dp_channel_value(&job->bias, parameter, 0) - (lost == 0 ? 0 : lost * scale);
    dp_set_coefficient(job, table, DP_CENTRE, channel, centre);
    dp_set_coefficient(job, table, DP_SCALE, channel, scale);
    dp_set_coefficient(job, table, DP_SHIFT, channel, shift);
}

DP_END_C

#endif
