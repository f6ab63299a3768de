#include "mpi/reduction.h"

#include "mpi/communicator.h"
#include <math.h>

/* With MPI_MIN and MPI_MAX, the order of the operands decides whether a NaN is kept, and whether 0
 * or -0 is chosen. Here a NaN propagates, and -0 is less than 0. */
static bool replaces(double in, double inout, bool is_max) {
    if (isnan(in) || isnan(inout)) return isnan(in);
    if (in == inout) return !signbit(in) == is_max;
    return (in > inout) == is_max;
}

DP_INLINE void min_or_max(const void *in, void *inout, int count, MPI_Datatype type, bool is_max) {
    if (type == MPI_FLOAT) {
        const float *from = in;
        float *to = inout;
        for (int i = 0; i < count; i++)
            if (replaces(from[i], to[i], is_max)) to[i] = from[i];
    } else {
        const double *from = in;
        double *to = inout;
        for (int i = 0; i < count; i++)
            if (replaces(from[i], to[i], is_max)) to[i] = from[i];
    }
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's
static void min_op(void *in, void *inout, int *count, MPI_Datatype *type) {
    min_or_max(in, inout, *count, *type, false);
}

static void max_op(void *in, void *inout, int *count, MPI_Datatype *type) {
    min_or_max(in, inout, *count, *type, true);
}
// NOLINTEND(readability-non-const-parameter)

/* Narrow dtypes are widened, because MPI has no 16-bit floats, and Open MPI's vectorised sums of
 * narrow integers saturate. */
static void choose_type(dp_mpi_reduction *reduction, dp_dtype dtype) {
    const bool is_wide = dp_element_size(dtype) == 8;
    if (dp_is_floating(dtype)) {
        reduction->dtype = is_wide ? DP_F64 : DP_F32;
        reduction->type = is_wide ? MPI_DOUBLE : MPI_FLOAT;
    } else {
        reduction->dtype = is_wide ? DP_I64 : DP_I32;
        reduction->type = is_wide ? MPI_INT64_T : MPI_INT32_T;
    }
}

dp_status dp_mpi_reduction_init(dp_mpi_reduction *reduction, dp_dtype dtype,
                                dp_comm_reduce_op reduce_op, int ranks) {
    choose_type(reduction, dtype);
    reduction->divisor = reduce_op == DP_COMM_AVG ? ranks : 1;
    switch (reduce_op) {
    case DP_COMM_PROD: reduction->op = MPI_PROD; return DP_OK;
    case DP_COMM_MIN: reduction->op = MPI_MIN; break;
    case DP_COMM_MAX: reduction->op = MPI_MAX; break;
    default: reduction->op = MPI_SUM; return DP_OK;
    }
    if (!dp_is_floating(dtype)) return DP_OK;
    MPI_User_function *combine = reduce_op == DP_COMM_MIN ? min_op : max_op;
    DP_TRY(dp_mpi_status(MPI_Op_create(combine, true, &reduction->op)));
    reduction->owns_op = true;
    return DP_OK;
}

/* Freeing is safe after a timeout, because MPI keeps an MPI_Op alive while a collective uses it. */
void dp_mpi_reduction_free(dp_mpi_reduction *reduction) {
    if (reduction->owns_op) MPI_Op_free(&reduction->op);
}

static dp_span span_in(const dp_tensor *tensor, int64_t first) {
    const dp_impl *impl = tensor->impl;
    return dp_dense_span(impl->data + first * dp_element_size(impl->dtype), impl->dtype);
}

void dp_mpi_copy_to_staging(const dp_mpi_reduction *reduction, char *staging, const dp_tensor *from,
                            int64_t first, int count) {
    const dp_span staged = dp_dense_span(staging, reduction->dtype), source = span_in(from, first);
    dp_cpu_convert(&staged, &source, count);
}

static void divide(void *staging, dp_dtype dtype, int count, int divisor) {
    if (dtype == DP_F32)
        for (int i = 0; i < count; i++) ((float *)staging)[i] /= (float)divisor;
    else
        for (int i = 0; i < count; i++) ((double *)staging)[i] /= divisor;
}

void dp_mpi_copy_from_staging(const dp_mpi_reduction *reduction, char *staging, dp_tensor *to,
                              int64_t first, int count) {
    if (reduction->divisor != 1) divide(staging, reduction->dtype, count, reduction->divisor);
    const dp_span staged = dp_dense_span(staging, reduction->dtype), target = span_in(to, first);
    dp_cpu_convert(&target, &staged, count);
}
