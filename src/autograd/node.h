/* The graph.
 *
 * A tensor holds the node that made it, and a node holds the nodes that made its inputs. Nothing
 * points the other way: a leaf's node keeps the gradient itself, and saved tensors are detached. So
 * there are no cycles, and a graph goes as soon as nothing refers to it. */
#ifndef DP_AUTOGRAD_NODE_H
#define DP_AUTOGRAD_NODE_H

#include "tensor/tensor.h"
#include <libdispatch/kernel/node.h>
#include <libdispatch/stream.h>

typedef struct dp_edge {
    dp_node *node; /* NULL if the input needs no gradient */
    int output;
    const dp_impl *tensor; /* the input, to know it by when it is saved; never followed */
} dp_edge;

/* What the gradient of a result must look like. */
typedef struct dp_result_form {
    dp_dtype dtype; /* unspecified for a result that needs no gradient */
    dp_device device;
    dp_stream *stream; /* on which it was made; NULL where any will do */
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
} dp_result_form;

typedef struct dp_saved {
    dp_value value;
    uint64_t version;  /* of a tensor, when it was saved */
    int input, result; /* which of the node's a tensor was, or -1; see Note [Saved tensors] */
} dp_saved;

/* What one backward asks of a node. */
typedef struct dp_pass {
    dp_node *node;
    const bool *wanted; /* for each edge */
    bool creates_graph;
} dp_pass;

/* One allocation, with the arrays following it. */
struct dp_node {
    dp_history history;
    const dp_node_type *type;
    int edge_count;
    bool is_broken;   /* something could not be saved */
    bool has_tensors; /* among the saved */
    bool has_lists;   /* of tensors, whose items cannot be given their history back */
    bool allows_create_graph, allows_shared_grads;
    uint32_t holds;  /* on the saved tensors; see dp_hold_saved */
    uint64_t number; /* see Note [Topological numbers] */
    size_t bytes;
    dp_edge *edges;
    dp_result_form *results;
    dp_saved *saved;
    struct dp_hook_link *hooks;
    char *origin; /* words for the forward call, from malloc; NULL unless a check wants them */
    const dp_pass *pass; /* only in a stand-in, from dp_node_in_pass */

    const dp_impl *target; /* what an in-place call is overwriting, until the node is attached */
    dp_node *base_update;  /* the history for the base of that, if it is a view */
    dp_node *next_dying;
};

static inline dp_node *dp_node_of(const dp_impl *tensor) {
    return (dp_node *)tensor->history;
}

static inline uint64_t dp_version_of(const dp_impl *tensor) {
    return __atomic_load_n(&tensor->storage->version, __ATOMIC_RELAXED);
}

static inline bool dp_needs_grad(const dp_tensor *tensor) {
    return dp_is_tensor(tensor) && (dp_keys_of(tensor) & DP_AUTOGRAD_KEYS);
}

/* Note [Topological numbers]
 * A node's number is greater than that of any node behind it, so a search for one node need not
 * look at those with lesser numbers. Each thread numbers its nodes as it makes them, and skips
 * ahead at an edge to another thread's. So a search leaves out whatever was made before its goal,
 * even where the goal is a leaf. */

/* Gives a new node an edge, whose reference it takes over. */
void dp_set_edge(dp_node *node, int index, dp_edge edge);

/* A node without edges yet, and with `extra` bytes for its type at dp_node_extra. */
dp_node *dp_node_allocate(const dp_node_type *type, int edge_count, size_t extra);

static inline void *dp_node_extra(const dp_node *node) {
    return (node->pass ? node->pass->node : (dp_node *)node) + 1;
}

/* A stand-in for the node's backward function to read. Other threads may ask other things of the
 * node itself meanwhile. */
static inline dp_node dp_node_in_pass(const dp_pass *pass) {
    const dp_node *node = pass->node;
    return (dp_node){.type = node->type,
                     .edge_count = node->edge_count,
                     .edges = node->edges,
                     .saved = node->saved,
                     .pass = pass};
}

/* Makes both promises of <libdispatch/kernel/node.h>, which hold for all of the library's nodes. */
static inline dp_node *dp_as_built_in(dp_node *node) {
    return dp_node_allow_shared_grads(dp_node_allow_create_graph(node));
}

/* A node through which backward is an error, since `culprit` has no derivative. It has edges all
 * the same, so that dp_gradients can tell whether it is in the way. */
dp_node *dp_new_dead_end(const char *culprit, dp_tensors inputs, int spare_edges, int result_count);

/* Where the gradient of a tensor that needs one goes, with a reference to the node. */
dp_status dp_edge_of(const dp_impl *tensor, dp_edge *edge);

/* The second half of dp_node_new_in_place. */
dp_status dp_prepare_in_place(dp_node *node, const dp_impl *target);

void dp_describe_result(dp_node *node, int index, const dp_impl *tensor);

/* Replaces the tensor's history with a result of `node`, which is new and learns its form. */
void dp_set_history(dp_impl *tensor, dp_node *node, int index);

/* Likewise, for a tensor of the form that the node knows already. */
void dp_join_history(dp_impl *tensor, dp_node *node, int index);

/* dp_node_attach for each item of a new list: as the results from `first` on. */
dp_status dp_attach_list(dp_node *node, int first, dp_tensors list);

/* Notes which of the saved tensors are this result. */
void dp_find_saved_result(dp_node *node, int index, const dp_impl *result);

/* Fails unless backward can use what the node saved. */
dp_status dp_check_saved(const dp_node *node);

/* A backward holds a node's saved tensors from its plan until the node has run, since another
 * thread may be running through the same graph. Once any has spent them no new hold is given, and
 * the last to let go frees them. */
dp_status dp_hold_saved(dp_node *node);
void dp_let_go_of_saved(dp_node *node, bool spends);

void dp_forget_saved(dp_saved *saved);

#endif
