#include "autograd/view.h"

#include "base/lock.h"
#include "ops_kernels.h"

/* Where a view lies in its base. */
typedef struct view_info {
    dp_geometry base, view;
    int64_t offset;
} view_info;

static dp_ints sizes_in(const dp_geometry *geometry) {
    return dp_int_list(geometry->sizes, geometry->ndim);
}

static dp_ints strides_in(const dp_geometry *geometry) {
    return dp_int_list(geometry->strides, geometry->ndim);
}

static int64_t extent_of(const dp_geometry *geometry) {
    return dp_extent(geometry->ndim, geometry->sizes, geometry->strides);
}

static void as_strided_node_backward(const dp_node *node, const dp_tensor *const *grads,
                                     const dp_tensor **input_grads) {
    const view_info *info = dp_node_extra(node);
    input_grads[0] =
        dp_as_strided_backward(grads[0], sizes_in(&info->base), strides_in(&info->base),
                               strides_in(&info->view), info->offset);
}

const dp_node_type dp_as_strided_node_type = {"AsStridedBackward0", as_strided_node_backward, 1, 1,
                                              0};

enum { OLD_BASE, WRITE };

/* Lays the gradient out as the base is, so that the view's sizes, strides and offset apply to it
 * too. */
static void copy_slices_backward(const dp_node *node, const dp_tensor *const *grads,
                                 const dp_tensor **input_grads) {
    const view_info *info = dp_node_extra(node);
    const dp_impl *grad = grads[0]->impl;
    const int64_t extent = extent_of(&info->base);
    dp_tensor *storage = dp_new_tensor(DP_INTS(extent), grad->dtype, grad->device);
    if (extent > grad->numel) storage = dp_zero_(storage); /* the view may reach into the gaps */
    dp_tensor *whole = dp_as_strided(storage, sizes_in(&info->base), strides_in(&info->base));
    if (!dp_copy_(whole, grads[0])) return;
    dp_tensor *written = dp_as_strided_ex(storage, sizes_in(&info->view), strides_in(&info->view),
                                          dp_int(info->offset));
    input_grads[WRITE] = dp_clone(written);
    if (dp_zero_(written)) input_grads[OLD_BASE] = whole;
}

static const dp_node_type copy_slices_node_type = {"CopySlices", copy_slices_backward, 2, 1, 0};

static view_info view_info_of(const dp_impl *view) {
    const dp_impl *base = view->base;
    return (view_info){dp_geometry_of(base), dp_geometry_of(view),
                       view->numel ? (view->data - base->data) / dp_element_size(base->dtype) : 0};
}

/* A node that holds the view's view_info, with its first edge to the base. */
static dp_node *new_view_node(const dp_node_type *type, const dp_impl *view) {
    const dp_impl *base = view->base;
    if (dp_may_overlap_itself(base))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "cannot follow a view of a tensor whose elements overlap");
    dp_node *node = dp_node_allocate(type, type->input_count, sizeof(view_info));
    if (!node) return NULL;
    *(view_info *)dp_node_extra(node) = view_info_of(view);
    dp_edge edge = {0};
    if (base->grad_fn) dp_gradient_edge(base, &edge); /* no view, so it cannot fail */
    dp_set_edge(node, OLD_BASE, edge);
    return dp_as_built_in(node);
}

/* Returns the node that is left over: the view's old grad_fn, or `fresh` if it came too late. */
static dp_node_header *exchange_grad_fn(dp_impl *view, dp_node_header *fresh) {
    DP_LOCKED(DP_LOCK_AUTOGRAD);
    if (!dp_has_stale_grad_fn(view)) return fresh;
    dp_node_header *stale = view->grad_fn;
    view->grad_fn = fresh;
    view->output_nr = 0;
    const dp_impl *base = view->base;
    __atomic_store_n(&view->grad_fn_count, base->grad_fn ? base->grad_fn_count : 0,
                     __ATOMIC_RELEASE);
    return stale;
}

dp_status dp_rebase_history(dp_impl *view) {
    dp_node *node = new_view_node(&dp_as_strided_node_type, view);
    DP_TRY(dp_status_of(node));
    dp_set_result_metadata(node, 0, view);
    dp_node_decref(exchange_grad_fn(view, &node->header));
    return DP_OK;
}

dp_status dp_rebase_written_view(dp_impl *view) {
    dp_node *node = new_view_node(&dp_as_strided_node_type, view);
    DP_TRY(dp_status_of(node));
    dp_set_history(view, node, 0);
    dp_node_release(node);
    return DP_OK;
}

dp_node *dp_new_copy_slices(const dp_impl *view, dp_node *write) {
    const view_info info = view_info_of(view);
    if (info.offset < 0 || info.offset + extent_of(&info.view) > extent_of(&info.base))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "cannot record a write to a view that reaches outside its base");
    dp_node *node = new_view_node(&copy_slices_node_type, view);
    if (!node) return NULL;
    dp_incref(&write->header.refcount);
    dp_set_edge(node, WRITE, (dp_edge){write, 0, NULL});
    return node;
}
