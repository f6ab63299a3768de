/* roll, which cuts each rolled dimension in two and copies every block once. */
#include "ops_kernels.h"
#include "tensor/dims.h"

/* `shifts` has an item for each dimension, from 0 to below its size. Those before `dim` are done.
 */
static dp_status copy_rolled(dp_tensor *to, const dp_tensor *from, const int64_t *shifts, int dim) {
    if (!to || !from) return dp_status_of(NULL);
    while (dim < from->impl->ndim && shifts[dim] == 0) dim++;
    if (dim == from->impl->ndim) return dp_status_of(dp_copy_(to, from));
    const int64_t wrapped = shifts[dim], rest = from->impl->sizes[dim] - wrapped;
    DP_TRY(copy_rolled(dp_narrow(to, dim, 0, wrapped), dp_narrow(from, dim, rest, wrapped), shifts,
                       dim + 1));
    return copy_rolled(dp_narrow(to, dim, wrapped, rest), dp_narrow(from, dim, 0, rest), shifts,
                       dim + 1);
}

dp_tensor *roll(const dp_tensor *self, dp_ints shifts, dp_ints dims) {
    if (dims.count == 0 && shifts.count == 1)
        return dp_view(dp_roll(dp_flatten(self), shifts, DP_INTS(0)), dp_shape_of(self->impl));
    if (shifts.count == 0 || shifts.count != dims.count)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "shifts is %s and dims is %s; give a shift for each dimension, or one "
                            "shift and no dimension",
                            dp_value_text(shifts).text, dp_value_text(dims).text);
    int64_t totals[DP_MAX_DIMS] = {0};
    for (int i = 0; i < dims.count; i++) {
        int at;
        if (dp_find_dim(self, dims.ints[i], &at) != DP_OK) return NULL;
        const int64_t size = dp_max_i64(self->impl->sizes[at], 1);
        totals[at] = (totals[at] + shifts.ints[i] % size + size) % size;
    }
    dp_tensor *rolled = dp_empty_like(self);
    return copy_rolled(rolled, self, totals, 0) == DP_OK ? rolled : NULL;
}
