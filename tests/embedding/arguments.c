#include "arguments.h"

#include "images.h"
#include <math.h>

#define ANY_OF(array) ((array)[draw_below(DP_COUNT(array))])

/* More elements than any memory has, so that no call is merely slow. */
#define VAST ((int64_t)1 << 46)

static uint64_t state;

/* What most tensors of the call have. */
static struct {
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
    dp_dtype dtype;
    dp_device device;
    int image_dims; /* 2 in about half the calls of an operator with "2d" in its name; or else 0 */
    int odds;       /* an argument is unusual once in this many */
} usual;

int draw_below(int count) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (uint64_t)count);
}

static bool is_unusual(void) {
    return draw_below(usual.odds) == 0;
}

static dp_device draw_device(void) {
    const dp_device devices[] = {dp_cpu(), dp_meta(), device};
    return ANY_OF(devices);
}

/* Only an empty tensor, or one without data, can have a vast size. */
static int draw_shape(int64_t *sizes, dp_device where) {
    static const int ndims[] = {0, 1, 1, 2, 2, 2, 2, 3, 3, 4, DP_MAX_DIMS};
    static const int64_t small[] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 3};
    const int ndim = ANY_OF(ndims), side = draw_below(2) ? 0 : 2 + draw_below(2);
    for (int dim = 0; dim < ndim; dim++) sizes[dim] = side && ndim < 5 ? side : ANY_OF(small);
    if (ndim < 2 || draw_below(6)) return ndim;
    const int place = draw_below(ndim);
    sizes[place] = VAST;
    if (where.type != DP_META) sizes[(place + 1 + draw_below(ndim - 1)) % ndim] = 0;
    return ndim;
}

void begin_arguments(const dp_op *op, uint64_t seed) {
    state = seed * 0x9e3779b97f4a7c15;
    usual.odds = 2 + draw_below(12);
    usual.dtype = draw_below(2) ? DP_F32 : ANY_OF(all_dtypes);
    usual.device = draw_below(5) ? device : dp_meta();
    usual.ndim = draw_shape(usual.sizes, usual.device);
    usual.image_dims = image_dims_of(op) && draw_below(2) ? image_dims_of(op) : 0;
    if (!usual.image_dims) return;
    usual.ndim = usual.image_dims + 2;
    for (int dim = 0; dim < usual.ndim; dim++) usual.sizes[dim] = 2 + draw_below(2);
}

static int64_t draw_integer(void) {
    static const int64_t small[] = {0, 0, 0, 1, 1, 1, 2, 2, 3, -1, -1, -2};
    static const int64_t far[] = {-3,        DP_MAX_DIMS,   -9,          100,           -100,
                                  VAST,      -VAST,         VAST * 1024, INT64_MAX / 2, INT64_MAX,
                                  INT64_MIN, INT64_MAX - 1, -INT64_MAX};
    return is_unusual() ? ANY_OF(far) : ANY_OF(small);
}

static double draw_real(void) {
    static const double small[] = {0, 0.25, 0.5, 1, 2, -1};
    static const double far[] = {NAN, INFINITY, -INFINITY, 1e300, -1e300, 1e-300, 0x1p63, -0x1p63};
    return is_unusual() ? ANY_OF(far) : ANY_OF(small);
}

static dp_scalar draw_scalar(void) {
    if (draw_below(8) == 0) return dp_bool(draw_below(2));
    return draw_below(2) ? dp_int(draw_integer()) : dp_float(draw_real());
}

static dp_tensor *with_values(dp_ints sizes, dp_dtype dtype, dp_device where) {
    const dp_options options = {.dtype = dtype, .device = where};
    dp_tensor *made = dp_empty_ex(sizes, options, DP_ANY_FORMAT);
    assert_ok(made);
    if (where.type == DP_META || dp_numel(made) == 0) return made;
    const int64_t count = dp_numel(made), odd_one = draw_below((int)count);
    dp_number *values = dp_scratch(count, sizeof *values);
    const bool is_real = dp_is_floating(dtype);
    for (int64_t i = 0; i < count; i++) {
        if (is_real) values[i].f64 = i == odd_one ? draw_real() : 0.5 * draw_below(3);
        else values[i].i64 = i == odd_one && is_unusual() ? draw_integer() : draw_below(2);
    }
    return dp_copy_(made, dp_from_data(values, is_real ? DP_F64 : DP_I64, sizes));
}

static dp_dtype dtype_for(const char *name) {
    if (is_unusual()) return ANY_OF(all_dtypes);
    if (strstr(name, "ind") || strcmp(name, "target") == 0)
        return draw_below(4) ? DP_I64 : usual.dtype;
    return strstr(name, "mask") || strstr(name, "condition") ? DP_BOOL : usual.dtype;
}

/* The usual shape, or its last or first size alone, as a bias and an index have. */
static dp_ints shape_for(int64_t *room, const dp_parameter *parameter, dp_device where) {
    if (is_unusual() || !dp_same_device(where, usual.device))
        return dp_int_list(room, draw_shape(room, where));
    if (parameter->keyword && parameter->written && draw_below(2)) {
        *room = 0;
        return dp_int_list(room, 1);
    }
    const int64_t *size = draw_below(2) || !usual.ndim ? usual.sizes : &usual.sizes[usual.ndim - 1];
    const bool is_part = usual.ndim && *size != VAST && strcmp(parameter->name, "self") != 0;
    return is_part && draw_below(3) == 0 ? dp_int_list(size, 1)
                                         : dp_int_list(usual.sizes, usual.ndim);
}

static dp_tensor *draw_tensor(const dp_parameter *parameter) {
    int64_t room[DP_MAX_DIMS];
    const dp_device where = is_unusual() && draw_below(2) ? draw_device() : usual.device;
    const dp_ints sizes = shape_for(room, parameter, where);
    dp_tensor *made = with_values(sizes, dtype_for(parameter->name), where), *other = NULL;
    switch (draw_below(16)) {
    case 0: other = dp_transpose(dp_contiguous(dp_transpose(made, 0, -1)), 0, -1); break;
    case 1: other = dp_expand(dp_narrow(made, 0, 0, 1), sizes); break;
    case 2: other = dp_to_sparse(made); break;
    case 3:
    case 4:
    case 5: other = dp_clone(dp_require_grad(made)); break;
    default: break;
    }
    return other ? other : made;
}

/* For images, a list has one or two items for each dimension. */
static dp_ints draw_ints(void) {
    if (draw_below(3) == 0)
        return dp_int_list(usual.sizes, usual.image_dims ? usual.image_dims : usual.ndim);
    const int count = is_unusual()
                          ? draw_below(DP_MAX_DIMS + 3)
                          : (1 + draw_below(2)) * (usual.image_dims ? usual.image_dims : 1);
    int64_t *ints = dp_scratch(count, sizeof *ints);
    int large = 0;
    for (int i = 0; i < count; i++) {
        ints[i] = draw_integer();
        if (ints[i] > 3 && ints[i] < VAST && large++)
            ints[i] = 1; /* or a result may be gigabytes */
    }
    return dp_int_list(ints, count);
}

static dp_scalars draw_scalars(void) {
    if (!usual.image_dims || is_unusual()) return dp_scalar_list(NULL, draw_below(3) - 1);
    dp_scalar *scalars = dp_scratch(usual.image_dims, sizeof *scalars);
    for (int i = 0; i < usual.image_dims; i++) scalars[i] = dp_float(draw_real());
    return dp_scalar_list(scalars, usual.image_dims);
}

static dp_tensors draw_tensors(const dp_parameter *parameter) {
    const int count = draw_below(4);
    const dp_tensor **tensors = dp_scratch(count, sizeof(dp_tensor *));
    for (int i = 0; i < count; i++) tensors[i] = draw_below(30) ? draw_tensor(parameter) : DP_NONE;
    return dp_tensor_list(tensors, count);
}

static dp_value draw_with_tag(dp_tag tag, const dp_parameter *parameter) {
    static const char *const words[] = {"none", "tanh", "floor", "trunc", "", "%s%n"};
    static const dp_device absent[] = {{DP_CPU, 1}, {DP_CUDA, 99}, {DP_META, -1}, {77, 0}};
    switch (tag) {
    case DP_TAG_BOOL: return dp_bool(draw_below(2));
    case DP_TAG_INT: return dp_int(draw_integer());
    case DP_TAG_FLOAT: return dp_float(draw_real());
    case DP_TAG_INTS: return draw_ints();
    case DP_TAG_TENSOR: return dp_tensor_value(draw_tensor(parameter));
    case DP_TAG_TENSORS: return draw_tensors(parameter);
    case DP_TAG_STRING: return dp_string_value(ANY_OF(words));
    case DP_TAG_DTYPE: return dp_tagged(tag, is_unusual() ? draw_integer() : ANY_OF(all_dtypes));
    case DP_TAG_LAYOUT:
    case DP_TAG_MEMORY_FORMAT: return dp_tagged(tag, is_unusual() ? draw_integer() : 1);
    case DP_TAG_DEVICE: return dp_device_value(is_unusual() ? ANY_OF(absent) : draw_device());
    case DP_TAG_SCALARS: return draw_scalars();
    case DP_TAG_DEFAULT: return DP_DEFAULT;
    default: return DP_ABSENT;
    }
}

dp_value draw_argument(const dp_parameter *parameter) {
    if (parameter->has_default && draw_below(2)) return DP_DEFAULT;
    if ((parameter->tags & DP_SCALAR_TAGS) == DP_SCALAR_TAGS) return draw_scalar();
    for (;;) {
        const dp_tag tag = draw_below(DP_TAG_OWNED_TENSORS);
        if (parameter->tags & DP_TAG_BIT(tag)) return draw_with_tag(tag, parameter);
    }
}

dp_value draw_stranger(void) {
    const dp_value malformed[] = {dp_tensor_value(NULL), dp_int_list(NULL, 2),
                                  dp_tensor_list(NULL, -7), dp_tagged(99, 0),
                                  dp_tagged(DP_TAG_STRING, 0)};
    if (draw_below(4) == 0) return ANY_OF(malformed);
    return draw_with_tag(draw_below(DP_TAG_OWNED_TENSORS), &(dp_parameter){.name = "self"});
}
