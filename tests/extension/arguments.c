/* Each type of argument reaches its kernel, from a typed call and from one by name. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

#include <libdispatch/internal/arguments.h>
#include <stdio.h>

static char heard[512];

static void say(const char *words) {
    const size_t length = strlen(heard);
    snprintf(heard + length, sizeof heard - length, "%s%s", length ? " " : "", words);
}

static dp_status hear(dp_value values) {
    for (int i = 0; i < values.count; i++) {
        const dp_value value = values.scalars[i];
        if (value.tag != DP_TAG_SCALARS) say(dp_value_text(value).text);
        else say("("), hear(value), say(")");
    }
    return DP_OK;
}

#define HEAR(...) hear(DP_SCALARS(__VA_ARGS__))

dp_status numbers(int64_t count, double rate, bool flag, dp_scalar value) {
    return HEAR(dp_int(count), dp_float(rate), dp_bool(flag), value);
}

dp_status numbers_defaults(int64_t count, double rate, bool flag, dp_scalar value) {
    return numbers(count, rate, flag, value);
}

dp_status optional_numbers(dp_scalar count, dp_scalar rate, dp_scalar flag, dp_scalar value) {
    return HEAR(count, rate, flag, value);
}

dp_status synonyms(int64_t count, bool flag, double rate, int64_t index) {
    return HEAR(dp_int(count), dp_bool(flag), dp_float(rate), dp_int(index));
}

dp_status lists(dp_ints ints, dp_ints flags, dp_scalars reals, dp_scalars values) {
    return HEAR(ints, flags, reals, values);
}

dp_status lists_defaults(dp_ints ints, dp_ints flags, dp_scalars reals, dp_scalars values) {
    return lists(ints, flags, reals, values);
}

dp_status sized_lists(dp_ints stride, dp_ints padding, dp_ints dims) {
    return HEAR(stride, padding, dims);
}

dp_status strings(const char *mode, const char *name, const char *empty) {
    return HEAR(dp_string_value(mode), dp_string_value(name), dp_string_value(empty));
}

dp_status enumerations(dp_dtype dtype, dp_layout layout, dp_memory_format format) {
    return HEAR(dp_dtype_value(dtype), dp_int(layout), dp_int(format));
}

dp_status optional_enumerations(dp_dtype dtype, dp_layout layout, dp_memory_format format) {
    return enumerations(dtype, layout, format);
}

dp_status devices(dp_device where, dp_device other, dp_generator *generator) {
    return HEAR(dp_device_value(where), dp_device_value(other), dp_generator_value(generator));
}

dp_status options(int64_t count, dp_options options, int64_t last) {
    return HEAR(dp_int(count), dp_dtype_value(options.dtype), dp_device_value(options.device),
                dp_bool(options.pin_memory), dp_int(last));
}

dp_status keeping(int64_t first, int64_t second, int64_t third, int64_t fourth) {
    return HEAR(dp_int(first), dp_int(second), dp_int(third), dp_int(fourth));
}

dp_status tensors_cpu(const dp_tensor *bias, dp_tensors list, dp_tensors indices) {
    return HEAR(dp_device_value(dp_cpu()), dp_bool(bias != DP_NONE), dp_int(list.count),
                dp_int(indices.count));
}

dp_status tensors_cuda(const dp_tensor *bias, dp_tensors list, dp_tensors indices) {
    return HEAR(dp_device_value(dp_cuda(0)), dp_bool(bias != DP_NONE), dp_int(list.count),
                dp_int(indices.count));
}

dp_status anywhere(const dp_tensor *self, const dp_tensor *other) {
    return HEAR(dp_device_value(dp_device_of(self)), dp_device_value(dp_device_of(other)));
}

static dp_status by_name(const char *name, dp_value arguments) {
    assert_ok(my_register());
    return dp_call(dp_find(name), arguments.scalars, arguments.count, NULL, 0);
}

#define BY_NAME(name, ...) by_name("my::" name, DP_SCALARS(__VA_ARGS__))
#define DEFAULTS_OF(name) by_name("my::" name, DP_SCALARS())

#define assert_hears(call, expected)                                                               \
    (heard[0] = '\0', assert_ok(call), assert_string_equal(heard, expected))

/* The first typed call takes the boxed route, and the second the direct one. */
#define assert_both_hear(typed, named, expected)                                                   \
    (assert_hears(typed, expected), assert_hears(typed, expected), assert_hears(named, expected))

TEST(numbers_keep_their_types) {
    assert_both_hear(
        my_numbers(INT64_MIN, 0.25, true, dp_int(3)),
        BY_NAME("numbers", dp_int(INT64_MIN), dp_float(0.25), dp_bool(true), dp_int(3)),
        "-9223372036854775808 0.25 true 3");
    assert_both_hear(my_numbers_defaults(), DEFAULTS_OF("numbers.defaults"), "-3 1e-05 true 0.5");
    assert_both_hear(my_synonyms(), DEFAULTS_OF("synonyms"), "1 false 0.5 1");
}

TEST(an_absent_number_is_not_zero) {
    assert_both_hear(my_optional_numbers(), DEFAULTS_OF("optional_numbers"),
                     "absent 2.0 absent false");
    assert_both_hear(my_optional_numbers_ex(dp_int(0), DP_ABSENT, dp_bool(false), DP_ABSENT),
                     BY_NAME("optional_numbers", dp_int(0), DP_ABSENT, dp_bool(false), DP_ABSENT),
                     "0 absent false absent");
}

TEST(an_int_serves_as_a_float_but_not_the_reverse) {
    assert_both_hear(my_optional_numbers_ex(DP_DEFAULT, dp_int(3), DP_DEFAULT, DP_DEFAULT),
                     BY_NAME("optional_numbers", DP_DEFAULT, dp_int(3)), "absent 3.0 absent false");
    assert_fails(my_optional_numbers_ex(dp_float(1.5), DP_ABSENT, DP_ABSENT, DP_ABSENT),
                 DP_ERROR_ARGUMENT, "my::optional_numbers", "count must be int?", "1.5");
}

TEST(lists_of_numbers) {
    assert_both_hear(
        my_lists(DP_INTS(4, 5), DP_INTS(0, 1, 0), DP_SCALARS(dp_float(2)), DP_SCALARS()),
        BY_NAME("lists", DP_INTS(4, 5), DP_INTS(0, 1, 0), DP_SCALARS(dp_float(2)), DP_SCALARS()),
        "[4, 5] [0, 1, 0] ( 2.0 ) ( )");
    assert_both_hear(my_lists_defaults(), DEFAULTS_OF("lists.defaults"),
                     "[] [1, 0, 1] ( 1.0 -0.5 ) ( 1 2.0 true )");
}

TEST(one_int_fills_a_list_of_stated_size) {
    assert_both_hear(my_sized_lists(), DEFAULTS_OF("sized_lists"), "[1, 1] absent [-2, -1]");
    assert_both_hear(my_sized_lists_ex(dp_int(4), dp_int(5), DP_INTS(6)),
                     BY_NAME("sized_lists", dp_int(4), dp_int(5), DP_INTS(6)),
                     "[4, 4] [5, 5, 5] [6]");
}

TEST(strings_stay_as_they_were_written) {
    assert_both_hear(my_strings(), DEFAULTS_OF("strings"), "\"a \"b\" \\ %s ?\?/\" absent \"\"");
    assert_both_hear(my_strings_ex("x", "y", ""),
                     BY_NAME("strings", dp_string_value("x"), dp_string_value("y")),
                     "\"x\" \"y\" \"\"");
    assert_fails(my_strings_ex(NULL, NULL, ""), DP_ERROR_ARGUMENT, "mode is required");
}

TEST(enumerations_are_checked) {
    assert_both_hear(my_enumerations(), DEFAULTS_OF("enumerations"), "int64 1 1");
    assert_both_hear(my_optional_enumerations(), DEFAULTS_OF("optional_enumerations"),
                     "absent 0 0");
    assert_both_hear(my_optional_enumerations_ex(DP_BF16, DP_ANY_LAYOUT, DP_PRESERVE_FORMAT),
                     BY_NAME("optional_enumerations", dp_dtype_value(DP_BF16), DP_ABSENT,
                             dp_memory_format_value(DP_PRESERVE_FORMAT)),
                     "bfloat16 0 2");
    assert_fails(my_enumerations_ex(DP_ANY_DTYPE, DP_STRIDED, DP_PRESERVE_FORMAT),
                 DP_ERROR_ARGUMENT, "dtype is required");
    assert_fails(my_enumerations_ex(DP_F32, (dp_layout)9, DP_PRESERVE_FORMAT), DP_ERROR_ARGUMENT,
                 "layout", "9");
}

TEST(devices_and_generators) {
    assert_both_hear(my_devices(dp_cpu()), BY_NAME("devices", dp_device_value(dp_cpu())),
                     "cpu absent absent");
    assert_fails(my_devices((dp_device){0}), DP_ERROR_ARGUMENT, "where is required");
    assert_fails(my_devices_ex(dp_cpu(), dp_cpu(), NULL), DP_ERROR_ARGUMENT, "generator");
}

TEST(four_arguments_are_one_dp_options) {
    assert_both_hear(my_options(1), BY_NAME("options", dp_int(1)), "1 int64 absent false 7");
    const dp_options given = {.dtype = DP_F16, .device = dp_cpu(), .pin_memory = true};
    assert_both_hear(my_options_ex(1, given, 8),
                     BY_NAME("options", dp_int(1), DP_BOX_OPTIONS(given), dp_int(8)),
                     "1 float16 cpu true 8");
}

TEST(c_keep_leaves_arguments_in_the_short_function) {
    assert_both_hear(my_keeping(5, 6, 8),
                     BY_NAME("kept", dp_int(5), dp_int(6), DP_DEFAULT, dp_int(8)), "5 6 3 8");
}

TEST(any_tensor_among_the_arguments_picks_the_kernel) {
    const dp_tensor *x = ones(2);
    const dp_value absent = DP_ABSENT, none = DP_TENSORS();
    const bool is_cuda = device.type == DP_CUDA;
    assert_both_hear(my_tensors(x, none, none), BY_NAME("tensors", dp_tensor_value(x), none, none),
                     is_cuda ? "cuda:0 true 0 0" : "cpu true 0 0");
    assert_both_hear(my_tensors(DP_NONE, DP_TENSORS(x, x), none),
                     BY_NAME("tensors", absent, DP_TENSORS(x, x), none),
                     is_cuda ? "cuda:0 false 2 0" : "cpu false 2 0");
    assert_both_hear(my_tensors(DP_NONE, none, DP_TENSORS(DP_NONE, x)),
                     BY_NAME("tensors", absent, none, DP_TENSORS(DP_NONE, x)),
                     is_cuda ? "cuda:0 false 0 2" : "cpu false 0 2");
    assert_hears(my_tensors(DP_NONE, none, none), "cpu false 0 0");
}

TEST(a_failed_tensor_is_not_an_absent_one) {
    const dp_value none = DP_TENSORS();
    assert_fails(my_tensors(dp_mm(ones(2, 3), ones(2, 3)), none, none), DP_ERROR_SHAPE, "aten::mm");
    assert_fails(my_tensors(DP_NONE, none, DP_TENSORS(NULL)), DP_ERROR_ARGUMENT, "indices");
    assert_fails(my_tensors(DP_NONE, DP_TENSORS(DP_NONE), none), DP_ERROR_ARGUMENT, "list");
}

TEST(a_key_with_no_kernel_is_an_error_that_lists_the_others) {
    const dp_tensor *shape_only = dp_ones_ex(DP_INTS(2), (dp_options){.device = dp_meta()});
    assert_fails(my_tensors(shape_only, DP_TENSORS(), DP_TENSORS()), DP_ERROR_UNSUPPORTED,
                 "my::tensors", "Meta", "CPU");
}

TEST(no_check_lets_devices_mix) {
    const dp_tensor *shape_only = dp_ones_ex(DP_INTS(2), (dp_options){.device = dp_meta()});
    assert_hears(my_anywhere(on_cpu("[1]"), shape_only), "cpu meta:0");
}

TEST(registering_twice_changes_nothing) {
    assert_ok(my_register());
    const dp_op *op = dp_find("my::kept");
    assert_ok(my_register());
    assert_ptr_equal(dp_find("my::kept"), op);
    assert_string_equal(dp_op_schema(op),
                        "my::kept(int first, int second=2, int third=3, *, int fourth=4) -> ()");
}
