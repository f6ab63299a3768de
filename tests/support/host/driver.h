/* The test backend's functions, as dp_backend describes them. Each takes the mutex itself. */
#ifndef DP_TESTS_HOST_DRIVER_H
#define DP_TESTS_HOST_DRIVER_H

#include "support/host/capture.h"

/* Their addresses are the handles that cudaStreamLegacy and cudaStreamPerThread are. */
extern char legacy_handle, per_thread_handle;

/* The queue behind a handle, for one who holds the mutex. Its device must be current. */
dp_status find_queue(void *stream, queue **found);

/* Enqueues the work, or captures it. */
dp_status host_launch(void *stream, task work);

dp_status host_synchronize(void);
dp_status host_report_fault(void);
dp_status host_create_stream(unsigned flags, void **stream);
dp_status host_synchronize_stream(void *stream);
dp_status host_query_stream(void *stream, bool *done);

bool host_is_capturing(void *stream);
dp_status host_begin_capture(void *stream);
dp_status host_end_capture(void *stream, void **graph);
dp_status host_launch_graph(void *graph, void *stream);
void host_destroy_graph(void *graph);

dp_status host_create_event(void **handle);
dp_status host_create_timed_event(void **handle);
void host_destroy_event(void *handle);
dp_status host_record_event(void *handle, void *stream);
dp_status host_wait_event(void *stream, void *handle);
dp_status host_query_event(void *handle, bool *done);
dp_status host_synchronize_event(void *handle);
dp_status host_time_between(void *start, void *end, double *milliseconds);

dp_status host_allocate(size_t bytes, void **memory);
void host_free(void *memory);
dp_status host_allocate_pinned(size_t bytes, void **memory);
void host_free_pinned(void *memory);
dp_status host_copy(void *to, const void *from, size_t bytes, dp_direction direction, void *stream);
dp_status host_copy_pinned(void *to, const void *from, size_t bytes, dp_direction direction,
                           void *stream);

#endif
