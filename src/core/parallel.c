/* The thread pool.
 *
 * It is not OpenMP's, which hangs in a forked child and exits the process when it cannot start a
 * thread. One job runs at a time. Its pieces are claimed one by one, by the caller as by the
 * workers, so a worker that is slow to wake, or never started, holds nothing up. */
#include "core/parallel.h"

#include "core/error.h"
#include <libdispatch/device.h>
#include <libdispatch/kernel/cpu.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 1024,
    PIECES_PER_THREAD = 4,
    SPINS_BEFORE_SLEEP = 2000, /* operators come in bursts, and waking takes microseconds */
};

typedef struct shared_job {
    dp_range_task *task;
    void *context;
    int64_t count, piece;
    int64_t next; /* the start of the first unclaimed piece */
} shared_job;

typedef struct thread_pool {
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    shared_job *job;
    unsigned generation; /* counts jobs */
    int worker_count;
    int vacancies; /* how many more workers the job takes */
    int working;   /* how many are in it */
    bool busy;
} thread_pool;

#define IDLE_POOL                                                                                  \
    { .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER }

static thread_pool pool = IDLE_POOL;
static int count_from_host, count_in_environment, processor_count;

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_pieces(shared_job *job) {
    for (;;) {
        const int64_t begin = __atomic_fetch_add(&job->next, job->piece, __ATOMIC_RELAXED);
        if (begin >= job->count) return;
        job->task(begin, dp_lesser(begin + job->piece, job->count), job->context);
    }
}

/* Waits for a job after generation `seen`, and joins it if it still has room. */
static shared_job *join_next_job(unsigned *seen) {
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (__atomic_load_n(&pool.generation, __ATOMIC_RELAXED) != *seen) break;
        relax();
    }
    pthread_mutex_lock(&pool.mutex);
    while (pool.generation == *seen) pthread_cond_wait(&pool.wake, &pool.mutex);
    *seen = pool.generation;
    shared_job *job = pool.vacancies > 0 ? pool.job : NULL;
    if (job) {
        pool.vacancies--;
        __atomic_fetch_add(&pool.working, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&pool.mutex);
    return job;
}

static void *work(void *unused) {
    for (unsigned seen = 0;;) {
        shared_job *job = join_next_job(&seen);
        if (!job) continue;
        run_pieces(job);
        __atomic_fetch_sub(&pool.working, 1, __ATOMIC_RELEASE);
    }
    return unused;
}

static void forget_workers(void) {
    pool = (thread_pool)IDLE_POOL;
}

static void start_workers(int wanted) {
    /* Signals are the host's business, and a new thread inherits the mask. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pthread_t thread; pool.worker_count < wanted; pool.worker_count++) {
        if (pthread_create(&thread, NULL, work, NULL) != 0) break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void offer(shared_job *job, int vacancies) {
    pthread_mutex_lock(&pool.mutex);
    pool.job = job;
    pool.vacancies = vacancies;
    if (job) __atomic_store_n(&pool.generation, pool.generation + 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pool.mutex);
    if (job) pthread_cond_broadcast(&pool.wake);
}

void dp_parallel_for(int64_t count, int64_t grain, dp_range_task *task, void *context) {
    if (count <= 0) return;
    grain = dp_greater(grain, 1);
    const int threads =
        count > grain ? (int)dp_lesser(dp_num_threads(), dp_divide_up(count, grain)) : 1;
    if (threads == 1 || __atomic_exchange_n(&pool.busy, true, __ATOMIC_ACQUIRE)) {
        task(0, count, context);
        return;
    }
    dp_note_path("threaded");
    if (pool.worker_count < threads - 1) start_workers(threads - 1);
    shared_job job = {task, context, count,
                      dp_divide_up(count, (int64_t)threads * PIECES_PER_THREAD), 0};
    offer(&job, threads - 1);
    run_pieces(&job);
    offer(NULL, 0);
    for (int64_t spin = 0; __atomic_load_n(&pool.working, __ATOMIC_ACQUIRE) > 0; spin++) {
        if (spin < SPINS_BEFORE_SLEEP) relax();
        else sched_yield();
    }
    __atomic_store_n(&pool.busy, false, __ATOMIC_RELEASE);
}

static void prepare(void) {
    cpu_set_t allowed;
    processor_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const char *setting = getenv("DISPATCH_NUM_THREADS");
    count_in_environment =
        setting ? (int)dp_greater(dp_lesser(strtol(setting, NULL, 10), MOST_THREADS), 0) : 0;
    pthread_atfork(NULL, NULL, forget_workers);
}

int dp_chosen_thread_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    const int count = __atomic_load_n(&count_from_host, __ATOMIC_RELAXED);
    return count ? count : count_in_environment;
}

int dp_num_threads(void) {
    const int chosen = dp_chosen_thread_count();
    return chosen ? chosen : processor_count;
}

dp_status dp_set_num_threads(int count) {
    if (count < 1 || count > MOST_THREADS)
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s: count is %d; it must be from 1 to %d", __func__,
                       count, MOST_THREADS);
    __atomic_store_n(&count_from_host, count, __ATOMIC_RELAXED);
    return DP_OK;
}
