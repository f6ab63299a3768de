/* Note [The process's processors]
 * Linux keeps an affinity for each thread, and none for a process. A host may pin any thread, the
 * main one too, and means that thread alone. So the process's processors are those that its main
 * thread had as the library was loaded, which is what taskset or a job's launcher gave it, with
 * any that the main thread has gained when they are first asked for.
 *
 * A forked child is another process, and is often pinned to its share of the machine as it starts.
 * It has only those of its own main thread. */
#include "cpu/common/processors.h"

#include "cpu/common/cgroup.h"
#include <libdispatch/kernel/base.h>
#include <sched.h>
#include <unistd.h>

enum { MOST_PROCESSORS = 8192 }; /* Linux refuses a set with less room than it has processors */

static struct processors {
    pthread_once_t once;
    int count;
    cpu_set_t set[MOST_PROCESSORS / CPU_SETSIZE];
} known = {.once = PTHREAD_ONCE_INIT};

static void add_those_of_main_thread(void) {
    cpu_set_t set[DP_COUNT(known.set)];
    if (sched_getaffinity(getpid(), sizeof set, set) == 0)
        CPU_OR_S(sizeof set, known.set, known.set, set);
}

static void forget(void) {
    known = (struct processors){.once = PTHREAD_ONCE_INIT};
}

__attribute__((constructor)) static void note_at_load(void) {
    add_those_of_main_thread();
    pthread_atfork(NULL, NULL, forget);
}

static void count_processors(void) {
    add_those_of_main_thread();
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
