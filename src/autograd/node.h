/* The autograd graph.
 *
 * A tensor holds its grad_fn, which is the node that made it, and a node holds the nodes that made
 * its inputs. Nothing points the other way: a leaf's AccumulateGrad node keeps the gradient itself,
 * and saved tensors are detached. So there are no cycles, and an autograd graph is freed as soon as
 * nothing refers to it. */
#ifndef DP_AUTOGRAD_NODE_H
#define DP_AUTOGRAD_NODE_H

#include "tensor/tensor.h"
#include <libdispatch/kernel/node.h>
#include <libdispatch/stream.h>

typedef struct dp_edge {
    dp_node *node; /* NULL if the input needs no gradient */
    int output_nr;
    const dp_impl *tensor; /* identifies the input when it is saved; never dereferenced */
} dp_edge;

/* What the gradient of a result must look like. It is the counterpart of PyTorch's
 * InputMetadata. */
typedef struct dp_result_metadata {
    dp_dtype dtype; /* unspecified for a result that needs no gradient */
    dp_device device;
    dp_stream *stream; /* on which it was made; NULL where any will do */
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
} dp_result_metadata;

typedef struct dp_saved_variable {
    dp_value value;
    uint64_t version;  /* a tensor's version counter when it was saved */
    int input, result; /* which of each the tensor is, or -1; see Note [Saved tensors] */
} dp_saved_variable;

/* What one backward asks of a node. */
typedef struct dp_node_call {
    dp_node *node;
    const bool *wanted; /* for each edge */
    bool creates_graph;
} dp_node_call;

/* One allocation, with the arrays following it. */
struct dp_node {
    dp_node_header header;
    const dp_node_type *type;
    int edge_count;
    bool is_broken;   /* something could not be saved */
    bool has_tensors; /* among the saved variables */
    bool has_lists;   /* has saved a list with floats, which cannot get their grad_fn back */
    bool allows_create_graph, allows_shared_grads;
    bool allows_absent_grads; /* takes DP_NONE, and not zeros, for a result that got no gradient */
    uint32_t saved_refcount;  /* see dp_acquire_saved */
    uint64_t topological_nr;  /* see Note [Topological numbers] */
    size_t bytes;
    dp_edge *edges;
    dp_result_metadata *results;
    dp_saved_variable *saved;
    struct dp_hook_link *hooks;
    char *origin;             /* the forward call as text, from malloc; only under DP_CHECK_NAN */
    const dp_node_call *call; /* only in a proxy, from dp_node_proxy */

    const dp_impl *target; /* what an in-place call is overwriting, until the node is attached */
    dp_node *copy_slices;  /* the new grad_fn for the base of `target`, if `target` is a view */
    dp_node *next_dying;
};

static inline dp_node *dp_grad_fn_of(const dp_impl *tensor) {
    return (dp_node *)tensor->grad_fn;
}

static inline uint64_t dp_version_of(const dp_impl *tensor) {
    return __atomic_load_n(&tensor->storage->version_counter, __ATOMIC_RELAXED);
}

static inline bool dp_needs_grad(const dp_tensor *tensor) {
    return dp_is_tensor(tensor) && (dp_keys_of(tensor) & DP_AUTOGRAD_KEYS);
}

/* Note [Topological numbers]
 * A node's number is greater than that of any node behind it, so a search for one node need not
 * look at those with smaller numbers. Each thread numbers its nodes as it makes them, and skips
 * ahead at an edge to another thread's node. So a search leaves out whatever was made before the
 * requested input, even where that input is a leaf. */

/* Gives a new node an edge, whose reference it takes over. */
void dp_set_edge(dp_node *node, int index, dp_edge edge);

/* A node without edges yet, and with `extra` bytes for its type at dp_node_extra. */
dp_node *dp_node_allocate(const dp_node_type *type, int edge_count, size_t extra);

static inline void *dp_node_extra(const dp_node *node) {
    return (node->call ? node->call->node : (dp_node *)node) + 1;
}

/* A proxy of the node, for its backward function to read. The proxy says which gradients this
 * backward wants, while other threads may want other gradients from the node itself. */
static inline dp_node dp_node_proxy(const dp_node_call *call) {
    const dp_node *node = call->node;
    return (dp_node){.type = node->type,
                     .edge_count = node->edge_count,
                     .edges = node->edges,
                     .saved = node->saved,
                     .call = call};
}

/* Allows DP_CREATE_GRAPH and shared gradients, which is right for all of the library's own
 * nodes. */
static inline dp_node *dp_as_built_in(dp_node *node) {
    return dp_node_allow_shared_grads(dp_node_allow_create_graph(node));
}

/* A NotImplemented node, through which backward is an error, since `culprit` has no derivative. It
 * has edges all the same, so that dp_gradients can tell whether it is in the way. */
dp_node *dp_new_not_implemented_node(const char *culprit, dp_tensors inputs, int spare_edges,
                                     int result_count);

/* The edge along which the gradient of `tensor` goes, with a new reference to the node. The tensor
 * must require gradients. */
dp_status dp_gradient_edge(const dp_impl *tensor, dp_edge *edge);

/* The second half of dp_node_new_in_place. */
dp_status dp_prepare_in_place(dp_node *node, const dp_impl *target);

void dp_set_result_metadata(dp_node *node, int index, const dp_impl *tensor);

/* Makes `node`, which is new, the tensor's grad_fn, and stores the tensor's metadata in the
 * node. */
void dp_set_history(dp_impl *tensor, dp_node *node, int index);

/* As dp_set_history, for a tensor whose metadata the node has already. */
void dp_join_history(dp_impl *tensor, dp_node *node, int index);

/* dp_node_attach for each item of a new list: as the results from `first` on. */
dp_status dp_attach_list(dp_node *node, int first, dp_tensors list);

/* Notes which of the saved tensors are this result. */
void dp_find_saved_result(dp_node *node, int index, const dp_impl *result);

/* Fails unless backward can use what the node saved. */
dp_status dp_check_saved_versions(const dp_node *node);

/* A backward holds a reference to a node's saved tensors from the start until the node has run,
 * because another thread may be running through the same autograd graph. Once any backward has
 * released its reference with `frees`, dp_acquire_saved fails, and the last release frees the
 * tensors. */
dp_status dp_acquire_saved(dp_node *node);
void dp_release_saved(dp_node *node, bool frees);

void dp_reset_saved(dp_saved_variable *saved);

#endif
