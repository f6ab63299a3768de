/* The test backend's queues of work, and the threads that run them. */
#ifndef DP_TESTS_HOST_QUEUE_H
#define DP_TESTS_HOST_QUEUE_H

#include "support/host_backend.h"

#include <pthread.h>

enum { DEVICE_COUNT = 2, MOST_QUEUES = 256 };

/* One mutex guards all of the backend. Each function here needs it held, unless it says not. */
extern pthread_mutex_t backend_mutex;

static inline void unlock_backend(DP_UNUSED const int *locked) {
    pthread_mutex_unlock(&backend_mutex);
}

#define LOCK_BACKEND                                                                               \
    __attribute__((cleanup(unlock_backend), unused)) const int locked =                            \
        pthread_mutex_lock(&backend_mutex)

/* A point in the work of a queue. */
typedef struct mark {
    struct queue *queue; /* NULL for none */
    int64_t position;
} mark;

typedef void job(const void *arguments);

/* A job, or else a wait, or else a gate. */
typedef struct task {
    job *run;
    const void *arguments; /* which are copied when it is enqueued */
    size_t bytes;
    mark awaited;
    bool is_gate;
} task;

typedef struct queue {
    int device;
    unsigned flags;
    bool is_destroyed, has_worker;
    struct capture *capture; /* that its work goes to, in place of running */
    int64_t enqueued, completed;
    struct pending *first, *last;
    pthread_cond_t can_run;
} queue;

/* The first of each device is its default stream. */
extern queue queues[MOST_QUEUES];
extern int queue_count;

/* How many gates have been passed. */
extern _Atomic int64_t milliseconds_now;

queue *new_queue(int index, unsigned flags);

/* Keeps the order between the default stream and the blocking ones, and gives the point from which
 * the next work would start. */
mark tail_of(queue *stream);

void enqueue(queue *stream, task work);
bool is_reached(mark point);

/* These let go of the mutex meanwhile. The first opens gates; see Note [Gates]. */
void wait_until(mark point);
void wait_for_device(int index);

/* Zeroed, and out of the reach of tests that make malloc fail. Needs no mutex. */
void *new_record(size_t bytes);

/* Notes a breach of CUDA's rules, for which the case will fail, and sets the error. */
dp_status forbid(const char *what);

/* The first since it was last asked, or NULL. */
const char *take_breach(void);

#endif
