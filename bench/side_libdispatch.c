/* The rows, through libdispatch's public API. side_libtorch.cpp has the same ones. */
#include "side.h"

#include <dlfcn.h>
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHAIN_LENGTH = 128 };

/* One call of a row. Returns a new result, DP_NONE if it has none, or NULL on failure. */
typedef dp_tensor *row_function(dp_tensor *const *t);

static dp_tensor *add(dp_tensor *const *t) {
    return dp_add(t[0], t[1]);
}

static dp_tensor *add_out(dp_tensor *const *t) {
    return dp_add_out(t[2], t[0], t[1]) ? DP_NONE : NULL;
}

static dp_tensor *transpose(dp_tensor *const *t) {
    return dp_transpose(t[0], 0, 1);
}

static dp_tensor *addmm(dp_tensor *const *t) {
    return dp_addmm(t[0], t[1], t[2]);
}

static dp_tensor *mul(dp_tensor *const *t) {
    return dp_mul(t[0], t[1]);
}

static dp_tensor *backward(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *loss = dp_sum(dp_add(dp_mul(t[0], t[1]), t[2]));
    return dp_backward(loss) == DP_OK ? dp_escape(loss) : NULL;
}

static dp_tensor *add_boxed(dp_tensor *const *t) {
    static const dp_op *op;
    if (!op) op = dp_find("aten::add.Tensor");
    const dp_value arguments[] = {dp_tensor_value(t[0]), dp_tensor_value(t[1]), dp_int(1)};
    dp_value result;
    return dp_call(op, arguments, 3, &result, 1) == DP_OK ? result.tensor : NULL;
}

static dp_tensor *mlp_step(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *scores = dp_linear(dp_relu(dp_linear(t[4], t[0], t[1])), t[2], t[3]);
    dp_tensor *loss = dp_cross_entropy_loss(scores, t[5]);
    if (dp_backward(loss) != DP_OK) return NULL;
    DP_NO_GRAD;
    for (int i = 0; i < 4; i++)
        if (dp_zero_grad(dp_sub_ex_(t[i], dp_grad(t[i]), dp_float(0.01))) != DP_OK) return NULL;
    return dp_escape(loss);
}

/* The matrix is made once, as in training. */
static dp_tensor *sparse_product(dp_tensor *const *t) {
    static dp_tensor *matrix;
    if (!matrix) {
        DP_SCOPE;
        const dp_ints shape = DP_INTS(SPARSE_SIDE, SPARSE_SIDE);
        matrix = dp_keep(dp_coalesce(dp_sparse_coo_tensor(t[0], t[1], shape)));
    }
    return dp_mm(matrix, t[2]);
}

/* Every link lives until the scope ends. */
static dp_tensor *chain_in_scope(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *link = t[0];
    for (int i = 0; i < CHAIN_LENGTH; i++) link = dp_add(link, t[1]);
    return dp_escape(link);
}

static dp_tensor *chain_released(dp_tensor *const *t) {
    dp_tensor *link = dp_ref(t[0]);
    for (int i = 0; i < CHAIN_LENGTH; i++) {
        dp_tensor *next = dp_add(link, t[1]);
        dp_release(link);
        link = next;
    }
    return link;
}

static const struct {
    const char *name;
    row_function *function;
} rows[] = {
    {"add", add},
    {"add_out", add_out},
    {"add_broadcast", add},
    {"transpose", transpose},
    {"addmm", addmm},
    {"mul_recorded", mul},
    {"backward", backward},
    {"add_boxed", add_boxed},
    {"mlp_step", mlp_step},
    {"sparse_coo", sparse_product},
    {"sparse_csr", sparse_product},
    {"chain_in_scope", chain_in_scope},
    {"chain_released", chain_released},
};

static row_function *chosen;
static dp_tensor *tensors[MAX_OPERANDS];
static int tensor_count;

static dp_tensor *checked(dp_tensor *tensor) {
    if (!tensor) errx(EXIT_FAILURE, "%s", dp_error_message());
    return tensor;
}

void side_describe(void) {
    printf("libdispatch %d.%d.%d", DP_VERSION_MAJOR, DP_VERSION_MINOR, DP_VERSION_PATCH);
    /* OpenBLAS falls back to slow kernels on a processor that it does not know. */
    const char *(*core_name)(void);
    void *symbol = dlsym(RTLD_DEFAULT, "openblas_get_corename");
    memcpy(&core_name, &symbol, sizeof symbol);
    if (core_name) printf(", OpenBLAS with %s kernels", core_name());
    putchar('\n');
}

void side_prepare(const char *row, const operand *operands, int count) {
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (strcmp(rows[i].name, row) == 0) chosen = rows[i].function;
    if (!chosen) errx(EXIT_FAILURE, "there is no row named '%s'", row);

    for (const operand *given = operands; given < operands + count; given++) {
        DP_SCOPE;
        dp_tensor *tensor =
            dp_from_data(given->values, DP_F32, dp_int_list(given->sizes, given->ndim));
        if (given->kind == PARAMETER) tensor = dp_require_grad(tensor);
        if (given->kind >= LABELS) tensor = dp_to(tensor, (dp_options){.dtype = DP_I64});
        tensors[tensor_count++] = checked(dp_keep(tensor));
    }
}

void side_repeat(int64_t count) {
    for (int64_t i = 0; i < count; i++) dp_release(checked(chosen(tensors)));
}

static void report(const dp_tensor *tensor) {
    const dp_tensor *floats = checked(dp_contiguous(dp_to(tensor, (dp_options){.dtype = DP_F32})));
    report_tensor(dp_sizes(floats).ints, dp_dim(floats), dp_data(floats));
}

void side_report(void) {
    DP_SCOPE;
    const dp_tensor *result = checked(chosen(tensors));
    if (result != DP_NONE) report(result);
    for (int i = 0; i < tensor_count; i++) {
        report(tensors[i]);
        if (dp_has_grad(tensors[i])) report(dp_grad(tensors[i]));
    }
}
