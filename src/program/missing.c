/* The error for operators that a program calls and the library lacks. */
#include "program/model.h"

#include "base/error.h"
#include "dispatch/library.h"
#include <stdio.h>
#include <stdlib.h>

static const char *advice_for(const char *name) {
    if (dp_is_built_in_name(name))
        return "For an operator of PyTorch's own, save program.run_decompositions() instead, which "
               "leaves only Core ATen, or write the operator in YAML. A selective build must list "
               "it.";
    if (strstr(name, "::") && !strstr(name, "higher_order::"))
        return "For an operator of your own, register it before the program is loaded: by its "
               "namespace's register function, dp_load_plugin, dp_load_ops or DISPATCH_OPS.";
    return "Of Python's functions and the higher-order operators, a program can have arithmetic, "
           "cond, while_loop, no_grad and autocast. run_decompositions() removes some others, such "
           "as those of vmap.";
}

static void put_list(FILE *text, const dp_model *model) {
    const dp_program_operator *end = model->operators + model->operator_count;
    const char *before = ": ", *advice[3] = {NULL};
    for (const dp_program_operator *each = model->operators; each < end; each++) {
        if (!each->is_missing) continue;
        fprintf(text, "%s%s", before, each->name);
        before = ", ";
        const char **place = advice;
        while (*place && *place != advice_for(each->name)) place++;
        *place = advice_for(each->name);
    }
    fputc('.', text);
    for (int i = 0; i < DP_COUNT(advice) && advice[i]; i++) fprintf(text, " %s", advice[i]);
}

dp_status dp_fail_on_missing_operators(const char *path, const dp_model *model) {
    dp_set_error(DP_ERROR_NOT_FOUND, "%.300s calls %d operator%s missing", path,
                 model->missing_count, model->missing_count == 1 ? " that is" : "s that are");
    char *list = NULL;
    size_t length;
    FILE *text = open_memstream(&list, &length);
    if (text) put_list(text, model);
    if (text && fclose(text) == 0) dp_extend_error(list);
    free(list);
    return DP_ERROR_NOT_FOUND;
}
