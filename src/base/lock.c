#include "base/lock.h"

#include <pthread.h>

static pthread_mutex_t mutexes[DP_LOCK_COUNT];

static __thread int plugin_depth;

uint32_t dp_fork_generation = 1;

static void take_all(void) {
    for (dp_lock lock = 0; lock < DP_LOCK_COUNT; lock++) dp_take_lock(lock);
}

static void drop_all(void) {
    for (dp_lock lock = 0; lock < DP_LOCK_COUNT; lock++) dp_drop_lock(&lock);
}

static void start_child(void) {
    dp_fork_generation++;
    drop_all();
}

static void prepare(void) {
    for (int lock = 0; lock < DP_LOCK_COUNT; lock++) pthread_mutex_init(&mutexes[lock], NULL);
    /* A forked child would wait for ever on a lock that some other thread of its parent held. */
    pthread_atfork(take_all, drop_all, start_child);
}

dp_lock dp_take_lock(dp_lock lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    if (lock != DP_LOCK_PLUGINS || plugin_depth++ == 0) pthread_mutex_lock(&mutexes[lock]);
    return lock;
}

void dp_drop_lock(const dp_lock *lock) {
    if (*lock != DP_LOCK_PLUGINS || --plugin_depth == 0) pthread_mutex_unlock(&mutexes[*lock]);
}
