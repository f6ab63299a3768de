/* Creating process groups, and shutting down. Whoever initializes MPI also finalizes it. */
#include "consistency/observer.h"
#include "group.h"
#include "mpi/thread.h"

#include <libdispatch/collectives_mpi.h>

static dp_status prepare(MPI_Comm communicator, double timeout, bool may_init_mpi) {
    if (!(timeout > 0))
        return DP_FAIL(DP_ERROR_ARGUMENT, "timeout is %g; it takes a positive number of seconds",
                       timeout);
    if (communicator == MPI_COMM_NULL || !communicator)
        return DP_FAIL(DP_ERROR_ARGUMENT, "the communicator is null");
    dp_comm_observe_calls();
    if (may_init_mpi) DP_TRY(dp_mpi_init(timeout));
    return dp_mpi_check_may_call();
}

static dp_comm_group create_group(const char *caller, MPI_Comm communicator, double timeout,
                                  bool may_init_mpi) {
    const dp_comm_group group = prepare(communicator, timeout, may_init_mpi) == DP_OK
                                    ? dp_comm_new_group(communicator, timeout)
                                    : -1;
    if (group == -1) dp_annotate_error(caller);
    return group;
}

dp_comm_group dp_comm_group_create(double timeout) {
    return create_group(__func__, MPI_COMM_WORLD, timeout, true);
}

dp_comm_group dp_comm_group_from_mpi(MPI_Comm communicator, double timeout) {
    return create_group(__func__, communicator, timeout, false);
}

dp_status dp_comm_finalize(void) {
    const bool has_succeeded = dp_comm_destroy_all_groups() == DP_OK && dp_mpi_finalize() == DP_OK;
    return has_succeeded ? DP_OK : dp_annotate_error(__func__);
}
