/* Each fault that a file can have gets an error that names it. */
#include "files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY(dtype, shape, offsets)                                                               \
    "{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" offsets "]}"
#define X(dtype, shape, offsets) "{'x':" ENTRY(dtype, shape, offsets) "}"
#define BYTE ENTRY("U8", "1", "0,1")

static void assert_refused(const char *fault) {
    assert_fails(dp_safetensors_load(PATH, 0), DP_ERROR_FILE, PATH, fault);
    assert_fails(dp_safetensors_load(PATH, DP_SAFETENSORS_MMAP), DP_ERROR_FILE, PATH, fault);
    assert_false(is_mapped());
}

static void overwrite(off_t offset, const void *data, size_t bytes) {
    const int descriptor = open(PATH, O_WRONLY);
    assert_int_equal(pwrite(descriptor, data, bytes, offset), bytes);
    close(descriptor);
}

TEST(faults_in_the_header) {
    static const struct {
        const char *header;
        size_t data_bytes;
        const char *fault;
    } cases[] = {
        {"", 0, "the header is not JSON"},
        {"{'x':", 0, "the header is not JSON, at byte 5"},
        {"{} {}", 0, "the header is not JSON"},
        {"]]{", 0, "the header is not JSON"},
        {"[]", 0, "not a JSON object"},
        {"7", 0, "not a JSON object"},
        {"{'\xff':" BYTE "}", 1, "the header is not UTF-8, at byte 2"},
        {"{'\\ud800':" BYTE "}", 1, "invalid Unicode"},
        {"{'a\\u0000':" BYTE "}", 1, "a string with \\u0000"},
        {"{'__metadata__':{'a':'\\u0000'}}", 0, "a string with \\u0000"},
        {"{'x':" BYTE ",'x':" BYTE "}", 1, "the key 'x' twice"},
        {"{'x':" BYTE ",'\\u0078':" BYTE "}", 1, "the key '\\u0078' twice"},
        {"{'':" BYTE ",'':" BYTE "}", 1, "the key '' twice"},
        {"{'the \\'weight\\' of layer 11':1, 'the \\'weight\\' of layer 11':2}", 0,
         "the key 'the \\\"weight\\\" of layer 11' twice"},
        {"{'x':{'dtype':'U8','dtype':'I8'}}", 1, "the key 'dtype' twice"},
        {"{'__metadata__':{'a':'1','a':'2'}}", 0, "the key 'a' twice"},
        {"{'__metadata__':{'step':7}}", 0, "metadata 'step' is not a string"},
        {"{'__metadata__':[]}", 0, "__metadata__ is not a JSON object"},
        {"{'x':null}", 0, "tensor 'x': its entry is not a JSON object"},
        {"{'x':{'shape':[],'data_offsets':[0,1]}}", 1, "tensor 'x': dtype is missing"},
        {"{'x':{'dtype':'U8','data_offsets':[0,1]}}", 1, "tensor 'x': shape is missing"},
        {"{'x':{'dtype':'U8','shape':[],'offsets':[0,1]}}", 1, "data_offsets is missing"},
        {X("F8_E4M3", "1", "0,1"), 0, "truncated"},
        {X("U16", "-1", "0,2"), 2, "not a list of integers from 0 up"},
        {X("U8", "-1", "0,1"), 1, "not a list of integers from 0 up"},
        {X("U8", "1.0", "0,1"), 1, "not a list of integers from 0 up"},
        {X("U8", "4294967296,4294967296", "0,0"), 0, "more elements than can be counted"},
        {X("F64", "2305843009213693952", "0,0"), 0, "more elements than can be counted"},
        {X("U8", "18446744073709551615", "0,1"), 1, "a number that is too large"},
        {X("U8", "1", "0"), 1, "not two integers"},
        {X("U8", "1", "0,1,2"), 1, "not two integers"},
        {X("U8", "1", "-1,0"), 1, "not two integers from 0 up"},
        {X("U8", "1", "1,0"), 1, "[1, 0], which ends before it begins"},
        {X("F32", "2,3", "0,8"), 8, "2x3 of F32 takes 24 bytes, but data_offsets gives it 8"},
        {X("U8", "1", "2,3"), 3, "a hole of 2 bytes before tensor 'x'"},
        {X("U8", "1", "9223372036854775806,9223372036854775807"), 1, "a hole"},
        {"{'a':" BYTE ",'b':" ENTRY("U8", "1", "2,3") "}", 3, "before tensor 'b'"},
        {"{'a':" BYTE ",'b':" ENTRY("U8", "2", "0,2") "}", 2, "tensors 'a' and 'b' overlap"},
        {"{'a':" BYTE ",'b':" BYTE "}", 1, "overlap"},
        {X("U8", "1", "0,1"), 4, "3 trailing bytes"},
        {"{}", 2, "2 trailing bytes"},
        {X("U8", "4", "0,4"), 3, "truncated: its tensors take 4 bytes, but it has 3"},
        {X("U8", "1000000000000", "0,1000000000000"), 0, "truncated"},
        {X("BOOL", "3", "0,3"), 3, "tensor 'x': element 2 is 2, but a BOOL is 0 or 1"},
    };
    FOR_EACH(each, cases) {
        checking("%s", each->header);
        write_file(each->header, "\0\1\2\3\4\5\6\7", each->data_bytes);
        assert_refused(each->fault);
    }
}

TEST(a_bad_bool_is_found_far_into_a_tensor_that_follows_a_good_one) {
    static uint8_t data[20001];
    data[20000] = 255;
    write_file("{'a':" BYTE ",'x':" ENTRY("BOOL", "20000", "1,20001") "}", data, sizeof data);
    assert_refused("element 19999 is 255");
}

TEST(a_file_cut_at_any_byte_is_refused) {
    assert_ok(save_x(PATH, iota(3)));
    struct stat status;
    assert_int_equal(stat(PATH, &status), 0);
    for (off_t bytes = status.st_size - 1; bytes >= 0; bytes--) {
        checking("%d bytes", (int)bytes);
        assert_int_equal(truncate(PATH, bytes), 0);
        assert_refused(bytes < 8 ? "too few for a header" : "the file is truncated");
    }
}

TEST(the_header_may_have_a_hundred_million_bytes_and_no_more) {
    write_file("{}", "", 0);
    assert_int_equal(truncate(PATH, 200000000), 0);
    static const uint64_t too_long[] = {100000001, (uint64_t)1 << 63, UINT64_MAX};
    FOR_EACH(length, too_long) {
        overwrite(0, length, 8);
        assert_refused("the most is 100000000");
    }
    overwrite(0, &(uint64_t){100000000}, 8);
    assert_refused("its byte 2 is zero");
}

static void write_repeated(const char *start, const char *item, int count) {
    char *header = malloc(strlen(start) + strlen(item) * count + 1);
    assert_non_null(header);
    char *end = stpcpy(header, start);
    for (int i = 0; i < count; i++) end = stpcpy(end, item);
    write_file(header, "", 0);
    free(header);
}

TEST(deep_nesting_and_long_lists_are_refused_before_they_are_parsed) {
    write_repeated("{'x':", "[", 100000);
    assert_refused("nested more than 32 deep");
    write_repeated("", "{'x':", 100000);
    assert_refused("nested more than 32 deep");
    write_repeated("{'x':{'shape':[", "0,", 100000);
    assert_refused("a list of more than 4096 items");
}

TEST(a_long_path_or_name_leaves_room_for_the_fault) {
    char text[3000], header[4000];
    memset(text, '/', sizeof text);
    text[0] = '.';
    snprintf(text + sizeof text - sizeof PATH, sizeof PATH, PATH);
    snprintf(header, sizeof header, "{'%s':null}", text);
    write_file(header, "", 0);
    assert_fails(dp_safetensors_load(text, 0), DP_ERROR_FILE, PATH, "is not a JSON object");
}

TEST(any_changed_byte_loads_or_is_refused) {
    static const char header[] = "{'__metadata__':{'a':'b'},'x':" ENTRY("I16", "2,1", "0,4") "}";
    int refusals = 0;
    for (size_t at = 0; at < 8 + strlen(header); at++)
        for (const char *byte = "\"\\{]-9.\x80"; *byte; byte++) {
            checking("byte %zu as %d", at, *byte);
            write_file(header, "1234", 4);
            overwrite((off_t)at, byte, 1);
            dp_safetensors *file = dp_safetensors_load(PATH, 0);
            const dp_tensors all = dp_safetensors_tensors(file);
            if (all.count > 0) assert_int_equal(dp_numel(all.tensors[0]), 2);
            else if (file) assert_error(DP_ERROR_UNSUPPORTED, PATH, "dtype is");
            else assert_error(DP_ERROR_FILE, PATH);
            refusals += all.count < 0;
            dp_safetensors_destroy(file);
        }
    assert_true(refusals > 500);
}
