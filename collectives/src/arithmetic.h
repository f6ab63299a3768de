/* How the elements of a reduction go into the stage, are combined there, and come out. */
#ifndef DP_COMM_ARITHMETIC_H
#define DP_COMM_ARITHMETIC_H

#include "results.h"
#include <mpi.h>

typedef struct dp_comm_arithmetic {
    dp_dtype dtype; /* in the stage: int32, int64, float32 or float64 */
    MPI_Datatype type;
    MPI_Op op;
    bool owns_op;
    int divisor;
} dp_comm_arithmetic;

/* `arithmetic` is zeroed before, and is released afterwards even on failure. */
dp_status dp_comm_choose_arithmetic(dp_comm_arithmetic *arithmetic, dp_dtype dtype,
                                    dp_comm_reduction reduction, int ranks);
void dp_comm_release_arithmetic(dp_comm_arithmetic *arithmetic);

/* These move `count` elements of a contiguous tensor, from the one at `first`. */
void dp_comm_stage(const dp_comm_arithmetic *arithmetic, char *stage, const dp_tensor *from,
                   int64_t first, int count);
void dp_comm_unstage(const dp_comm_arithmetic *arithmetic, char *stage, dp_tensor *to,
                     int64_t first, int count);

#endif
