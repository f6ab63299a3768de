#include "autograd/view.h"

#include "base/lock.h"
#include "ops_kernels.h"

/* Where a view lies in its base. */
typedef struct window {
    dp_geometry base, view;
    int64_t offset;
} window;

static dp_ints sizes_in(const dp_geometry *geometry) {
    return dp_int_list(geometry->sizes, geometry->ndim);
}

static dp_ints strides_in(const dp_geometry *geometry) {
    return dp_int_list(geometry->strides, geometry->ndim);
}

static int64_t extent_of(const dp_geometry *geometry) {
    return dp_extent(geometry->ndim, geometry->sizes, geometry->strides);
}

static void view_backward(const dp_node *node, const dp_tensor *const *grads,
                          const dp_tensor **input_grads) {
    const window *place = dp_node_extra(node);
    input_grads[0] =
        dp_as_strided_backward(grads[0], sizes_in(&place->base), strides_in(&place->base),
                               strides_in(&place->view), place->offset);
}

const dp_node_type dp_view_node_type = {"AsStridedBackward0", view_backward, 1, 1, 0};

enum { OLD_BASE, WRITE };

/* Lays the gradient out as the base is, so that the window fits it too. */
static void update_backward(const dp_node *node, const dp_tensor *const *grads,
                            const dp_tensor **input_grads) {
    const window *place = dp_node_extra(node);
    const dp_impl *grad = grads[0]->impl;
    const int64_t extent = extent_of(&place->base);
    dp_tensor *storage = dp_new_tensor(DP_INTS(extent), grad->dtype, grad->device);
    if (extent > grad->numel) storage = dp_zero_(storage); /* the view may reach into the gaps */
    dp_tensor *whole = dp_as_strided(storage, sizes_in(&place->base), strides_in(&place->base));
    if (!dp_copy_(whole, grads[0])) return;
    dp_tensor *written = dp_as_strided_ex(storage, sizes_in(&place->view), strides_in(&place->view),
                                          dp_int(place->offset));
    input_grads[WRITE] = dp_clone(written);
    if (dp_zero_(written)) input_grads[OLD_BASE] = whole;
}

static const dp_node_type update_node_type = {"CopySlices", update_backward, 2, 1, 0};

static window window_of(const dp_impl *view) {
    const dp_impl *base = view->base;
    return (window){dp_geometry_of(base), dp_geometry_of(view),
                    view->numel ? (view->data - base->data) / dp_element_size(base->dtype) : 0};
}

/* A node that knows the window, with its first edge to the base. */
static dp_node *new_window_node(const dp_node_type *type, const dp_impl *view) {
    const dp_impl *base = view->base;
    if (dp_may_overlap_itself(base))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "cannot follow a view of a tensor whose elements overlap");
    dp_node *node = dp_node_allocate(type, type->input_count, sizeof(window));
    if (!node) return NULL;
    *(window *)dp_node_extra(node) = window_of(view);
    dp_edge edge = {0};
    if (base->history) dp_edge_of(base, &edge); /* no view, so it cannot fail */
    dp_set_edge(node, OLD_BASE, edge);
    return dp_as_built_in(node);
}

/* Returns the history that is left over: the view's old one, or `fresh` if it came too late. */
static dp_history *exchange_history(dp_impl *view, dp_history *fresh) {
    DP_LOCKED(DP_LOCK_GRAPH);
    if (!dp_is_behind_base(view)) return fresh;
    dp_history *stale = view->history;
    view->history = fresh;
    view->output = 0;
    const dp_impl *base = view->base;
    __atomic_store_n(&view->history_count, base->history ? base->history_count : 0,
                     __ATOMIC_RELEASE);
    return stale;
}

dp_status dp_catch_up(dp_impl *view) {
    dp_node *node = new_window_node(&dp_view_node_type, view);
    DP_TRY(dp_status_of(node));
    dp_describe_result(node, 0, view);
    dp_release_history(exchange_history(view, &node->history));
    return DP_OK;
}

dp_status dp_rebase(dp_impl *view) {
    dp_node *node = new_window_node(&dp_view_node_type, view);
    DP_TRY(dp_status_of(node));
    dp_set_history(view, node, 0);
    dp_node_release(node);
    return DP_OK;
}

dp_node *dp_new_base_update(const dp_impl *view, dp_node *write) {
    const window place = window_of(view);
    if (place.offset < 0 || place.offset + extent_of(&place.view) > extent_of(&place.base))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "cannot record a write to a view that reaches outside its base");
    dp_node *node = new_window_node(&update_node_type, view);
    if (!node) return NULL;
    dp_add_reference(&write->history.refs);
    dp_set_edge(node, WRITE, (dp_edge){write, 0, NULL});
    return node;
}
