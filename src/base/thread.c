/* The state of one thread, and its end. */
#include "base/thread.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include <libdispatch/autograd.h>
#include <libdispatch/internal/table.h>
#include <libdispatch/scope.h>
#include <libdispatch/thread_state.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(sizeof(dp_thread) <= 104, "more initial-exec storage than dlopen is sure to find");

__thread dp_thread dp_this_thread DP_FAST_TLS;

static pthread_key_t exit_key;
static bool has_exit_key;

/* Frees the state that dp_thread_state_swap exchanges. The memory caches belong to the system's
 * thread, and stay. */
static void end_state(void) {
    dp_hooks.end_scopes(0);
    dp_hooks.drop_own_streams();
    free(dp_this_thread.failure);
    dp_this_thread.failure = NULL;
    free(dp_this_thread.spans);
    dp_this_thread.spans = NULL;
}

static void end_thread(void *unused) {
    (void)unused;
    end_state();
    dp_drop_cache();
    dp_hooks.leave_quarantine();
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
}

bool dp_clean_up_at_thread_exit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    return has_exit_key && pthread_setspecific(exit_key, &dp_this_thread) == 0;
}

void dp_number_scopes(dp_thread *thread) {
    static uint32_t latest;
    while (!thread->scopes || thread->scopes >= DP_OWNED_BY_LIST)
        thread->scopes = __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED);
}

int dp_system_thread_id(void) {
    return (int)syscall(SYS_gettid); /* glibc has no gettid before 2.30 */
}

struct dp_thread_state {
    dp_thread thread;
};

dp_thread_state *dp_thread_state_create(void) {
    return dp_result_from(__func__, dp_alloc_record(sizeof(dp_thread_state)));
}

dp_status dp_thread_state_swap(dp_thread_state *state) {
    if (!state) return dp_fail_on_null(__func__, "state");
    dp_thread incoming = state->thread;
    incoming.cache = dp_this_thread.cache;
    incoming.quarantine = dp_this_thread.quarantine;
    dp_number_scopes(&incoming);
    state->thread = dp_this_thread;
    dp_this_thread = incoming;
    return DP_OK;
}

void dp_thread_state_destroy(dp_thread_state *state) {
    if (!state) return;
    /* These point into a stack that may have gone. */
    state->thread.frame = NULL;
    state->thread.opcheck_random_state = NULL;
    dp_thread_state_swap(state);
    end_state();
    dp_thread_state_swap(state);
    free(state);
}

#define OWN_KEYS                                                                                   \
    (DP_BACKEND_KEYS | DP_RELEASED_KEY | DP_KEY_BIT(DP_KEY_CAPTURE) | DP_KEY_BIT(DP_KEY_READ_ONLY))

dp_keys dp_included_keys(void) {
    return dp_this_thread.included & ~OWN_KEYS;
}

dp_keys dp_excluded_keys(void) {
    return dp_this_thread.excluded;
}

dp_keys dp_set_included_keys(dp_keys keys) {
    const dp_keys previous = dp_included_keys();
    dp_this_thread.included = (dp_this_thread.included & OWN_KEYS) | (keys & ~OWN_KEYS);
    return previous;
}

dp_keys dp_set_excluded_keys(dp_keys keys) {
    const dp_keys previous = dp_this_thread.excluded;
    dp_this_thread.excluded = keys & ~OWN_KEYS;
    return previous;
}

bool dp_grad_enabled(void) {
    return (dp_this_thread.excluded & DP_AUTOGRAD_KEYS) != DP_AUTOGRAD_KEYS;
}

bool dp_set_grad_enabled(bool enabled) {
    const bool previous = dp_grad_enabled();
    if (enabled) dp_this_thread.excluded &= ~DP_AUTOGRAD_KEYS;
    else dp_this_thread.excluded |= DP_AUTOGRAD_KEYS;
    return previous;
}
