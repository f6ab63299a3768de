/* CUDA graphs: capturing a device's work once, to replay it at the cost of one launch.
 *
 *     dp_graph *graph = dp_graph_begin(dp_cuda(0));
 *     dp_tensor *y = model(x);            // recorded, and not run
 *     status = dp_graph_end(graph);
 *     status = dp_graph_replay(graph);    // reads x as it is now, and writes y
 *
 * A dp_graph is always a CUDA graph, or another backend's counterpart, and never an autograd graph.
 *
 * A replay repeats the kernels, at the same addresses. Numbers, shapes and whatever the host or the
 * CPU computed stay as they were at the capture; random operators generate new numbers. */
#ifndef LIBDISPATCH_GRAPH_H
#define LIBDISPATCH_GRAPH_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

typedef struct dp_graph dp_graph;

/* Waits for the device, empties its cache, and gives this thread a current stream whose work is
 * recorded. Another stream joins the capture by waiting for a stream that is in it. Other threads
 * go on as usual, on streams that have not joined.
 *
 * A call that cannot be recorded, such as one that waits for a value, fails with
 * DP_ERROR_UNSUPPORTED, and the capture goes on without it. */
DP_API DP_MUST_USE dp_graph *dp_graph_begin(dp_device device);

/* Ends the capture. Call it on the thread that began the capture. That thread gets its previous
 * current stream back, even after a failure. The captured work ends with a wait for every stream
 * that joined. */
DP_API DP_MUST_USE dp_status dp_graph_end(dp_graph *graph);

/* Enqueues the work on the current stream, after the graph's earlier replays. */
DP_API DP_MUST_USE dp_status dp_graph_replay(dp_graph *graph);

/* Until it is destroyed, a CUDA graph keeps alive the memory of each tensor that it uses, and the
 * generators. Tensors made in the capture outlive the CUDA graph. This call waits for the replays,
 * and first ends the capture if the calling thread is still making it. NULL is ignored. */
DP_API void dp_graph_destroy(dp_graph *graph);

/* Whether this thread is between dp_graph_begin and dp_graph_end. */
DP_API bool dp_is_capturing(void);

DP_END_C

#endif
