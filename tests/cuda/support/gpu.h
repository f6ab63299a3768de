/* For tests of ordering on a GPU. They hold a stream up, with a slow kernel or at a gate that the
 * host opens, so that work which fails to wait for the stream reads stale data every time. These
 * helpers call CUDA directly, and bypass the library. */
#ifndef DP_TESTS_CUDA_GPU_H
#define DP_TESTS_CUDA_GPU_H

#include "cuda/support/expect.h"
#include "support/tensors.h"
#include <libdispatch/kernel/cuda.h>

#define assert_cuda(...) assert_ok(DP_CUDA_CHECK(__VA_ARGS__))

/* The first launch of a kernel loads it, which may wait for the whole device, and so hide a missing
 * wait. A race is therefore run twice. `round` is 1 and then 2, so that the values that the first
 * round leaves in cached memory need not be right for the second round. */
#define RACE(name)                                                                                 \
    static void name##_round(int round);                                                           \
    TEST(name) {                                                                                   \
        run_rounds(name##_round);                                                                  \
    }                                                                                              \
    static void name##_round(DP_UNUSED int round)

void run_rounds(void (*body)(int round));

/* These last to the end of the case, or of the round. Then the default stream is current again. */
dp_stream *new_stream(unsigned flags);
dp_stream *enter_new_stream(void);
dp_event *new_event(unsigned flags);
dp_graph *begin_graph(void);

void destroy_graph(dp_graph *graph); /* before the case ends */

static inline cudaStream_t native(const dp_stream *stream) {
    return dp_stream_native(stream);
}

/* Keeps the stream busy with a slow kernel. */
enum { DELAY_MS = 80 };
void delay(const dp_stream *stream);

/* Holds the stream up until the gate is opened, or the case ends. Skips the case under a tool that
 * runs one thing at a time. A host that waits for the stream meanwhile is let go after some
 * seconds, and open_gate then fails. */
void close_gate(const dp_stream *stream);
void open_gate(void);

/* Whether the runtime says that all of the stream's work has run. */
bool is_drained(const dp_stream *stream);

/* Whether the stream still has work pending after far longer than any work here takes by itself. */
bool stays_busy(const dp_stream *stream);

/* Copies one contiguous tensor over another, on the current stream. */
void overwrite(dp_tensor *to, const dp_tensor *from);

/* Fills a contiguous tensor, on the current stream, with bytes that no case expects. */
void poison(dp_tensor *tensor);

/* A float32 tensor in pinned memory. */
dp_tensor *pinned(int64_t count, double value);

/* Every element of a tensor on any device is `value`. */
#define assert_all(tensor, value) check_all(HERE, tensor, value)
void check_all(source_line where, const dp_tensor *tensor, double value);

#endif
