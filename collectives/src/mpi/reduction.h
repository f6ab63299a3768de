/* The dtype and MPI_Op of a reduction, and the copies into and out of the staging buffer. */
#ifndef DP_COMM_MPI_REDUCTION_H
#define DP_COMM_MPI_REDUCTION_H

#include "kernels/meta.h"
#include <mpi.h>

typedef struct dp_mpi_reduction {
    dp_dtype dtype; /* in the staging buffer: int32, int64, float32 or float64 */
    MPI_Datatype type;
    MPI_Op op;
    bool owns_op;
    int divisor;
} dp_mpi_reduction;

/* The caller zeroes `reduction` first, and frees it afterwards even if this call fails. */
dp_status dp_mpi_reduction_init(dp_mpi_reduction *reduction, dp_dtype dtype,
                                dp_comm_reduce_op reduce_op, int ranks);
void dp_mpi_reduction_free(dp_mpi_reduction *reduction);

/* These copy and convert `count` elements of a contiguous tensor, starting at index `first`. The
 * copy out of the staging buffer also divides by `divisor`. */
void dp_mpi_copy_to_staging(const dp_mpi_reduction *reduction, char *staging, const dp_tensor *from,
                            int64_t first, int count);
void dp_mpi_copy_from_staging(const dp_mpi_reduction *reduction, char *staging, dp_tensor *to,
                              int64_t first, int count);

#endif
