/* Random numbers; see Note [Random sampling]. */
#include "ops/random/distributions.h"

#include "ops_kernels.h"

/* Blocks are computed a whole batch at a time, even at the end of a tensor, so that the loop has no
 * remainder. */
enum { BATCH = 32 };

DP_INLINE void sample_blocks(const dp_random_job *job, dp_distribution distribution, int64_t first,
                             char *samples) {
    const dp_random_job own = *job; /* a copy, which the stores cannot alias */
    const int64_t bytes =
        dp_samples_per_block(distribution) * dp_element_size(dp_sample_dtype(distribution));
#pragma omp simd
    for (int64_t i = 0; i < BATCH; i++)
        dp_sample_block(&own, distribution, first + i, samples + i * bytes);
}

DP_INLINE void sample_batch(const dp_random_job *job, int64_t first, char *samples) {
    switch (job->distribution) {
    case DP_UNIFORM_F32: sample_blocks(job, DP_UNIFORM_F32, first, samples); break;
    case DP_UNIFORM_F64: sample_blocks(job, DP_UNIFORM_F64, first, samples); break;
    case DP_NORMAL_F32: sample_blocks(job, DP_NORMAL_F32, first, samples); break;
    case DP_NORMAL_F64: sample_blocks(job, DP_NORMAL_F64, first, samples); break;
    case DP_EXPONENTIAL_F32: sample_blocks(job, DP_EXPONENTIAL_F32, first, samples); break;
    case DP_EXPONENTIAL_F64: sample_blocks(job, DP_EXPONENTIAL_F64, first, samples); break;
    case DP_BERNOULLI: sample_blocks(job, DP_BERNOULLI, first, samples); break;
    case DP_INTEGERS: sample_blocks(job, DP_INTEGERS, first, samples); break;
    }
}
DP_CPU_VARIANTS(sample_batch, (const dp_random_job *job, int64_t first, char *samples),
                (job, first, samples));

typedef struct fill_task {
    const dp_impl *self;
    const dp_random_job *job;
    int64_t batch_length; /* in elements */
} fill_task;

static void fill_batches(int64_t begin, int64_t end, void *context) {
    const fill_task *task = context;
    const dp_impl *self = task->self;
    _Alignas(64) char samples[BATCH * sizeof(dp_philox_block)];
    const dp_span from = dp_dense_span(samples, dp_sample_dtype(task->job->distribution));
    for (int64_t batch = begin; batch < end; batch++) {
        sample_batch_variants[dp_cpu_isa()](task->job, batch * BATCH, samples);
        const int64_t first = batch * task->batch_length;
        const dp_span to =
            dp_dense_span(self->data + first * dp_element_size(self->dtype), self->dtype);
        dp_cpu_convert(&to, &from, dp_min_i64(task->batch_length, self->numel - first));
    }
}

dp_status random_fill_cpu(const dp_random_job *job) {
    const dp_impl *self = job->output;
    enum { GRAIN = 128 }; /* batches, which take about as long as DP_GRAIN additions */
    fill_task task = {self, job, BATCH * dp_samples_per_block(job->distribution)};
    dp_parallel_for(dp_divide_up(self->numel, task.batch_length), GRAIN, fill_batches, &task);
    return DP_OK;
}
