#include "autograd/view.h"

#include <libdispatch/kernel/iter.h>
#include <libdispatch/ops.h>

/* Where a view lies in its base. */
typedef struct window {
    dp_geometry base, view;
    int64_t offset;
} window;

/* A gradient for the base, laid out as the base is, so that the window fits it too. */
static dp_tensor *new_base_grad(const window *place, const dp_tensor *grad) {
    return dp_new_strided(&place->base, grad->impl->dtype, grad->impl->device);
}

static void view_backward(const dp_node *node, const dp_tensor *const *grads,
                          const dp_tensor **input_grads) {
    const window *place = dp_node_extra(node);
    dp_geometry view = place->view;
    const dp_tensor *grad = grads[0];
    for (int dim = 0; dim < view.ndim; dim++) {
        if (view.strides[dim] != 0 || view.sizes[dim] == 1) continue;
        grad = dp_sum_dim_ex(grad, DP_INTS(dim), true, DP_ANY_DTYPE); /* it was expanded */
        view.sizes[dim] = 1;
    }
    dp_tensor *base_grad = dp_zero_(new_base_grad(place, grads[0]));
    if (base_grad && dp_copy_(dp_new_view(base_grad, &view, place->offset), grad))
        input_grads[0] = base_grad;
}

const dp_node_type dp_view_node_type = {"AsStridedBackward0", view_backward, 1, 1, 0};

enum { OLD_BASE, WRITE };

static void update_backward(const dp_node *node, const dp_tensor *const *grads,
                            const dp_tensor **input_grads) {
    const window *place = dp_node_extra(node);
    dp_tensor *base_grad = dp_copy_(new_base_grad(place, grads[0]), grads[0]);
    if (!base_grad) return;
    dp_tensor *written = dp_new_view(base_grad, &place->view, place->offset);
    input_grads[WRITE] = dp_clone(written);
    if (dp_zero_(written)) input_grads[OLD_BASE] = base_grad;
}

static const dp_node_type update_node_type = {"CopySlices", update_backward, 2, 1, 0};

/* A node that knows the window, with its first edge to the base. */
static dp_node *new_window_node(const dp_node_type *type, const dp_impl *view) {
    const dp_impl *base = view->base;
    if (dp_may_overlap_itself(base))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "cannot follow a view of a tensor whose elements overlap");
    dp_node *node = dp_node_allocate(type, type->input_count, sizeof(window));
    if (!node) return NULL;
    *(window *)dp_node_extra(node) =
        (window){dp_geometry_of(base), dp_geometry_of(view),
                 (view->data - base->data) / dp_element_size(base->dtype)};
    if (base->history) dp_edge_of(base, &node->edges[OLD_BASE]); /* no view, so it cannot fail */
    return node;
}

dp_node *dp_new_view_node(const dp_impl *view) {
    dp_node *node = new_window_node(&dp_view_node_type, view);
    if (node) dp_describe_result(node, 0, view);
    return node;
}

dp_node *dp_new_base_update(const dp_impl *view, dp_node *write) {
    dp_node *node = new_window_node(&update_node_type, view);
    if (!node) return NULL;
    dp_add_reference(&write->history.refs);
    node->edges[WRITE] = (dp_edge){write, 0};
    return node;
}
