/* Starting MPI and ending it, for a host that does neither.
 *
 * Note [The keeper]
 * MPI_Init_thread waits for every rank, with no timeout, and cannot be interrupted. So a thread of
 * the library's makes that call, and the host's thread may stop waiting for it. MPI has to end on
 * the thread that started it, which therefore sleeps until then. Nothing ends MPI at exit, where a
 * rank that has failed would wait for the others. */
#ifndef DP_COMM_KEEPER_H
#define DP_COMM_KEEPER_H

#include <libdispatch/libdispatch.h>

/* Does nothing if MPI has been started. After a timeout, another call waits again. */
dp_status dp_comm_start_mpi(double timeout);

/* Does nothing if the host started MPI. Waits for all ranks, under the timeout of the start. */
dp_status dp_comm_end_mpi(void);

#endif
