/* The operators that change a tensor's own geometry or history, and not its elements. */
#include "autograd/accumulate_grad.h"
#include "ops_kernels.h"

/* Makes `self` what `view` is, which has just been made of it. */
static dp_tensor *become(dp_tensor *self, const dp_tensor *view) {
    if (!view) return NULL;
    dp_impl *impl = self->impl;
    if (dp_needs_grad(self) && (dp_is_leaf(impl->base ? impl->base : impl) || !dp_grad_enabled()))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "self requires gradients, so as a leaf, as a view of one or under "
                            "DP_NO_GRAD it cannot change shape; use the plain variant");
    dp_set_geometry_from(impl, view->impl);
    if (view->impl->grad_fn)
        dp_join_history(impl, dp_grad_fn_of(view->impl), view->impl->output_nr);
    return self;
}

dp_tensor *as_strided_inplace(dp_tensor *self, dp_ints size, dp_ints stride,
                              dp_scalar storage_offset) {
    const dp_impl *impl = self->impl;
    const bool may_have_views = !impl->base && !dp_refcount_is_one(&impl->refcount);
    const dp_tensor *view = dp_as_strided_ex(self, size, stride, storage_offset);
    /* Their gradients pass through its elements; and as an empty `out` it would drop their storage.
     */
    if (view && may_have_views && (dp_needs_grad(self) || (impl->numel && !view->impl->numel)))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "self has views or other handles, which depend on the elements that it "
                            "covers; use as_strided");
    return become(self, view);
}

dp_tensor *t_inplace(dp_tensor *self) {
    return become(self, dp_t(self));
}

dp_tensor *transpose_inplace(dp_tensor *self, int64_t dim0, int64_t dim1) {
    return become(self, dp_transpose(self, dim0, dim1));
}

dp_tensor *squeeze_dim_inplace(dp_tensor *self, int64_t dim) {
    return become(self, dp_squeeze_dim(self, dim));
}

dp_tensor *squeeze_dims_inplace(dp_tensor *self, dp_ints dim) {
    return become(self, dp_squeeze_dims(self, dim));
}

dp_tensor *unsqueeze_inplace(dp_tensor *self, int64_t dim) {
    return become(self, dp_unsqueeze(self, dim));
}

dp_tensor *detach_inplace(dp_tensor *self) {
    dp_impl *impl = self->impl;
    if (impl->base)
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "self is a view, whose history is its base's; use detach");
    dp_node_header *grad_fn = impl->grad_fn;
    /* Unless an autograd key has brought it here, this call is about to be counted as a write. */
    const uint64_t version = dp_version_of(impl);
    if (grad_fn || (impl->grad_fn_count && impl->detached_version == version))
        impl->detached_version = version + !(grad_fn && dp_grad_enabled());
    impl->grad_fn = NULL;
    impl->keys &= ~DP_AUTOGRAD_KEYS;
    impl->unrecorded_keys = 0;
    dp_node_decref(grad_fn);
    return self;
}
