/* Loading files that are valid. */
#include "files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static const unsigned both_ways[] = {0, DP_SAFETENSORS_MMAP};

TEST(data_may_start_at_any_address) {
    for (int start = 0; start < 8; start++) {
        DP_SCOPE;
        checking("data at %d modulo 8", start);
        char header[128];
        snprintf(header, sizeof header, "%-*s", 64 + start,
                 "{'x':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}");
        write_file(header, (float[]){1, 2}, 8);
        const dp_tensor *x = map_x(PATH);
        assert_tensor(x, "[1, 2]");
        assert_int_equal((uintptr_t)dp_data(x) % 4, 0);
        assert_int_equal(is_mapped(), start % 4 == 0);
    }
}

TEST(a_tensor_may_be_misaligned_by_the_one_before) {
    write_file("{'b':{'dtype':'F32','shape':[1],'data_offsets':[1,5]},"
               " 'a':{'dtype':'U8','shape':[1],'data_offsets':[0,1]}}     ",
               "\7\0\0\0\x40", 5);
    FOR_EACH(flags, both_ways) {
        dp_safetensors *file = dp_safetensors_load(PATH, *flags);
        assert_tensor(dp_safetensors_get(file, "a"), "u8 [7]");
        assert_tensor(dp_safetensors_get(file, "b"), "[2]");
        dp_safetensors_destroy(file);
    }
}

TEST(a_file_may_have_no_tensors) {
    static const char *const headers[] = {"{}", " {}\n ", "{'__metadata__':null}",
                                          "{'__metadata__':{}}"};
    FOR_EACH(header, headers) {
        checking("%s", *header);
        write_file(*header, "", 0);
        dp_safetensors *file = dp_safetensors_load(PATH, 0);
        assert_int_equal(dp_safetensors_tensors(file).count, 0);
        assert_null(dp_safetensors_names(file)[0]);
        assert_null(dp_safetensors_metadata(file)[0]);
        assert_false(dp_safetensors_has(file, "__metadata__"));
        dp_safetensors_destroy(file);
    }
}

TEST(names_are_decoded_and_sorted_and_other_fields_are_skipped) {
    write_file("{'\\u00e9\\ud83d\\ude00':{'dtype':'U8','shape':[],'data_offsets':[1,2]},"
               "'a\\'[[\\\\':{'dtype':'I64','shape':[3,0],'data_offsets':[1,1],'more':[{'b':1.5}]},"
               "'__metadata__':{'z':'1','a':'\\n'},"
               "'':{'data_offsets':[0,1],'shape':[1],'dtype':'BOOL'}}",
               "\1\x09", 2);
    dp_safetensors *file = dp_safetensors_load(PATH, 0);
    assert_ok(file);
    assert_strings(dp_safetensors_names(file), WORDS("", "a\"[[\\", "é😀"));
    assert_strings(dp_safetensors_metadata(file), WORDS("z", "1", "a", "\n"));
    const dp_tensors all = dp_safetensors_tensors(file);
    assert_int_equal(all.count, 3);
    assert_tensor(all.tensors[0], "bool [1]");
    assert_shape(all.tensors[1], 3, 0);
    assert_tensor(all.tensors[2], "u8 9");
    dp_safetensors_destroy(file);
}

TEST(the_mapping_lasts_as_long_as_any_view_of_a_tensor) {
    assert_ok(save_x(PATH, iota(2, 2)));
    dp_tensor *x = map_x(PATH), *view = dp_t(x);
    dp_release(x);
    assert_int_equal(unlink(PATH), 0);
    assert_tensor(view, "[[0, 2], [1, 3]]");
    assert_true(is_mapped());
    dp_release(view);
    assert_false(is_mapped());
}

TEST(a_file_outlives_the_scope_that_loaded_it) {
    assert_ok(save_x(PATH, iota(2)));
    FOR_EACH(flags, both_ways) {
        const dp_scope scope = dp_scope_begin();
        dp_safetensors *file = dp_safetensors_load(PATH, *flags);
        dp_scope_end(scope);
        assert_tensor(dp_safetensors_get(file, "x"), "[0, 1]");
        dp_safetensors_destroy(file);
    }
}

TEST(a_write_to_a_tensor_does_not_reach_the_file) {
    assert_ok(save_x(PATH, iota(3)));
    assert_tensor(dp_neg_(load_x(PATH)), "[0, -1, -2]");
    assert_tensor(dp_neg_(map_x(PATH)), "[0, -1, -2]");
    assert_tensor(load_x(PATH), "[0, 1, 2]");
}

TEST(by_default_no_later_write_to_the_file_reaches_a_tensor) {
    static const unsigned ways[] = {0, DP_SAFETENSORS_NO_MMAP};
    FOR_EACH(flags, ways) {
        assert_ok(save_x(PATH, iota(5000)));
        dp_safetensors *file = dp_safetensors_load(PATH, *flags);
        dp_tensor *x = dp_add_scalar_(dp_safetensors_get(file, "x"), dp_int(10));
        dp_safetensors_destroy(file);
        assert_false(is_mapped());
        write_text(PATH, "shorter, and in place, as cp writes");
        assert_same(x, dp_add_scalar(iota(5000), dp_int(10)));
    }
}

TEST(a_tensor_that_several_threads_read_is_whole) {
    const dp_tensor *x = dp_arange(dp_int(1000003));
    assert_ok(save_x(PATH, x));
    assert_same(load_x(PATH), x);
}

TEST(tensors_that_only_together_outgrow_memory_are_refused_at_once) {
    struct sysinfo machine;
    assert_int_equal(sysinfo(&machine), 0);
    const uint64_t bytes = (machine.totalram + machine.totalswap) * machine.mem_unit / 3 * 2;
    char header[256];
    snprintf(header, sizeof header,
             "{'a':{'dtype':'U8','shape':[%" PRIu64 "],'data_offsets':[0,%" PRIu64 "]},"
             "'x':{'dtype':'U8','shape':[%" PRIu64 "],'data_offsets':[%" PRIu64 ",%" PRIu64 "]}}",
             bytes, bytes, bytes, bytes, 2 * bytes);
    write_file(header, "", 0);
    /* The data is a hole, which takes no room. */
    assert_int_equal(truncate(PATH, (off_t)(8 + strlen(header) + 2 * bytes)), 0);
    assert_fails(load_x(PATH), DP_ERROR_MEMORY, "DP_SAFETENSORS_MMAP");
    empty_folder();
}

TEST(a_tensor_that_cannot_be_held_fails_alone_and_is_never_dropped) {
    static const struct {
        const char *dtype, *shape;
    } cases[] = {
        {"F8_E4M3", "24"}, {"F8_E5M2", "24"}, {"F8_E8M0", "24"}, {"F8_E4M3FNUZ", "24"},
        {"U16", "12"},     {"U32", "6"},      {"U64", "3"},      {"C64", "3"},
        {"F4", "48"},      {"F6_E2M3", "32"}, {"F6_E3M2", "32"}, {"U8", "1,1,1,1,1,1,1,1,24"},
    };
    FOR_EACH(each, cases) FOR_EACH(flags, both_ways) {
        checking("%s", each->dtype);
        char header[256];
        snprintf(header, sizeof header,
                 "{'odd':{'dtype':'%s','shape':[%s],'data_offsets':[0,24]},"
                 "'x':{'dtype':'F32','shape':[1],'data_offsets':[24,28]}}",
                 each->dtype, each->shape);
        empty_folder();
        write_file(header, (float[]){0, 0, 0, 0, 0, 0, 7}, 28);
        dp_safetensors *file = dp_safetensors_load(PATH, *flags);
        assert_tensor(dp_safetensors_get(file, "x"), "[7]");
        assert_true(dp_safetensors_has(file, "odd"));
        assert_strings(dp_safetensors_names(file), WORDS("odd", "x"));
        const char *cause = strchr(each->shape, ',') ? "9 dimensions; the most is 8" : each->dtype;
        assert_fails(dp_safetensors_get(file, "odd"), DP_ERROR_UNSUPPORTED, PATH, "'odd'", cause);
        assert_fails(save_all("copy", file), DP_ERROR_UNSUPPORTED, "'odd'", cause);
        assert_string_equal(listing("."), PATH);
        dp_safetensors_destroy(file);
    }
}

TEST(offsets_may_pass_32_bits) {
    write_file("{'gap':{'dtype':'U8','shape':[5000000000],'data_offsets':[0,5000000000]},"
               "'x':{'dtype':'U8','shape':[1],'data_offsets':[5000000000,5000000001]}}",
               "", 0);
    FILE *file = fopen(PATH, "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, 5000000000, SEEK_END), 0); /* a hole, which takes no room */
    putc(7, file);
    assert_int_equal(fclose(file), 0);
    assert_tensor(map_x(PATH), "u8 [7]");
    empty_folder();
}

TEST(each_of_many_tensors_is_found) {
    enum { COUNT = 20000 };
    static char text[COUNT][12];
    static const char *names[COUNT];
    static const dp_tensor *tensors[COUNT];
    for (int32_t i = 0; i < COUNT; i++) {
        snprintf(text[i], sizeof text[i], "%d", i);
        names[i] = text[i];
        tensors[i] = dp_from_data(&i, DP_I32, DP_INTS());
    }
    assert_ok(dp_safetensors_save(PATH, names, dp_tensor_list(tensors, COUNT), NULL, 0));
    dp_safetensors *file = dp_safetensors_load(PATH, 0);
    for (int i = 0; i < COUNT; i++) assert_same(dp_safetensors_get(file, names[i]), tensors[i]);
    dp_safetensors_destroy(file);
}

TEST(a_name_that_is_not_there_is_an_error) {
    assert_ok(dp_safetensors_save(PATH, WORDS("weight"), DP_TENSORS(ones(1)), NULL, 0));
    dp_safetensors *file = dp_safetensors_load(PATH, 0);
    assert_true(dp_safetensors_has(file, "weight"));
    assert_false(dp_safetensors_has(file, "wieght"));
    assert_int_equal(dp_error_code(), DP_OK);
    assert_fails(dp_safetensors_get(file, "wieght"), DP_ERROR_NOT_FOUND, "dp_safetensors_get", PATH,
                 "no tensor 'wieght'; did you mean 'weight'?");
    assert_fails(dp_safetensors_get(file, NULL), DP_ERROR_ARGUMENT, "name is NULL");
    dp_safetensors_destroy(file);
}

TEST(a_failed_load_keeps_its_message_through_nested_calls) {
    assert_fails(dp_safetensors_load(NULL, 0), DP_ERROR_ARGUMENT, "path is NULL");
    assert_fails(dp_safetensors_load(PATH, 6), DP_ERROR_ARGUMENT, "flags is 0x6");
    assert_fails(dp_safetensors_load(PATH, DP_SAFETENSORS_MMAP | DP_SAFETENSORS_NO_MMAP),
                 DP_ERROR_ARGUMENT, "flags is 0x3");
    dp_safetensors *file = dp_safetensors_load("missing", 0);
    assert_null(dp_neg(dp_safetensors_get(file, "x")));
    assert_false(dp_safetensors_has(file, "x"));
    assert_int_equal(save_all(PATH, file), DP_ERROR_FILE);
    assert_error(DP_ERROR_FILE, "dp_safetensors_load: missing: cannot open it: No such file");
    dp_safetensors_destroy(file);
}

/* Release 0.1 saved this file. It is never to be saved again. */
TEST(a_file_from_release_0_1_opens) {
    static const char *const expected[][2] = {
        {"bf16", "bf16 [1.5, -inf]"}, {"bool", "bool [1, 0, 1]"},     {"empty", "i32 []"},
        {"f16", "f16 [0.25, nan]"},   {"f32", "[[1, 3], [2, 4]]"},    {"f64", "f64 0.1"},
        {"i16", "i16 [-300]"},        {"i32", "i32 [70000]"},         {"i64", "i64 [-5000000000]"},
        {"i8", "i8 [-128]"},          {"u8 \"é\"", "u8 [0, 255, 7]"},
    };
    FOR_EACH(flags, both_ways) {
        dp_safetensors *file = dp_safetensors_load(FIXTURES "/0.1.safetensors", *flags);
        assert_int_equal(dp_safetensors_tensors(file).count, DP_COUNT(expected));
        FOR_EACH(each, expected) assert_tensor(dp_safetensors_get(file, (*each)[0]), (*each)[1]);
        assert_strings(dp_safetensors_metadata(file), WORDS("saved by", "libdispatch 0.1"));
        dp_safetensors_destroy(file);
    }
}
