/* Differences of neighbours, which undo a running sum. */
#include "ops_kernels.h"
#include <inttypes.h>

static dp_status check_end(const char *name, const dp_tensor *end, const dp_tensor *self, int dim) {
    if (end == DP_NONE) return DP_OK;
    bool fits = end->impl->ndim == self->impl->ndim;
    for (int each = 0; fits && each < self->impl->ndim; each++)
        fits = each == dim || end->impl->sizes[each] == self->impl->sizes[each];
    if (fits) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "%s has shape %s and self has shape %s; they may differ only in dimension %d",
                   name, DP_SHAPE(end), DP_SHAPE(self), dim);
}

static dp_status check(const dp_tensor *self, int64_t n, int64_t dim, const dp_tensor *prepend,
                       const dp_tensor *append) {
    int index;
    if (self->impl->ndim == 0) return DP_FAIL(DP_ERROR_SHAPE, "self has no dimensions");
    if (n < 0) return DP_FAIL(DP_ERROR_ARGUMENT, "n is %" PRId64 ", and cannot be negative", n);
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &index));
    DP_TRY(check_end("prepend", prepend, self, index));
    return check_end("append", append, self, index);
}

static dp_tensor *joined(const dp_tensor *prepend, const dp_tensor *self, const dp_tensor *append,
                         int64_t dim) {
    const dp_tensor *parts[] = {prepend, self, append};
    const int first = prepend == DP_NONE, count = 3 - first - (append == DP_NONE);
    return count == 1 ? dp_ref(self) : dp_cat(dp_tensor_list(parts + first, count), dim);
}

static dp_tensor *first_difference(const dp_tensor *line, int64_t dim) {
    const dp_tensor *later = dp_slice_ex(line, dim, dp_int(1), DP_ABSENT, 1);
    const dp_tensor *earlier = dp_slice_ex(line, dim, dp_int(0), dp_int(-1), 1);
    return line->impl->dtype == DP_BOOL ? dp_ne(later, earlier) : dp_sub(later, earlier);
}

dp_tensor *diff(const dp_tensor *self, int64_t n, int64_t dim, const dp_tensor *prepend,
                const dp_tensor *append) {
    if (check(self, n, dim, prepend, append) != DP_OK) return NULL;
    if (n == 0) return dp_clone(self);
    dp_tensor *line = joined(prepend, self, append, dim);
    if (!line) return NULL;
    /* A result without elements needs no steps, however many there would be. */
    if (line->impl->numel == 0 || n >= dp_size(line, dim))
        return dp_clone(dp_slice_ex(line, dim, dp_int(n), DP_ABSENT, 1));
    for (; line && n > 0; n--) {
        DP_SCOPE;
        line = dp_carry(line, first_difference(line, dim));
    }
    return line;
}
