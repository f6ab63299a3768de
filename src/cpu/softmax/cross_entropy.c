/* The cross entropy of rows of logits, and its backward. */
#include "cpu/common/rowwise.h"
#include "ops/loss/cross_entropy_rows.h"
#include "ops/loss/loss.h"
#include "ops_kernels.h"

#include <libdispatch/internal/math.h>

enum { RUN = DP_RUN_LENGTH };

#define ROW_VARIANTS(name)                                                                         \
    DP_CPU_VARIANTS(name, (const dp_cross_entropy_job *job, int64_t row), (job, row, DP_MATH_MODE))

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/softmax/cross_entropy.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/softmax/cross_entropy.inc"

typedef struct row_task {
    const dp_cross_entropy_job *job;
    void (*pass)(const dp_cross_entropy_job *job, int64_t row);
} row_task;

static void run_rows(int64_t begin, int64_t end, void *context) {
    const row_task *task = context;
    for (int64_t row = begin; row < end; row++) task->pass(task->job, row);
}

dp_status cross_entropy_cpu(const dp_cross_entropy_job *job) {
    const bool is_double = job->dtype == DP_F64;
    row_task task = {.job = job};
    if (job->grad_logits) {
        task.pass = (is_double ? backward_f64_variants : backward_f32_variants)[dp_cpu_isa()];
    } else {
        DP_TRY(dp_check_host_targets(job->targets, job->rows, job->classes, job->ignore_index));
        task.pass = (is_double ? forward_f64_variants : forward_f32_variants)[dp_cpu_isa()];
    }
    dp_parallel_for(job->rows, dp_divide_up(DP_GRAIN / 4, job->classes), run_rows, &task);
    return DP_OK;
}
