/* The Autograd kernels of cat and split, whose nodes have as many edges or results as their lists.
 */
#include "autograd/node.h"
#include "ops/copy/cat.h"
#include "ops_kernels.h"

static dp_status redispatch_by_name(const char *name, dp_keys keys, const dp_value *arguments,
                                    dp_value *result) {
    DP_BELOW_AUTOGRAD;
    const dp_op *op = dp_find(name);
    DP_TRY(dp_status_of(op));
    return dp_redispatch(op, keys & DP_BACKEND_KEYS, arguments, result);
}

enum { DIM, LENGTHS, LEFT_OUT = -1 };

static void cat_backward(const dp_node *node, const dp_tensor *const *grads,
                         const dp_tensor **input_grads) {
    const int64_t dim = dp_node_saved(node, DIM).integer;
    const dp_ints lengths = dp_node_saved(node, LENGTHS);
    int64_t start = 0;
    for (int i = 0; i < lengths.count; i++) {
        const int64_t length = lengths.ints[i];
        if (dp_node_wants(node, i))
            input_grads[i] = length == LEFT_OUT ? DP_NONE : dp_narrow(grads[0], dim, start, length);
        if (length != LEFT_OUT) start += length;
    }
}

dp_tensor *cat_autograd(dp_tensors tensors, int64_t dim) {
    const dp_value arguments[] = {tensors, dp_int(dim)};
    dp_value result;
    if (redispatch_by_name("aten::cat", dp_keys_of_list(tensors), arguments, &result) != DP_OK)
        return NULL;
    int64_t *lengths = dp_scratch(tensors.count, sizeof *lengths);
    if (!lengths) return NULL;
    for (int i = 0; i < tensors.count; i++)
        lengths[i] =
            dp_cat_should_skip(tensors.tensors[i]) ? LEFT_OUT : dp_size(tensors.tensors[i], dim);

    const dp_node_type type = {"CatBackward0", cat_backward, tensors.count, 1, 2};
    dp_node *node = dp_as_built_in(dp_node_new(&type, tensors.tensors));
    dp_node_save(node, DIM, dp_int(dim));
    dp_node_save(node, LENGTHS, dp_int_list(lengths, tensors.count));
    return dp_node_finish(node, result.tensor);
}

static void split_backward(const dp_node *node, const dp_tensor *const *grads,
                           const dp_tensor **input_grads) {
    input_grads[0] =
        dp_cat(dp_tensor_list(grads, node->type->result_count), dp_node_saved(node, DIM).integer);
}

dp_tensors split_with_sizes_autograd(const dp_tensor *self, dp_ints split_sizes, int64_t dim) {
    const dp_value arguments[] = {dp_tensor_value(self), split_sizes, dp_int(dim)};
    dp_tensors views;
    if (redispatch_by_name("aten::split_with_sizes", dp_keys_of(self), arguments, &views) != DP_OK)
        return dp_failed_list();
    if (views.count == 0) return views;

    const dp_node_type type = {"SplitWithSizesBackward0", split_backward, 1, views.count, 1};
    dp_node *node = dp_as_built_in(dp_node_new(&type, &self));
    dp_node_save(node, DIM, dp_int(dim));
    const bool is_attached = dp_node_is_ready(node) && dp_attach_list(node, 0, views) == DP_OK;
    dp_node_release(node);
    if (!is_attached) return dp_failed_list();
    for (int i = 0; i < views.count; i++) views.tensors[i]->impl->is_multi_output_view = true;
    return views;
}
