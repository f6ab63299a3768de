/* From the JSON of an exported program to a dp_model. The file is not trusted: whatever a run
 * relies on, such as that a value is made before it is used, is checked here. */
#ifndef DP_PROGRAM_PT2_READER_H
#define DP_PROGRAM_PT2_READER_H

#include "program/model.h"
#include "program/pt2/fields.h"
#include "program/pt2/package.h"

typedef struct dp_reader {
    dp_model *model;
    const json_t *document;
    json_t *weights;         /* each name's place among the model's names */
    json_t *symbols;         /* each symbol's variable */
    const dp_module *module; /* of the latest node */
    bool is_decomposed;
} dp_reader;

/* The names of one graph, which no other graph sees. */
typedef struct dp_graph_reader {
    dp_reader *reader;
    const json_t *graph;
    json_t *values; /* for dp_name_value and dp_value_named */
    dp_region *region;
} dp_graph_reader;

static inline dp_arena *dp_arena_of(const dp_graph_reader *scope) {
    return &scope->reader->model->arena;
}

static inline const char *dp_keep_text(dp_model *model, const char *text) {
    return text ? dp_arena_text(&model->arena, text, strlen(text)) : NULL;
}

/* operators.c */

#define DP_HIGHER_ORDER "torch.ops.higher_order."

/* Lists the operators that the graph and its subgraphs call, and counts those that are missing. */
dp_status dp_list_operators(dp_model *model, const json_t *graph);

/* For a target such as "torch.ops.aten.add.Tensor". These give NULL, and DP_CALL_OPERATOR, for any
 * other target. */
const dp_op *dp_operator_for(const char *target);
dp_instruction_kind dp_kind_for(const char *target);

bool dp_is_functionalized(const char *target);

/* Whether a node with this target does nothing that a run needs. */
bool dp_is_left_out(const char *target);

/* weights.c */

/* Describes the model's weights. `entries` gets each storage's, in the package's arena. */
dp_status dp_describe_weights(dp_reader *reader, dp_package *package, const dp_entry ***entries);
dp_status dp_load_storages(dp_program *program, dp_package *package,
                           const dp_entry *const *entries);

/* uses.c */

/* Reads an argument of a node, or an output of a graph. `tags` are those of its parameter, which
 * settle the type of a list. With none, a list keeps its items. */
dp_status dp_read_use(dp_graph_reader *scope, dp_use *use, const json_t *argument, uint32_t tags);

/* Reads a result of a node, or an input of a graph, and makes a value for each name in it. */
dp_status dp_read_definition(dp_graph_reader *scope, dp_use *use, const json_t *argument);

/* The name in an argument that is one tensor or one symbolic number, and otherwise NULL. */
const char *dp_name_in(const json_t *argument);

/* Makes a name stand for a value. */
dp_status dp_name_value(dp_graph_reader *scope, const char *name, int value, bool is_tensor);

/* Its value is DP_NO_VALUE if the name stands for none. */
dp_use dp_value_named(const dp_graph_reader *scope, const char *name);

/* graph.c, calls.c, regions.c, functionalized.c and modules.c */

/* Reads the nodes and the outputs of a graph whose inputs have been named. */
dp_status dp_read_graph(dp_graph_reader *scope);

dp_status dp_read_call(dp_graph_reader *scope, dp_instruction *call, const json_t *inputs,
                       const json_t *outputs);
dp_status dp_read_regions(dp_graph_reader *scope, dp_instruction *instruction, const json_t *inputs,
                          const json_t *outputs);

/* Adds plain nodes to `nodes` that do what an auto_functionalized_v2 node does. */
dp_status dp_lower_functionalized(json_t *nodes, const json_t *node);

/* Sets the reader's `module` to a node's. */
dp_status dp_read_module(dp_reader *reader, const json_t *node);

/* vmap.c. `batched` has the names of the tensors whose batch dimension is hidden. */

bool dp_is_vmap_call(const char *target);
dp_status dp_lower_vmap_call(json_t *nodes, json_t *batched, const json_t *node,
                             const char *target);

/* For any other node. It fails unless the node is right for a whole batch as it is. */
dp_status dp_follow_batches(json_t *batched, const json_t *graph, const json_t *node,
                            const char *target);

/* shapes.c */

/* Describes an input or an output of the main graph. `dimensions` has room for DP_MAX_DIMS. */
dp_status dp_describe_value(const dp_graph_reader *scope, dp_program_value *described,
                            dp_dimension *dimensions, const json_t *argument);

dp_status dp_read_exported_layout(const dp_graph_reader *scope, const dp_exported_layout **layout,
                                  const char *name);

/* guards.c. `places` has, for each leaf of the model's arguments, its input or else -1. */
dp_status dp_read_guards(dp_reader *reader, const int *places, int place_count);

/* trees.c */

typedef dp_status dp_leaf_visitor(void *context, const char *path);

/* Visits in order the leaves of the model's arguments, or of what it returns. A path is such as
 * "batch.ids.0". It visits none if the file has no such tree. */
dp_status dp_visit_arguments(const dp_reader *reader, dp_leaf_visitor *visit, void *context);
dp_status dp_visit_returned(const dp_reader *reader, dp_leaf_visitor *visit, void *context);

/* signature.c */

dp_status dp_read_inputs(dp_graph_reader *scope);
dp_status dp_describe_outputs(dp_graph_reader *scope);

/* For a graph that has been read. */
dp_status dp_check_outputs(const dp_model *model);

#endif
