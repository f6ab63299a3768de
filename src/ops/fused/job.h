/* A fused call on its way from tensors to a dp_fused_call; see Note [Passes]. */
#ifndef DP_OPS_FUSED_JOB_H
#define DP_OPS_FUSED_JOB_H

#include <libdispatch/internal/fused.h>

/* A set of dimensions of the broadcast shape has a bit for each. */
typedef uint32_t dp_dim_set;

typedef struct dp_fused_job {
    const dp_fused *op;
    const dp_tensor *tensors[DP_MAX_FUSED_TENSORS]; /* a gradient's may be DP_NONE */
    dp_fused_facts facts;
    dp_geometry shape;
    int64_t numel;
    int order[DP_MAX_DIMS]; /* the dimensions from the innermost out */
    dp_dim_set summed;      /* by the results that accumulate */
    dp_tensor *results[DP_MAX_FUSED_RESULTS];
    dp_fused_call call;
} dp_fused_job;

/* Takes the arguments, and finds their device and the shape that they broadcast to. `shape`, if it
 * is not NULL, is broadcast with them. */
dp_status dp_begin_fused(dp_fused_job *job, const dp_fused *op, const dp_tensor *const *tensors,
                         const dp_scalar *scalars, const dp_tensor *shape);

/* Fails unless the lists that an internal operator was given have what `op` takes. */
dp_status dp_check_fused_lists(const dp_fused *op, dp_tensors tensors, dp_scalars scalars,
                               bool may_be_absent);

/* The dimension that the rows lie along, as a set. It is empty if the shape has no dimensions. */
dp_dim_set dp_row_dims(const dp_fused_job *job);

/* The dense layout of the job's shape, with a size of 1 in the `collapsed` dimensions. */
dp_geometry dp_fused_geometry(const dp_fused_job *job, dp_dim_set collapsed);

/* Whether a result of a rowwise entry has more than one value in a row. */
bool dp_varies_along_row(const dp_fused_job *job, const dp_fused_result *result);

/* Whether a kernel can take the tensor as it is: along a row its stride is 0 or 1. */
bool dp_has_dense_rows(const dp_fused_job *job, const dp_impl *tensor);

/* Chooses the plan, and computes its uniforms. The call has its compute type. */
dp_status dp_plan_fused(dp_fused_job *job);

/* Runs the kernel, once the call has its wanted results and its random state. */
dp_status dp_launch_fused(dp_fused_job *job, dp_fused_kernel *kernel);

/* Sets the call's rows and operands. It copies the inputs that a kernel cannot take. */
dp_status dp_lay_out_fused(dp_fused_job *job);

#endif
