/* An autograd graph in Graphviz's language. Arrows point the way that the forward values went. */
#include "debug/dot.h"

#include "autograd/accumulate_grad.h"
#include "base/json_escape.h"
#include "base/output.h"
#include "debug/describe.h"
#include "debug/frames.h"
#include "debug/hooks.h"
#include "dispatch/table.h"
#include "tensor/handle.h"
#include <inttypes.h>
#include <libdispatch/internal/glue.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct vertex {
    dp_node *node;
    int64_t number;
    struct vertex *next; /* in the order of discovery */
} vertex;

typedef struct drawing {
    FILE *file;
    void *tree; /* of vertices, by node */
    vertex *first, *last;
} drawing;

static int by_node(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)((const vertex *)a)->node,
                    second = (uintptr_t)((const vertex *)b)->node;
    return (first > second) - (first < second);
}

static void free_vertex(void *each) {
    dp_node_decref(&((vertex *)each)->node->header);
    free(each);
}

static const vertex *vertex_of(drawing *graph, dp_node *node) {
    const vertex wanted = {node, graph->last ? graph->last->number + 1 : 0, NULL};
    vertex *const *known = tfind(&wanted, &graph->tree, by_node);
    if (known) return *known;
    vertex *made = malloc(sizeof *made);
    if (made) *made = wanted;
    if (!made || !tsearch(made, &graph->tree, by_node)) {
        free(made);
        return DP_FAIL_NULL(DP_ERROR_MEMORY, "out of host memory");
    }
    dp_incref(&node->header.refcount);
    *(graph->last ? &graph->last->next : &graph->first) = made;
    return graph->last = made;
}

static dp_text metadata_text(const dp_result_metadata *metadata) {
    return dp_tensor_type_text(metadata->dtype, dp_int_list(metadata->sizes, metadata->ndim));
}

static void put_saved(FILE *file, dp_node *node) {
    DP_PRESERVE_ERROR;
    if (dp_acquire_saved(node) != DP_OK) {
        fputs("\\nhas freed what it saved", file);
        return;
    }
    for (int i = 0; node->has_tensors && i < node->type->saved_count; i++) {
        const dp_tensors saved = dp_tensors_in(&node->saved[i].value);
        for (const dp_tensor *const *each = saved.tensors; each < saved.tensors + saved.count;
             each++)
            if (*each != DP_NONE)
                fprintf(file, "\\nsaves %s",
                        dp_tensor_type_text((*each)->impl->dtype, dp_shape_of((*each)->impl)).text);
    }
    dp_release_saved(node, false);
}

static dp_status put_vertex(drawing *graph, const vertex *self) {
    dp_node *node = self->node;
    fprintf(graph->file, "    n%" PRId64 " [label=\"", self->number);
    if (dp_is_accumulate_grad(node)) {
        fprintf(graph->file, "leaf\\n%s\", fillcolor=lightblue];\n",
                dp_device_text(node->results->device).text);
        return DP_OK;
    }
    dp_put_json_escaped(graph->file, node->type->name);
    put_saved(graph->file, node);
    fputs("\"];\n", graph->file);
    for (const dp_edge *edge = node->edges; edge < node->edges + node->edge_count; edge++) {
        if (!edge->node) continue;
        const vertex *input = vertex_of(graph, edge->node);
        DP_TRY(dp_status_of(input));
        fprintf(graph->file, "    n%" PRId64 " -> n%" PRId64 " [label=\" %s\"];\n", input->number,
                self->number, metadata_text(&edge->node->results[edge->output_nr]).text);
    }
    return DP_OK;
}

static dp_status put_root(drawing *graph, int index, const dp_impl *tensor) {
    dp_edge edge;
    DP_TRY(dp_gradient_edge(tensor, &edge));
    const vertex *maker = vertex_of(graph, edge.node);
    dp_node_decref(&edge.node->header);
    DP_TRY(dp_status_of(maker));
    fprintf(graph->file,
            "    root%d [label=\"%s\", fillcolor=palegreen];\n    n%" PRId64 " -> root%d;\n", index,
            dp_tensor_type_text(tensor->dtype, dp_shape_of(tensor)).text, maker->number, index);
    return DP_OK;
}

static dp_status print_graph(FILE *file, const void *subject) {
    const dp_tensors *roots = subject;
    drawing graph = {.file = file};
    fputs("digraph autograd {\n"
          "    node [shape=box, style=filled, fillcolor=gray92, fontname=Helvetica, fontsize=11];\n"
          "    edge [fontname=Helvetica, fontsize=9];\n",
          file);
    dp_status status = DP_OK;
    for (int i = 0; i < roots->count && status == DP_OK; i++)
        status = put_root(&graph, i, roots->tensors[i]->impl);
    for (const vertex *each = graph.first; each && status == DP_OK; each = each->next)
        status = put_vertex(&graph, each);
    fputs("}\n", file);
    tdestroy(graph.tree, free_vertex);
    return status;
}

dp_status dp_write_dot(const dp_tensor *tensor, const char *path) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    if (!dp_needs_grad(tensor))
        return dp_fail_in(__func__, DP_ERROR_AUTOGRAD,
                          "the tensor does not depend on any that requires gradients");
    const dp_tensors roots = dp_tensor_list(&tensor, 1);
    return dp_status_from(__func__, dp_print_to(path, print_graph, &roots));
}

static const char *_Atomic next_path;

void dp_draw_next_backward(const char *path) {
    next_path = path;
    dp_watch(DP_WATCH_DOT, DP_WATCH_DOT);
}

void dp_watch_backward(dp_tensors roots) {
    const char *path = atomic_exchange(&next_path, NULL);
    if (!path) return;
    dp_watch(DP_WATCH_DOT, 0);
    DP_PRESERVE_ERROR;
    if (dp_print_to(path, print_graph, &roots) != DP_OK) dp_warn_about_variable("DISPATCH_DOT");
}
