/* Note [CPU affinity]
 * Linux keeps an affinity mask for each thread, and none for a process. A host that pins a thread,
 * even the main thread, means to pin that thread alone. So the library takes the main thread's mask
 * at load time, which is the mask that taskset or a job launcher set. It adds any processors that
 * the main thread has gained by the time the mask is first used.
 *
 * A forked child is another process, and is often pinned to its part of the machine as it starts.
 * So a child uses only the mask of its own main thread. */
#include "cpu/common/processors.h"

#include "cpu/common/cgroup.h"
#include <libdispatch/kernel/base.h>
#include <sched.h>
#include <unistd.h>

enum { MAX_PROCESSORS = 8192 }; /* Linux refuses a set with less room than it has processors */

static struct processors {
    pthread_once_t once;
    int count;
    cpu_set_t set[MAX_PROCESSORS / CPU_SETSIZE];
} known = {.once = PTHREAD_ONCE_INIT};

static void add_main_thread_affinity(void) {
    cpu_set_t set[DP_COUNT(known.set)];
    if (sched_getaffinity(getpid(), sizeof set, set) == 0)
        CPU_OR_S(sizeof set, known.set, known.set, set);
}

static void reset_after_fork(void) {
    known = (struct processors){.once = PTHREAD_ONCE_INIT};
}

__attribute__((constructor)) static void record_affinity_at_load(void) {
    add_main_thread_affinity();
    pthread_atfork(NULL, NULL, reset_after_fork);
}

static void count_processors(void) {
    add_main_thread_affinity();
    const int allowed = CPU_COUNT_S(sizeof known.set, known.set);
    known.count = (int)dp_max_i64(dp_min_i64(allowed, dp_cpu_quota()), 1);
}

int dp_processor_count(void) {
    pthread_once(&known.once, count_processors);
    return known.count;
}

void dp_unpin(pthread_t thread) {
    pthread_once(&known.once, count_processors);
    /* If a sandbox refuses, the thread still works where it is. */
    pthread_setaffinity_np(thread, sizeof known.set, known.set);
}
