/* The gates of an LSTM or a GRU, a row at a time. */
#include "ops/recurrent/gates.h"

#include "cpu/common/thread_pool.h"
#include "ops_kernels.h"
#include <libdispatch/internal/math.h>

#define REAL float
#define NAME(name) name##_f32
#include "cpu/recurrent/units.inc"

#define REAL double
#define NAME(name) name##_f64
#include "cpu/recurrent/units.inc"

DP_CPU_VARIANTS(compute_row_f32, (const dp_gates_job *row), (row, DP_MATH_MODE));
DP_CPU_VARIANTS(compute_row_f64, (const dp_gates_job *row), (row, DP_MATH_MODE));

/* A unit takes about as long as this many elements of cheap work. */
enum { UNIT_COST = 8 };

static dp_gates_job row_of(const dp_gates_job *job, int64_t row) {
    dp_gates_job one = *job;
    for (int i = 0; i < DP_GATES_OPERAND_COUNT; i++)
        if (one.operands[i])
            one.operands[i] += row * dp_gates_row_length(job, i) * dp_element_size(job->dtype);
    return one;
}

static void compute_rows(int64_t begin, int64_t end, void *context) {
    const dp_gates_job *job = context;
    for (int64_t row = begin; row < end; row++) {
        const dp_gates_job one = row_of(job, row);
        (job->dtype == DP_F64 ? compute_row_f64_variants
                              : compute_row_f32_variants)[dp_cpu_isa()](&one);
    }
}

static void convert_operands(const dp_gates_job *to, const dp_gates_job *from, int first, int end) {
    for (int i = first; i < end; i++) {
        const dp_span target = dp_dense_span(to->operands[i], to->dtype);
        const dp_span source = dp_dense_span(from->operands[i], from->dtype);
        if (source.data) dp_cpu_convert(&target, &source, dp_gates_row_length(from, i));
    }
}

/* 16-bit rows are widened into the workspace, which has room for a row of every operand. */
static void compute_widened_rows(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_gates_job *job = context;
    dp_gates_job wide = *job;
    wide.dtype = DP_F32;
    float *next = workspace;
    for (int i = 0; i < DP_GATES_OPERAND_COUNT; next += dp_gates_row_length(job, i++))
        if (wide.operands[i]) wide.operands[i] = (char *)next;
    for (int64_t row = begin; row < end; row++) {
        const dp_gates_job narrow = row_of(job, row);
        convert_operands(&wide, &narrow, 0, DP_FIRST_GATES_OUTPUT);
        compute_row_f32_variants[dp_cpu_isa()](&wide);
        convert_operands(&narrow, &wide, DP_FIRST_GATES_OUTPUT, DP_GATES_OPERAND_COUNT);
    }
}

dp_status gates_cpu(const dp_gates_job *job) {
    const int64_t grain = dp_divide_up(DP_GRAIN / UNIT_COST, job->width);
    if (job->dtype == dp_compute_dtype(job->dtype)) {
        dp_parallel_for(job->rows, grain, compute_rows, (void *)job);
        return DP_OK;
    }
    size_t bytes = 0;
    for (int i = 0; i < DP_GATES_OPERAND_COUNT; i++)
        bytes += (size_t)dp_gates_row_length(job, i) * sizeof(float);
    return dp_parallel_for_with_workspace(job->rows, grain, bytes, compute_widened_rows,
                                          (void *)job);
}
