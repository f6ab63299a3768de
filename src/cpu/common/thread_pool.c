/* The thread pool.
 *
 * The library does not use OpenMP's pool, which hangs in a forked child and exits the process when
 * it cannot start a thread. One job runs at a time. The caller and the workers claim the job's
 * chunks one by one, so a worker that is slow to wake, or never started, holds nothing up. A job
 * that needs n workers wakes the first n, and the other workers stay asleep. */
#include "cpu/common/thread_pool.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "cpu/common/processors.h"
#include <fenv.h>
#include <libdispatch/device.h>
#include <libdispatch/kernel/cpu.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 1024,
    CHUNKS_PER_THREAD = 4,
    SPINS_BEFORE_SLEEP = 2000, /* operators come in bursts, and waking takes microseconds */
};

typedef struct parallel_job {
    dp_workspace_task *task;
    void *context;
    int64_t count, chunk_size;
    int64_t next; /* the start of the first unclaimed chunk */
    int worker_count;
    fenv_t mode; /* how the caller rounds, and whether it flushes to zero */
} parallel_job;

typedef struct worker {
    _Alignas(DP_ALIGNMENT) sem_t wakeup; /* workers spin, so each has a cache line of its own */
    int number;
    void *workspace;
    size_t workspace_bytes;
} worker;

typedef struct thread_pool {
    pthread_mutex_t mutex;
    parallel_job *job;
    int worker_count;
    int working; /* how many workers are in the job */
    bool busy;
} thread_pool;

#define IDLE_POOL                                                                                  \
    { .mutex = PTHREAD_MUTEX_INITIALIZER }

static thread_pool pool = IDLE_POOL;
static worker *workers[MAX_THREADS]; /* a forked child uses these again, for new threads */
static int count_from_host, count_in_environment;

static void cpu_relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_chunks(parallel_job *job, void *workspace) {
    for (;;) {
        const int64_t begin = __atomic_fetch_add(&job->next, job->chunk_size, __ATOMIC_RELAXED);
        if (begin >= job->count) return;
        job->task(begin, dp_min_i64(begin + job->chunk_size, job->count), job->context, workspace);
    }
}

static void wait_for_wakeup(worker *self) {
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (sem_trywait(&self->wakeup) == 0) return;
        cpu_relax();
    }
    sem_wait(&self->wakeup);
}

/* Returns NULL if the job that woke this worker has ended, and no later job wants the worker. */
static parallel_job *join_job(const worker *self) {
    pthread_mutex_lock(&pool.mutex);
    parallel_job *job = pool.job && self->number < pool.job->worker_count ? pool.job : NULL;
    if (job) __atomic_fetch_add(&pool.working, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pool.mutex);
    return job;
}

static void *worker_main(void *argument) {
    for (worker *self = argument;;) {
        wait_for_wakeup(self);
        parallel_job *job = join_job(self);
        if (!job) continue;
        fesetenv(&job->mode);
        run_chunks(job, self->workspace);
        __atomic_fetch_sub(&pool.working, 1, __ATOMIC_RELEASE);
    }
    return NULL;
}

static void reset_after_fork(void) {
    pool = (thread_pool)IDLE_POOL;
}

static bool start_worker(int number) {
    worker *added = workers[number];
    if (!added) {
        if (!(added = aligned_alloc(DP_ALIGNMENT, sizeof *added))) return false;
        *added = (worker){.number = number};
        __atomic_store_n(&workers[number], added, __ATOMIC_RELEASE);
    }
    sem_init(&added->wakeup, 0, 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker_main, added) != 0) return false;
    dp_unpin(thread);
    pthread_detach(thread);
    return true;
}

static void start_workers(int wanted) {
    /* Signals are the host's business, and a new thread inherits the mask. The signals of a
     * thread's own faults stay unblocked, since blocking them would only bypass the host's
     * handler. */
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (int i = 0; i < DP_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    while (pool.worker_count < wanted && start_worker(pool.worker_count)) pool.worker_count++;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Another thread may fork at any point in this function, and the child keeps the worker. */
static bool grow_workspace(worker *idle, size_t bytes) {
    if (idle->workspace_bytes >= bytes) return true;
    void *old = idle->workspace, *grown;
    if (posix_memalign(&grown, DP_ALIGNMENT, bytes) != 0) return false;
    idle->workspace = grown;
    __atomic_store_n(&idle->workspace_bytes, bytes, __ATOMIC_RELEASE);
    free(old);
    return true;
}

/* Returns how many of the first `wanted` workers are running, with a workspace of `bytes`. */
static int prepare_workers(int wanted, size_t bytes) {
    if (pool.worker_count < wanted) start_workers(wanted);
    int ready = 0;
    while (ready < wanted && ready < pool.worker_count && grow_workspace(workers[ready], bytes))
        ready++;
    return ready;
}

static void publish_job(parallel_job *job) {
    pthread_mutex_lock(&pool.mutex);
    pool.job = job;
    pthread_mutex_unlock(&pool.mutex);
}

/* Waits for the workers, and frees the pool. It also runs when a C++ exception leaves the caller's
 * chunk, and no further chunk starts then. */
static void finish_job(parallel_job *job) {
    __atomic_store_n(&job->next, job->count, __ATOMIC_RELAXED);
    publish_job(NULL);
    for (int64_t spin = 0; __atomic_load_n(&pool.working, __ATOMIC_ACQUIRE) > 0; spin++) {
        if (spin < SPINS_BEFORE_SLEEP) cpu_relax();
        else sched_yield();
    }
    __atomic_store_n(&pool.busy, false, __ATOMIC_RELEASE);
}

/* Returns false, with nothing done, if the calling thread must do all the work itself. */
static bool try_run_in_parallel(int64_t count, int64_t grain, dp_workspace_task *task,
                                void *context, void *workspace, size_t bytes) {
    const int threads =
        (int)dp_min_i64(dp_num_threads(), dp_divide_up(count, dp_max_i64(grain, 1)));
    if (threads == 1 || __atomic_exchange_n(&pool.busy, true, __ATOMIC_ACQUIRE)) return false;
    dp_note_path("threaded");
    __attribute__((cleanup(finish_job)))
    parallel_job job = {.task = task,
                        .context = context,
                        .count = count,
                        .chunk_size = dp_divide_up(count, (int64_t)threads * CHUNKS_PER_THREAD),
                        .worker_count = prepare_workers(threads - 1, bytes)};
    fegetenv(&job.mode);
    publish_job(&job);
    for (int i = 0; i < job.worker_count; i++) sem_post(&workers[i]->wakeup);
    run_chunks(&job, workspace);
    return true;
}

typedef struct plain_task {
    dp_range_task *task;
    void *context;
} plain_task;

static void run_plain_task(int64_t begin, int64_t end, void *context, DP_UNUSED void *workspace) {
    const plain_task *plain = context;
    plain->task(begin, end, plain->context);
}

void dp_parallel_for(int64_t count, int64_t grain, dp_range_task *task, void *context) {
    if (count <= 0) return;
    if (count <= grain ||
        !try_run_in_parallel(count, grain, run_plain_task, &(plain_task){task, context}, NULL, 0))
        task(0, count, context);
}

dp_status dp_parallel_for_with_workspace(int64_t count, int64_t grain, size_t bytes,
                                         dp_workspace_task *task, void *context) {
    if (count <= 0) return DP_OK;
    void *workspace = dp_alloc(bytes);
    DP_TRY(dp_status_of(workspace));
    if (count <= grain || !try_run_in_parallel(count, grain, task, context, workspace, bytes))
        task(0, count, context, workspace);
    dp_free(workspace, bytes);
    return DP_OK;
}

/* Returns 0 unless the variable starts with a count. OMP_NUM_THREADS may be a list, with a count
 * for each nested level. */
static int count_in(const char *variable) {
    const char *setting = getenv(variable);
    return setting ? (int)dp_max_i64(dp_min_i64(strtol(setting, NULL, 10), MAX_THREADS), 0) : 0;
}

static void prepare(void) {
    count_in_environment = count_in("DISPATCH_NUM_THREADS");
    if (!count_in_environment) count_in_environment = count_in("OMP_NUM_THREADS");
    pthread_atfork(NULL, NULL, reset_after_fork);
}

int dp_num_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    const int count = __atomic_load_n(&count_from_host, __ATOMIC_RELAXED);
    if (count) return count;
    if (count_in_environment) return count_in_environment;
    return (int)dp_min_i64(dp_processor_count(), MAX_THREADS);
}

dp_status dp_set_num_threads(int count) {
    if (count < 1 || count > MAX_THREADS)
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "count is %d; it must be from 1 to %d",
                          count, MAX_THREADS);
    __atomic_store_n(&count_from_host, count, __ATOMIC_RELAXED);
    return DP_OK;
}
