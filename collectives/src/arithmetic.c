#include "arithmetic.h"

#include "channel.h"
#include <math.h>

/* MPI's own minimum and maximum keep or drop a NaN, and choose between 0 and -0, by the order of
 * their operands. Here a NaN wins, and -0 is the lesser. */
static bool replaces(double offered, double held, bool wants_greater) {
    if (isnan(offered) || isnan(held)) return isnan(offered);
    if (offered == held) return !signbit(offered) == wants_greater;
    return (offered > held) == wants_greater;
}

DP_INLINE void keep_extremes(const void *offered, void *held, int count, MPI_Datatype type,
                             bool wants_greater) {
    if (type == MPI_FLOAT) {
        const float *from = offered;
        float *to = held;
        for (int i = 0; i < count; i++)
            if (replaces(from[i], to[i], wants_greater)) to[i] = from[i];
    } else {
        const double *from = offered;
        double *to = held;
        for (int i = 0; i < count; i++)
            if (replaces(from[i], to[i], wants_greater)) to[i] = from[i];
    }
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's
static void keep_least(void *offered, void *held, int *count, MPI_Datatype *type) {
    keep_extremes(offered, held, *count, *type, false);
}

static void keep_greatest(void *offered, void *held, int *count, MPI_Datatype *type) {
    keep_extremes(offered, held, *count, *type, true);
}
// NOLINTEND(readability-non-const-parameter)

/* MPI has no 16-bit floats, and Open MPI's vector sums of narrow integers saturate. */
static void choose_type(dp_comm_arithmetic *arithmetic, dp_dtype dtype) {
    const bool is_wide = dp_element_size(dtype) == 8;
    if (dp_is_floating(dtype)) {
        arithmetic->dtype = is_wide ? DP_F64 : DP_F32;
        arithmetic->type = is_wide ? MPI_DOUBLE : MPI_FLOAT;
    } else {
        arithmetic->dtype = is_wide ? DP_I64 : DP_I32;
        arithmetic->type = is_wide ? MPI_INT64_T : MPI_INT32_T;
    }
}

dp_status dp_comm_choose_arithmetic(dp_comm_arithmetic *arithmetic, dp_dtype dtype,
                                    dp_comm_reduction reduction, int ranks) {
    choose_type(arithmetic, dtype);
    arithmetic->divisor = reduction == DP_COMM_AVG ? ranks : 1;
    switch (reduction) {
    case DP_COMM_PROD: arithmetic->op = MPI_PROD; return DP_OK;
    case DP_COMM_MIN: arithmetic->op = MPI_MIN; break;
    case DP_COMM_MAX: arithmetic->op = MPI_MAX; break;
    default: arithmetic->op = MPI_SUM; return DP_OK;
    }
    if (!dp_is_floating(dtype)) return DP_OK;
    MPI_User_function *combine = reduction == DP_COMM_MIN ? keep_least : keep_greatest;
    DP_TRY(dp_comm_check_mpi(MPI_Op_create(combine, true, &arithmetic->op)));
    arithmetic->owns_op = true;
    return DP_OK;
}

/* MPI keeps an operation for as long as a collective uses it. */
void dp_comm_release_arithmetic(dp_comm_arithmetic *arithmetic) {
    if (arithmetic->owns_op) MPI_Op_free(&arithmetic->op);
}

static dp_span span_in(const dp_tensor *tensor, int64_t first) {
    const dp_impl *impl = tensor->impl;
    return dp_dense_span(impl->data + first * dp_element_size(impl->dtype), impl->dtype);
}

void dp_comm_stage(const dp_comm_arithmetic *arithmetic, char *stage, const dp_tensor *from,
                   int64_t first, int count) {
    const dp_span staged = dp_dense_span(stage, arithmetic->dtype), source = span_in(from, first);
    dp_cpu_convert(&staged, &source, count);
}

static void divide(void *stage, dp_dtype dtype, int count, int divisor) {
    if (dtype == DP_F32)
        for (int i = 0; i < count; i++) ((float *)stage)[i] /= (float)divisor;
    else
        for (int i = 0; i < count; i++) ((double *)stage)[i] /= divisor;
}

void dp_comm_unstage(const dp_comm_arithmetic *arithmetic, char *stage, dp_tensor *to,
                     int64_t first, int count) {
    if (arithmetic->divisor != 1) divide(stage, arithmetic->dtype, count, arithmetic->divisor);
    const dp_span staged = dp_dense_span(stage, arithmetic->dtype), target = span_in(to, first);
    dp_cpu_convert(&target, &staged, count);
}
