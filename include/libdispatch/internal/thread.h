/* The state of one thread, and which debugging tools are on. */
#ifndef LIBDISPATCH_INTERNAL_THREAD_H
#define LIBDISPATCH_INTERNAL_THREAD_H

#include <libdispatch/dispatch.h>
#include <libdispatch/kernel/compiler.h>

DP_BEGIN_C

/* Initial-exec storage is the fastest to reach. A library that is opened with dlopen gets a little
 * of it from glibc, and none from musl. */
#ifdef __GLIBC__
#define DP_FAST_TLS __attribute__((tls_model("initial-exec")))
#else
#define DP_FAST_TLS
#endif

/* This structure is visible only so that dispatch can be inlined.
 *
 * Initial-exec storage is scarce, so this stays within 104 bytes, and anything larger hangs off it.
 * All zeros is a valid state, which is how a new thread starts. */
typedef struct dp_thread {
    dp_keys included, excluded;
    dp_tensor *newest_handle; /* of the handles that this thread's scopes hold */
    struct dp_cache *cache;
    struct dp_quarantine *quarantine;
    struct dp_failure *failure;
    struct dp_current_streams *streams;
    struct dp_frame *frame;                       /* the innermost, while a debugging tool is on */
    struct dp_random_state *opcheck_random_state; /* replaces every generator's in dp_opcheck */
    struct dp_span_stack *spans;                  /* what a profile has open; from malloc */
    int32_t scope_depth;
    uint32_t scopes; /* identifies these scopes as a handle's owner; 0 until it is needed */
    dp_status error;
    uint32_t error_count;  /* tells a new failure from an earlier failure */
    uint32_t autocast;     /* four bits of dtype for each type of device */
    int16_t nesting;       /* of kernels from outside the library */
    bool expects_failures; /* in dp_opcheck, whose calls no tool is to report */
    bool is_quiet;         /* in a debugging tool's own calls */
} dp_thread;

/* Its symbol carries the ABI version, and each file that includes this refers to it. So the loader
 * refuses code that was compiled for other structures, which would misread them in silence. */
#define dp_this_thread DP_PASTE(dp_thread_of_abi_version_, DP_ABI_VERSION)
DP_API extern __thread dp_thread dp_this_thread DP_FAST_TLS;

__attribute__((used)) static dp_thread *dp_require_abi_version(void) {
    return &dp_this_thread;
}

/* A bit for each debugging tool that is on. */
DP_API extern unsigned dp_watching;
enum { DP_WATCH_PATHS = 1 };
DP_API DP_COLD void dp_note_watched_path(const char *words);

static inline bool dp_is_watching(unsigned tools) {
    return DP_UNLIKELY(__atomic_load_n(&dp_watching, __ATOMIC_RELAXED) & tools);
}

DP_END_C

#endif
