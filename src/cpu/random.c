/* Random numbers; see Note [Draws]. */
#include <libdispatch/internal/math.h> /* before any call of what it declares */

#include "ops/random/distributions.h"

#include "ops_kernels.h"

/* Blocks are computed a whole batch at a time, even at the end of a tensor. A loop with a remainder
 * would give it to the scalar logarithm and cosine, which round otherwise than the vector ones. */
enum { BATCH = 32 };

DP_INLINE void draw_blocks(const dp_random_job *draw, dp_distribution distribution, int64_t first,
                           char *numbers) {
    const dp_random_job own = *draw; /* which the stores cannot alias */
    const int64_t bytes =
        dp_numbers_per_block(distribution) * dp_element_size(dp_sample_dtype(distribution));
#pragma omp simd
    for (int64_t i = 0; i < BATCH; i++)
        dp_sample_block(&own, distribution, first + i, numbers + i * bytes);
}

DP_INLINE void draw_batch(const dp_random_job *draw, int64_t first, char *numbers) {
    switch (draw->distribution) {
    case DP_UNIFORM_F32: draw_blocks(draw, DP_UNIFORM_F32, first, numbers); break;
    case DP_UNIFORM_F64: draw_blocks(draw, DP_UNIFORM_F64, first, numbers); break;
    case DP_NORMAL_F32: draw_blocks(draw, DP_NORMAL_F32, first, numbers); break;
    case DP_NORMAL_F64: draw_blocks(draw, DP_NORMAL_F64, first, numbers); break;
    case DP_BERNOULLI: draw_blocks(draw, DP_BERNOULLI, first, numbers); break;
    case DP_INTEGERS: draw_blocks(draw, DP_INTEGERS, first, numbers); break;
    }
}
DP_CPU_VARIANTS(draw_batch, (const dp_random_job *draw, int64_t first, char *numbers),
                (draw, first, numbers));

typedef struct job {
    const dp_impl *self;
    const dp_random_job *draw;
    int64_t batch_length; /* in elements */
} job;

static void fill_batches(int64_t begin, int64_t end, void *context) {
    const job *plan = context;
    const dp_impl *self = plan->self;
    _Alignas(64) char numbers[BATCH * sizeof(dp_philox_block)];
    const dp_span from = dp_dense_span(numbers, dp_sample_dtype(plan->draw->distribution));
    for (int64_t batch = begin; batch < end; batch++) {
        draw_batch_variants[dp_cpu_isa()](plan->draw, batch * BATCH, numbers);
        const int64_t first = batch * plan->batch_length;
        const dp_span to =
            dp_dense_span(self->data + first * dp_element_size(self->dtype), self->dtype);
        dp_cpu_convert(&to, &from, dp_min_i64(plan->batch_length, self->numel - first));
    }
}

dp_status random_fill_cpu(const dp_random_job *draw) {
    const dp_impl *self = draw->output;
    enum { GRAIN = 128 }; /* batches, which take about as long as DP_GRAIN additions */
    job plan = {self, draw, BATCH * dp_numbers_per_block(draw->distribution)};
    dp_parallel_for(dp_divide_up(self->numel, plan.batch_length), GRAIN, fill_batches, &plan);
    return DP_OK;
}
