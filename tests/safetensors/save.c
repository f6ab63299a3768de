/* What is saved comes back. */
#include "files.h"

#include <sys/stat.h>

static dp_tensor *on_device(const dp_tensor *tensor) {
    return dp_to(tensor, (dp_options){.device = device});
}

static void assert_round_trip(const dp_tensor *x) {
    assert_ok(save_x(PATH, x));
    assert_same(on_device(load_x(PATH)), x);
}

TEST(every_dtype_in_every_layout) {
    FOR_EACH(dtype, all_dtypes) {
        FOR_EACH(how, arrangements) {
            checking("%s, %s", dp_dtype_name(*dtype), arrangement_name(*how));
            assert_round_trip(arranged(counting(*dtype, DP_INTS(3, 5)), *how));
        }
    }
}

TEST(scalars_empty_tensors_and_views) {
    assert_round_trip(T("f64 nan"));
    assert_round_trip(ones(2, 0, 3));
    assert_round_trip(iota(1, 2, 1, 2, 1, 2, 1, 2));
    assert_round_trip(strided(iota(3), DP_INTS(4, 3), DP_INTS(0, 1), 0));
    assert_round_trip(dp_t(dp_neg(leaf("[[1, 2]]"))));
}

TEST(a_large_strided_tensor_is_gathered_in_chunks) {
    const dp_tensor *row = counting(DP_I64, DP_INTS(4300000));
    assert_round_trip(strided(row, DP_INTS(1, 3, 1001, 2101), DP_INTS(0, 5, 2, 2003), 1));
}

TEST(every_tensor_is_aligned_whatever_the_order_given) {
    const dp_tensor *tensors[] = {on_cpu("u8 [1, 2, 3]"), T("f16 [4]"), on_cpu("[5]"), T("f64 6")};
    assert_ok(
        dp_safetensors_save(PATH, WORDS("a", "b", "c", "d"), dp_tensor_list(tensors, 4), NULL, 0));
    dp_safetensors *file = dp_safetensors_load(PATH, DP_SAFETENSORS_MMAP);
    const dp_tensor *const *loaded = dp_safetensors_tensors(file).tensors;
    const char *start = dp_data(loaded[3]);
    static const int offsets[] = {14, 12, 8, 0}; /* so all of them are mapped */
    for (int i = 0; i < 4; i++) {
        assert_same(on_device(loaded[i]), on_device(tensors[i]));
        assert_ptr_equal(dp_data(loaded[i]), start + offsets[i]);
    }
    dp_safetensors_destroy(file);
}

TEST(a_file_may_be_saved_over_itself) {
    const dp_tensor *x = iota(5000);
    assert_ok(dp_safetensors_save(PATH, WORDS("x", "y"), DP_TENSORS(x, x), WORDS("é", "\"\n"), 0));
    dp_safetensors *file = dp_safetensors_load(PATH, DP_SAFETENSORS_MMAP);
    assert_ok(dp_neg_(dp_safetensors_get(file, "x")));
    assert_ok(dp_safetensors_save(PATH, dp_safetensors_names(file), dp_safetensors_tensors(file),
                                  dp_safetensors_metadata(file), 0));
    dp_safetensors *again = dp_safetensors_load(PATH, 0);
    assert_same(on_device(dp_safetensors_get(again, "x")), dp_neg(x));
    assert_same(on_device(dp_safetensors_get(again, "y")), x);
    assert_string_equal(dp_safetensors_metadata(again)[0], "é");
    assert_string_equal(dp_safetensors_metadata(again)[1], "\"\n");

    assert_ok(save_x(PATH, ones(1)));
    assert_same(on_device(dp_safetensors_get(file, "y")), x);
    dp_safetensors_destroy(file);
    dp_safetensors_destroy(again);
}

TEST(no_tensors_make_the_shortest_file) {
    assert_ok(dp_safetensors_save(PATH, NULL, DP_TENSORS(), NULL, 0));
    struct stat status;
    assert_int_equal(stat(PATH, &status), 0);
    assert_int_equal(status.st_size, 16);
    assert_fails(load_x(PATH), DP_ERROR_NOT_FOUND, "no tensor 'x'");
}

TEST(a_hosts_odd_bools_are_saved_as_true) {
    uint8_t bytes[] = {0, 2, 255};
    assert_ok(save_x(PATH, dp_wrap(bytes, DP_BOOL, DP_INTS(3), DP_ABSENT, dp_cpu(), NULL, NULL)));
    assert_same(load_x(PATH), on_cpu("bool [0, 1, 1]"));
}

TEST(bad_arguments_leave_the_old_file) {
    empty_folder();
    const dp_tensor *x = T("[7]");
    assert_ok(save_x(PATH, x));
    const struct {
        const char *const *names;
        dp_tensors tensors;
        const char *const *metadata, *fault;
    } cases[] = {
        {NULL, DP_TENSORS(x), NULL, "names is NULL"},
        {WORDS("a"), DP_TENSORS(x, x), NULL, "names[1] is NULL"},
        {WORDS("a", "a"), DP_TENSORS(x, T("u8 1")), NULL, "the name 'a' is given twice"},
        {WORDS("__metadata__"), DP_TENSORS(x), NULL, "no tensor may have the name"},
        {WORDS("\xc3"), DP_TENSORS(x), NULL, "is not UTF-8"},
        {WORDS("a"), DP_TENSORS(DP_NONE), NULL, "tensor 'a' is DP_NONE"},
        {WORDS("a"), DP_TENSORS(NULL), NULL, "a tensor is NULL"},
        {WORDS("a"), DP_INTS(1), NULL, "must be a list of tensors"},
        {WORDS("a"), DP_TENSORS(x), WORDS("k"), "the metadata key 'k' has no value"},
        {WORDS("a"), DP_TENSORS(x), WORDS("k", "1", "k", "2"), "key 'k' is given twice"},
        {WORDS("a"), DP_TENSORS(x), WORDS("k", "\xff"), "metadata value"},
    };
    FOR_EACH(each, cases) {
        assert_fails(dp_safetensors_save(PATH, each->names, each->tensors, each->metadata, 0),
                     DP_ERROR_ARGUMENT, "dp_safetensors_save", each->fault);
    }
    assert_fails(save_x(NULL, x), DP_ERROR_ARGUMENT, "path is NULL");
    assert_fails(dp_safetensors_save(PATH, NULL, DP_TENSORS(), NULL, 1), DP_ERROR_ARGUMENT,
                 "flags");
    assert_fails(save_x(PATH, dp_to(x, (dp_options){.device = dp_meta()})), DP_ERROR_DEVICE,
                 "tensor 'x' is on meta");
    assert_fails(save_x(PATH, strided(T("f64 [1]"), DP_INTS(INT64_MAX / 8), DP_INTS(0), 0)),
                 DP_ERROR_SHAPE, "more bytes than can be counted");
    assert_fails(save_x(PATH, dp_add(ones(2), ones(3))), DP_ERROR_SHAPE, "aten::add");
    assert_same(on_device(load_x(PATH)), x);
    assert_string_equal(listing("."), PATH);
}
