/* A node's `nn_module_stack` has "key,path,class" for each module around it, from the outermost,
 * with semicolons between them. */
#include "program/pt2/reader.h"

/* Each is a frame on the stack while a debugging tool is on. The innermost module is always kept.
 */
enum { DEEPEST = 12 };

/* Nodes in a row share the modules that they have in common, which is how a run groups them. */
static const dp_module *reusable(const dp_module *previous, const dp_module *parent,
                                 const char *path, size_t length) {
    while (previous && previous->parent != parent) previous = previous->parent;
    return previous && strlen(previous->name) == length && memcmp(previous->name, path, length) == 0
               ? previous
               : NULL;
}

dp_status dp_read_module(dp_reader *reader, const json_t *node) {
    const char *rest =
        json_string_value(json_object_get(json_object_get(node, "metadata"), "nn_module_stack"));
    const dp_module *module = NULL;
    for (int depth = 0; rest && (rest = strchr(rest, ','));) {
        const char *path = rest + 1;
        const size_t length = strcspn(path, ",");
        rest = strchr(path + length, ';');
        if (length == 0 || (depth++ >= DEEPEST - 1 && rest)) continue;
        const dp_module *known = reusable(reader->module, module, path, length);
        if (!known) {
            dp_module *made;
            DP_TRY(DP_NEW_ITEMS(&reader->model->arena, made, 1));
            *made = (dp_module){dp_arena_text(&reader->model->arena, path, length), module};
            DP_TRY(dp_status_of(made->name));
            known = made;
        }
        module = known;
    }
    reader->module = module;
    return DP_OK;
}
