/* Where time and memory go.
 *
 *     status = dp_profile_start(0);
 *     train();
 *     dp_profile *profile = dp_profile_stop();
 *     status = dp_profile_write_table(profile, NULL, DP_BY_TIME, 20);
 *     dp_profile_destroy(profile);
 */
#ifndef LIBDISPATCH_PROFILE_H
#define LIBDISPATCH_PROFILE_H

#include <libdispatch/error.h>

DP_BEGIN_C

typedef struct dp_profile dp_profile;

/* Flags of dp_profile_start. */
enum {
    DP_PROFILE_TIMELINE = 1, /* keep each call too, and not only the sums */
    DP_PROFILE_EVENTS = 2,   /* time a GPU by events, and leave CUPTI to another tool */
};

/* Starts to record the calls of all threads. There is one recording at a time, so a recording that
 * DISPATCH_PROFILE started ends here, and writes its report. */
DP_API DP_MUST_USE dp_status dp_profile_start(unsigned flags);

/* Ends the recording, and waits for the devices that it has used. Calls that are still running on
 * other threads are left out. No scope owns the result. */
DP_API DP_MUST_USE dp_profile *dp_profile_stop(void);

/* NULL is ignored. */
DP_API void dp_profile_destroy(dp_profile *profile);

/* Later releases may add kinds, and members at the end of a row. */
typedef enum dp_row_kind {
    DP_ROW_OPERATOR = 1,
    DP_ROW_NODE,   /* an autograd node, in backward */
    DP_ROW_RANGE,  /* a range of the host's, or the replay of a CUDA graph */
    DP_ROW_KERNEL, /* these two need CUPTI */
    DP_ROW_COPY,
    DP_ROW_MODULE, /* of a program, by PyTorch's name for it */
} dp_row_kind;

/* Sums over the calls of one name. All but `cpu_self` include what those calls called. */
typedef struct dp_profile_row {
    const char *name;
    dp_row_kind kind;
    int64_t calls;
    int64_t cpu_total, cpu_self, device_total; /* in nanoseconds */
    int64_t cpu_bytes, device_bytes;           /* of new tensors, whether or not they lasted */
    int64_t cpu_peak, device_peak; /* not sums: the most bytes in use after a call made a tensor */
} dp_profile_row;

/* The row at `index`, counting from 0, or NULL past the last row. Rows last as long as the
 * profile. */
DP_API const dp_profile_row *dp_profile_row_at(const dp_profile *profile, int index);

/* How many records a profile has dropped to keep its memory bounded. The table and the timeline say
 * what was dropped. */
DP_API int64_t dp_profile_dropped(const dp_profile *profile);

typedef enum dp_row_order {
    DP_BY_TIME, /* the greater of the two totals */
    DP_BY_CPU_TOTAL,
    DP_BY_CPU_SELF,
    DP_BY_DEVICE_TOTAL,
    DP_BY_CALLS,
    DP_BY_MEMORY,
    DP_BY_PEAK,
} dp_row_order;

/* Writes the `row_limit` largest rows, or all rows if `row_limit` is 0. A NULL `path` means
 * standard error. */
DP_API dp_status dp_profile_write_table(const dp_profile *profile, const char *path,
                                        dp_row_order order, int row_limit);

/* The same table, of the modules of programs, which dp_profile_write_table leaves out. */
DP_API dp_status dp_profile_write_modules(const dp_profile *profile, const char *path,
                                          dp_row_order order, int row_limit);

/* A Chrome trace, which Perfetto opens. It needs DP_PROFILE_TIMELINE. */
DP_API dp_status dp_profile_write_timeline(const dp_profile *profile, const char *path);

/* Gives operators, nodes and ranges to NVTX, for NVIDIA's profilers. */
DP_API dp_status dp_set_nvtx(bool enabled);

/* A range of this thread's work, under a name that is copied. Ranges nest, and a pop with none open
 * is ignored. A range that a kernel or a hook leaves open ends when that kernel or hook returns.
 * Ranges do nothing unless a profile or NVTX is on. */
DP_API void dp_range_push(const char *name);
DP_API void dp_range_pop(void);

static inline void dp_range_pop_at(const int *unused) {
    (void)unused;
    dp_range_pop();
}

/* `DP_RANGE("name");` is a range to the end of the block. */
#define DP_RANGE(name) DP_GUARD(int, (dp_range_push(name), 0), dp_range_pop_at)

DP_END_C

#endif
