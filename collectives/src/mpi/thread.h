/* Initializing and finalizing MPI, for an application that does neither itself.
 *
 * Note [MPI thread]
 * MPI_Init_thread waits for every rank, has no timeout, and cannot be interrupted. So the library
 * calls it on a thread of its own, the MPI thread, and the application's thread can stop waiting.
 * MPI_Finalize must run on the thread that initialized MPI, so the MPI thread sleeps until
 * dp_mpi_finalize wakes it. MPI is never finalized at exit, where a rank that has failed would wait
 * for the other ranks. */
#ifndef DP_COMM_MPI_THREAD_H
#define DP_COMM_MPI_THREAD_H

#include <libdispatch/libdispatch.h>

/* Does nothing if MPI is already initialized. After a timeout, a later call waits again. */
dp_status dp_mpi_init(double timeout);

/* Does nothing if the application initialized MPI. Otherwise waits for all ranks, for at most the
 * timeout that dp_mpi_init was given. */
dp_status dp_mpi_finalize(void);

#endif
