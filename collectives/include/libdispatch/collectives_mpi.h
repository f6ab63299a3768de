/* For applications that use MPI themselves. They must link the MPI that the library was built
 * with. */
#ifndef LIBDISPATCH_COLLECTIVES_MPI_H
#define LIBDISPATCH_COLLECTIVES_MPI_H

#include <libdispatch/collectives.h>
#include <mpi.h>

DP_BEGIN_C

/* Collective. Works as dp_comm_group_create does, for the ranks of an intracommunicator. The group
 * duplicates the communicator, so the application may go on using the original, or free it. */
DP_API DP_MUST_USE dp_comm_group dp_comm_group_from_mpi(MPI_Comm communicator, double timeout);

DP_END_C

#endif
