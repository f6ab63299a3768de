/* Models in several files, and files that users mistake for a model. */
#include "files.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define INDEX "model.safetensors.index.json"
#define MAP(pairs) "{'metadata': {'total_size': 24}, 'weight_map': {" pairs "}}"
#define ALL_THREE "'c': 'one', 'b': 'two', 'a': 'one'"

static void write_index(const char *path, const char *text) {
    char json[512];
    snprintf(json, sizeof json, "%s", text);
    for (char *quote; (quote = strchr(json, '\''));) *quote = '"';
    write_text(path, json);
}

static void save_shards(void) {
    empty_folder();
    assert_ok(dp_safetensors_save("one", WORDS("a", "c"), DP_TENSORS(T("[1, 2]"), T("i64 3")),
                                  WORDS("format", "pt"), 0));
    assert_ok(dp_safetensors_save("two", WORDS("b"), DP_TENSORS(T("[4, 5]")),
                                  WORDS("format", "other", "step", "7"), 0));
}

static void assert_is_the_model(const char *path, unsigned flags) {
    dp_safetensors *file = dp_safetensors_load(path, flags);
    assert_ok(file);
    assert_strings(dp_safetensors_names(file), WORDS("a", "b", "c"));
    assert_strings(dp_safetensors_metadata(file), WORDS("format", "pt", "step", "7"));
    assert_tensor(dp_safetensors_get(file, "a"), "[1, 2]");
    assert_tensor(dp_safetensors_get(file, "b"), "[4, 5]");
    assert_tensor(dp_safetensors_get(file, "c"), "i64 3");
    dp_safetensors_destroy(file);
}

TEST(an_index_loads_its_shards) {
    static const char *const spellings[] = {
        MAP(ALL_THREE),
        "\xef\xbb\xbf" MAP(ALL_THREE) "\r\n",
        "\r\n\t{\r\n'weight_map':{'a':'./one','b':'./two','c':'./one'}}",
    };
    save_shards();
    FOR_EACH(text, spellings) {
        checking("%s", *text);
        write_index(INDEX, *text);
        assert_is_the_model(INDEX, 0);
        assert_is_the_model("./" INDEX, DP_SAFETENSORS_MMAP);
    }
}

TEST(shards_may_be_saved_as_one_file) {
    save_shards();
    write_index(INDEX, MAP(ALL_THREE));
    dp_safetensors *file = dp_safetensors_load(INDEX, 0);
    assert_ok(save_all(PATH, file));
    dp_safetensors_destroy(file);
    assert_is_the_model(PATH, 0);
}

TEST(a_folder_of_links_loads_as_hugging_faces_cache_has_it) {
    save_shards();
    assert_int_equal(mkdir("blobs", 0777) | mkdir("snapshot", 0777) | mkdir("snapshot/a..b", 0777),
                     0);
    assert_int_equal(rename("one", "blobs/1") | rename("two", "blobs/2"), 0);
    write_index("blobs/3", MAP("'a': 'a..b/one', 'b': 'two', 'c': 'a..b/one'"));
    assert_int_equal(symlink("../../blobs/1", "snapshot/a..b/one") |
                         symlink("../blobs/2", "snapshot/two") |
                         symlink("../blobs/3", "snapshot/" INDEX),
                     0);
    assert_is_the_model("snapshot/" INDEX, 0);
}

TEST(there_may_be_more_shards_than_descriptors) {
    enum { COUNT = 40 };
    empty_folder();
    FILE *index = fopen(INDEX, "w");
    assert_non_null(index);
    for (int i = 0; i < COUNT; i++) {
        char name[12];
        snprintf(name, sizeof name, "%02d", i);
        assert_ok(dp_safetensors_save(name, WORDS(name), DP_TENSORS(iota(i)), NULL, 0));
        fprintf(index, "%s\"%s\":\"%s\"", i ? "," : "{\"weight_map\":{", name, name);
    }
    fputs("}}", index);
    assert_int_equal(fclose(index), 0);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){COUNT / 2, limit.rlim_max}), 0);
    dp_safetensors *file = dp_safetensors_load(INDEX, 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(dp_safetensors_tensors(file).count, COUNT);
    for (int i = 0; i < COUNT; i++) assert_same(dp_safetensors_tensors(file).tensors[i], iota(i));
    dp_safetensors_destroy(file);
}

#define LFS_POINTER "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 548105171\n"

TEST(faults_in_an_index) {
    static const char *const cases[][2] = {
        {MAP(ALL_THREE ", 'd': 'three'"), "shard 'three': cannot open it: No such file"},
        {MAP(ALL_THREE ", 'd': 'two'"), "shard 'two': it has no tensor 'd', which the index puts"},
        {MAP("'a': 'one', 'b': 'two'"),
         "shard 'one': it has a tensor 'c', which the index does not"},
        {MAP("'a': 'one', 'b': 'two', 'c': './one'"), "it has a tensor 'a'"},
        {MAP("'a': 'two', 'b': 'one', 'c': 'one'"), "shard 'one': it has no tensor 'b'"},
        {MAP("'a': '../one'"), "tensor 'a' in '../one', but a shard's path must stay within"},
        {MAP("'a': 'x/../../one'"), "must stay within"},
        {MAP("'a': '..'"), "must stay within"},
        {MAP("'a': '/one'"), "must stay within"},
        {MAP("'a': '.'"), "shard '.': it is a folder"},
        {MAP("'a': 'pointer'"),
         "shard 'pointer': it is not in the safetensors format: it is a Git"},
        {MAP("'a': '" INDEX "'"), "it is not in the safetensors format: it is JSON"},
        {MAP("'a': ''"), "gives tensor 'a' no file's name"},
        {MAP("'a': 1"), "gives tensor 'a' no file's name"},
        {MAP("'a': 'one', 'a': 'two'"), "the index has the key 'a' twice"},
        {"{'weight_map': {'a': 'o", "the index is not JSON, at byte 23"},
        {"{'weight_map': []}", "no \"weight_map\" object"},
    };
    save_shards();
    write_text("pointer", LFS_POINTER);
    FOR_EACH(each, cases) {
        checking("%s", (*each)[0]);
        write_index(INDEX, (*each)[0]);
        assert_fails(dp_safetensors_load(INDEX, 0), DP_ERROR_FILE, INDEX, (*each)[1]);
    }
    assert_int_equal(truncate(INDEX, 100000001), 0);
    assert_fails(dp_safetensors_load(INDEX, 0), DP_ERROR_FILE, "an index of shards is 100000000");
}

TEST(a_file_of_another_kind_is_named) {
    static const char *const cases[][2] = {
        {LFS_POINTER, "a Git LFS pointer"},
        {"PK\3\4\24\10\10\10", "a zip archive, such as torch.save writes"},
        {"\x80\2\x8a\nl\xfc\x9c\x46", "a Python pickle"},
        {"GGUF\3\1\1\1", "a GGUF file"},
        {"\x93NUMPY\1\1", "a NumPy array"},
        {"\n <!DOCTYPE html>", "an HTML or XML page"},
        {"\xff\xfe{\1\n\1 \1", "UTF-16 text"},
        {"{\"model_type\": \"gpt2\"}", "it is JSON, and has no \"weight_map\""},
        {"[1, 2, 3]", "it is JSON"},
        {"404\nNot Found", "it starts with the text '404'"},
        {"Entry not found\n", "it starts with the text 'Entry not found'"},
    };
    FOR_EACH(each, cases) {
        checking("%s", (*each)[1]);
        write_text(PATH, (*each)[0]);
        assert_fails(dp_safetensors_load(PATH, 0), DP_ERROR_FILE, PATH,
                     "not in the safetensors format", (*each)[1]);
    }
}

TEST(no_length_of_header_looks_like_another_kind_of_file) {
    for (int length = 2; length <= 0x580; length++) {
        char header[0x600];
        snprintf(header, sizeof header, "%-*s", length, "{}");
        write_file(header, "", 0);
        dp_safetensors *file = dp_safetensors_load(PATH, 0);
        assert_ok(file);
        dp_safetensors_destroy(file);
    }
}
