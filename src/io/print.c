/* dp_print. */
#include "base/error.h"
#include "ops/sparse/sparse.h"
#include "tensor/handle.h"
#include <libdispatch/libdispatch.h>
#include <stdio.h>

enum {
    MOST_UNABRIDGED = 1000, /* elements */
    EDGE = 3,               /* indices shown at each end of an abridged dimension */
    ELEMENT_SIZE = 32,
};

typedef struct printer {
    const dp_impl *tensor; /* on the CPU */
    FILE *stream;          /* NULL on the pass that only measures */
    int width;             /* of the widest element */
} printer;

static void print_element(printer *page, const char *element) {
    const dp_scalar value = dp_load_scalar(element, page->tensor->dtype);
    char text[ELEMENT_SIZE] = "";
    if (value.tag == DP_TAG_FLOAT) dp_append(text, sizeof text, "%g", value.real);
    else dp_append(text, sizeof text, "%s", dp_value_text(value).text);
    if (page->stream) fprintf(page->stream, "%*s", page->tensor->ndim > 1 ? page->width : 0, text);
    else page->width = (int)dp_max_i64(page->width, (int64_t)strlen(text));
}

static void print_text(const printer *page, const char *text, int indent) {
    if (page->stream) fprintf(page->stream, "%s%*s", text, indent, "");
}

static void print_separator(const printer *page, int dim) {
    const int inner_dims = page->tensor->ndim - 1 - dim;
    if (inner_dims == 0) print_text(page, ", ", 0);
    else print_text(page, inner_dims == 1 ? ",\n" : ",\n\n", (int)strlen("tensor([") + dim);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than DP_MAX_DIMS
static void print_block(printer *page, const char *data, int dim) {
    const dp_impl *tensor = page->tensor;
    if (dim == tensor->ndim) {
        print_element(page, data);
        return;
    }
    const int64_t size = tensor->sizes[dim];
    print_text(page, "[", 0);
    for (int64_t index = 0; index < size; index++) {
        if (index > 0) print_separator(page, dim);
        if (index == EDGE && size - EDGE > EDGE && tensor->numel > MOST_UNABRIDGED) {
            print_text(page, "...", 0);
            print_separator(page, dim);
            index = size - EDGE;
        }
        print_block(page, data + index * tensor->strides[dim] * dp_element_size(tensor->dtype),
                    dim + 1);
    }
    print_text(page, "]", 0);
}

static bool has_elements(const dp_tensor *tensor) {
    return tensor->impl->numel > 0 && tensor->impl->device.type != DP_META;
}

static const dp_tensor *readable(const dp_tensor *tensor) {
    return tensor && has_elements(tensor) ? dp_to(tensor, (dp_options){.device = dp_cpu()})
                                          : tensor;
}

static void print_elements(const dp_tensor *tensor) {
    if (!has_elements(tensor)) {
        printf("%s", tensor->impl->numel ? "..." : "[]");
        return;
    }
    printer page = {tensor->impl, NULL, 0};
    print_block(&page, page.tensor->data, 0);
    page.stream = stdout;
    print_block(&page, page.tensor->data, 0);
}

dp_status dp_print(const dp_tensor *tensor) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    DP_SCOPE;
    DP_NO_GRAD;
    const dp_impl *impl = tensor->impl;
    const bool is_sparse = dp_is_sparse(impl);
    const dp_tensor *values = readable(is_sparse ? dp_coo_values(tensor) : tensor);
    const dp_tensor *indices = is_sparse ? readable(dp_coo_indices(tensor)) : DP_NONE;
    if (!values || !indices) return dp_annotate_error(__func__);

    flockfile(stdout);
    printf("%s(", is_sparse ? "sparse" : "tensor");
    if (is_sparse) {
        print_elements(indices);
        printf(",\n       ");
    }
    print_elements(values);
    if (is_sparse || !has_elements(tensor)) printf(", shape=%s", DP_SHAPE(tensor));
    printf(", dtype=%s", dp_dtype_name(impl->dtype));
    if (impl->device.type != DP_CPU) printf(", device=%s", dp_device_text(impl->device).text);
    if (dp_grad_fn_name(tensor)) printf(", grad_fn=%s", dp_grad_fn_name(tensor));
    else if (dp_requires_grad(tensor)) printf(", requires_grad=true");
    printf(")\n");
    funlockfile(stdout);
    return DP_OK;
}
