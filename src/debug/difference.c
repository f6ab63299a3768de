/* Comparing a device's results with the CPU's. */
#include "debug/difference.h"

#include "base/error.h"
#include "debug/tolerances.h"
#include "ops/sparse/sparse.h"
#include <inttypes.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/libdispatch.h>
#include <math.h>

/* TF32 has the precision of float16. */
static double rtol_for(dp_dtype dtype) {
    return dp_default_rtol(dtype == DP_F32 && dp_tf32_allowed() ? DP_F16 : dtype);
}

/* Row-major, on the CPU, in the scope. */
static const dp_impl *elements_of(const dp_tensor *tensor) {
    tensor = dp_contiguous(dp_to(tensor, (dp_options){.device = dp_cpu()}));
    return tensor ? tensor->impl : NULL;
}

static dp_scalar element_at(const dp_impl *elements, int64_t index) {
    return dp_load_scalar(elements->data + index * dp_element_size(elements->dtype),
                          elements->dtype);
}

dp_status dp_find_largest(const dp_tensor *tensor, double *largest) {
    if (!dp_is_floating(tensor->impl->dtype)) return DP_OK;
    DP_SCOPE;
    const dp_impl *elements =
        elements_of(dp_is_sparse(tensor->impl) ? dp_coo_values(tensor) : tensor);
    DP_TRY(dp_status_of(elements));
    for (int64_t i = 0; i < elements->numel; i++) {
        const double size = fabs(element_at(elements, i).real);
        if (isfinite(size) && size > *largest) *largest = size;
    }
    return DP_OK;
}

static dp_text number_text(dp_scalar number) {
    dp_text words = {""};
    if (number.tag != DP_TAG_FLOAT) return dp_value_text(number);
    dp_append(words.text, sizeof words.text, "%.12g", number.real);
    return words;
}

static dp_status describe_tensors(dp_report *report, const char *name, const dp_tensor *theirs,
                                  const dp_tensor *ours, dp_tolerance tolerance) {
    const dp_impl *a = theirs->impl, *b = ours->impl;
    /* A device may keep more precision, as CUDA does in a layer norm's statistics of halves. */
    const bool is_wider = a->dtype == DP_F32 && (b->dtype == DP_F16 || b->dtype == DP_BF16);
    if ((a->dtype != b->dtype && !is_wider) || !dp_same_shape(a, b)) {
        DP_APPEND(report, "%s is %s, and the CPU's is %s", name,
                  dp_tensor_type_text(a->dtype, dp_shape_of(a)).text,
                  dp_tensor_type_text(b->dtype, dp_shape_of(b)).text);
        return DP_OK;
    }
    DP_SCOPE;
    if (!(a = elements_of(theirs)) || !(b = elements_of(ours))) return dp_error_code();
    if (tolerance.mixes_elements) DP_TRY(dp_find_largest(ours, &tolerance.atol_scale));
    const double rtol = rtol_for(b->dtype);
    int64_t count = 0, first = 0;
    for (int64_t i = 0; i < a->numel; i++)
        if (!dp_is_close(element_at(a, i), element_at(b, i), rtol, tolerance.atol_scale) &&
            count++ == 0)
            first = i;
    if (count > 0)
        DP_APPEND(report, "%s%s is %s, and the CPU's is %s; %" PRId64 " of %" PRId64 " differ",
                  name, dp_index_text(ours, first).text, number_text(element_at(a, first)).text,
                  number_text(element_at(b, first)).text, count, a->numel);
    return DP_OK;
}

/* COO indices may come in any order, so the tensors that are compared are coalesced, on the CPU. */
static dp_status describe_coo(dp_report *report, const char *name, const dp_tensor *theirs,
                              const dp_tensor *ours, dp_tolerance tolerance) {
    DP_SCOPE;
    theirs = dp_coalesce(dp_to(theirs, (dp_options){.device = dp_cpu()}));
    if (!theirs || !(ours = dp_coalesce(ours))) return dp_error_code();
    const dp_coo *a = dp_coo_of(theirs), *b = dp_coo_of(ours);
    dp_text indices = {""}, values = {""};
    dp_append(indices.text, sizeof indices.text, "%s.indices", name);
    dp_append(values.text, sizeof values.text, "%s.values", name);
    DP_TRY(describe_tensors(report, indices.text, a->indices, b->indices, tolerance));
    return *report->text ? DP_OK
                         : describe_tensors(report, values.text, a->values, b->values, tolerance);
}

dp_status dp_describe_difference(dp_report *report, const char *name, dp_value theirs,
                                 dp_value ours, dp_tolerance tolerance) {
    if (dp_is_scalar(ours) && (theirs.tag != ours.tag ||
                               !dp_is_close(theirs, ours, rtol_for(DP_F32), tolerance.atol_scale)))
        DP_APPEND(report, "%s is %s, and the CPU's is %s", name, number_text(theirs).text,
                  number_text(ours).text);
    if (dp_is_ints(ours) && dp_is_ints(theirs) &&
        (theirs.count != ours.count ||
         memcmp(theirs.ints, ours.ints, (size_t)ours.count * sizeof *ours.ints) != 0))
        DP_APPEND(report, "%s is %s, and the CPU's is %s", name, dp_value_text(theirs).text,
                  dp_value_text(ours).text);
    const dp_tensors a = dp_tensors_in(&theirs), b = dp_tensors_in(&ours);
    if (a.count != b.count)
        DP_APPEND(report, "%s has %d tensors, and the CPU's has %d", name, a.count, b.count);
    for (int i = 0; i < a.count && !*report->text; i++) {
        if (a.tensors[i] == DP_NONE || b.tensors[i] == DP_NONE) continue;
        dp_text item = {""};
        dp_append(item.text, sizeof item.text, dp_is_list(ours) ? "%s[%d]" : "%s", name, i);
        DP_TRY((dp_is_sparse(b.tensors[i]->impl) ? describe_coo : describe_tensors)(
            report, item.text, a.tensors[i], b.tensors[i], tolerance));
    }
    return DP_OK;
}
