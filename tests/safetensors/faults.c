/* Fails each of the system's calls in turn. The linker sends the library's calls here. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct fault {
    const char *call; /* that is to fail, after `countdown` successes */
    int countdown, cause;
    bool kills, has_struck;
    bool lacks_proc;      /* which makes a save use a draft that has a name */
    char order[64];       /* the first letter of each fsync and renameat */
    void (*meddle)(void); /* runs just before the call, which then does not fail */
} fault;

static bool strikes(const char *call) {
    const size_t length = strlen(fault.order);
    if (strchr("fr", call[0]) && length + 1 < sizeof fault.order) fault.order[length] = call[0];
    if (strcmp(call, "access") == 0) return fault.lacks_proc;
    if (!fault.call || strcmp(call, fault.call) != 0 || fault.countdown-- != 0) return false;
    if (fault.kills) raise(SIGKILL);
    if (fault.meddle) fault.meddle();
    errno = fault.cause;
    fault.has_struck = true;
    return !fault.meddle;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters {                                                                  \
        return strikes(#name) ? (failure) : real_##name arguments;                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* Each write and read is short too, as the system may make it. */
WRAP(ssize_t, write, -1, (int a, const void *b, size_t c), (a, b, c < 50 ? c : 50))
WRAP(ssize_t, pread, -1, (int a, void *b, size_t c, off_t d), (a, b, c < 50 ? c : 50, d))
WRAP(int, access, -1, (const char *a, int b), (a, b))
WRAP(int, fsync, -1, (int a), (a))
WRAP(int, linkat, -1, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e))
WRAP(int, renameat, -1, (int a, const char *b, int c, const char *d), (a, b, c, d))
WRAP(void *, calloc, NULL, (size_t a, size_t b), (a, b))
// NOLINTNEXTLINE(performance-no-int-to-ptr): MAP_FAILED is one
WRAP(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f),
     (a, b, c, d, e, f))

static int json_blocks;

/* A host's allocator for Jansson, whose memory `free` cannot take. */
static void *json_allocate(size_t bytes) {
    char *block = strikes("json") ? NULL : malloc(16 + bytes);
    json_blocks += block != NULL;
    return block ? block + 16 : NULL;
}

static void json_release(void *memory) {
    json_blocks--;
    free((char *)memory - 16);
}

static int lowest_free_descriptor(void) {
    const int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

static dp_status save_new(void) {
    return dp_safetensors_save(PATH, WORDS("x", "y"), DP_TENSORS(iota(40), dp_t(iota(5, 6))),
                               WORDS("key", "value"), 0);
}

static void start_with_old_file(void) {
    fault = (struct fault){0};
    empty_folder();
    assert_ok(save_x(PATH, T("[7]")));
}

/* Returns how many of the calls it made fail. */
static int fail_each(const char *call, int cause, bool lacks_proc) {
    const int descriptor = lowest_free_descriptor();
    for (int count = 0;; count++) {
        checking("%s %d", call, count);
        start_with_old_file();
        fault = (struct fault){call, count, cause, .lacks_proc = lacks_proc};
        const dp_status status = save_new();
        fault.call = NULL;
        assert_string_equal(listing("."), PATH);
        assert_int_equal(lowest_free_descriptor(), descriptor);
        const bool is_replaced = status == DP_OK || strstr(dp_error_message(), "new file is there");
        assert_same(load_x(PATH), is_replaced ? iota(40) : T("[7]"));
        assert_int_equal(status != DP_OK, fault.has_struck);
        if (!fault.has_struck) return count;
        if (cause == ENOMEM) assert_error(DP_ERROR_MEMORY, PATH, "memory");
        else assert_error(DP_ERROR_FILE, PATH, strerror(cause));
    }
}

TEST(a_failed_save_keeps_the_old_file_and_leaves_nothing) {
    for (int lacks_proc = 0; lacks_proc <= 1; lacks_proc++) {
        assert_true(fail_each("write", ENOSPC, lacks_proc) > 8);
        assert_int_equal(fail_each("fsync", EIO, lacks_proc), 2);
        assert_int_equal(fail_each("renameat", EBUSY, lacks_proc), 1);
    }
    assert_true(fail_each("calloc", ENOMEM, false) >= 2);
}

static void need_nameless_drafts(void) {
    start_with_old_file();
    fault = (struct fault){.call = "linkat", .cause = EIO};
    if (save_new() == DP_OK) skip_because("this file system has no O_TMPFILE");
}

TEST(a_temporary_file_that_cannot_be_named_is_dropped) {
    need_nameless_drafts();
    assert_int_equal(fail_each("linkat", EDQUOT, false), 1);
}

TEST(a_killed_save_keeps_the_old_file_and_leaves_nothing) {
    need_nameless_drafts();
    const pid_t child = fork();
    if (child == 0) {
        fault = (struct fault){"write", 5, .kills = true};
        _exit(save_new());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_string_equal(listing("."), PATH);
    assert_tensor(load_x(PATH), "[7]");
}

TEST(an_interrupted_write_goes_on_and_both_file_and_folder_are_flushed) {
    fault = (struct fault){.call = "write", .countdown = 2, .cause = EINTR};
    assert_ok(save_new());
    assert_true(fault.has_struck);
    assert_string_equal(fault.order, "frf");
    assert_same(load_x(PATH), iota(40));
}

TEST(a_file_that_cannot_be_mapped_is_read) {
    start_with_old_file();
    fault = (struct fault){.call = "mmap", .cause = ENODEV};
    assert_tensor(map_x(PATH), "[7]");
    assert_true(fault.has_struck);
    assert_false(is_mapped());
}

#define INDEX "index.json"

static void save_model(void) {
    fault = (struct fault){0};
    assert_ok(save_new());
    write_text(INDEX, "{\"weight_map\": {\"x\": \"" PATH "\", \"y\": \"" PATH "\", \"z\": \"z\"}}");
    assert_ok(dp_safetensors_save("z", WORDS("z"), DP_TENSORS(iota(2)), WORDS("a", "b"), 0));
    /* Long ago, as a download would be, since the clock of a file system is coarse. */
    assert_int_equal(utimensat(AT_FDCWD, PATH, (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
}

static int fail_each_in(const char *path, unsigned flags, const char *call, int cause) {
    const int descriptor = lowest_free_descriptor();
    for (int count = 0;; count++) {
        checking("%s %d in %s", call, count, path);
        fault = (struct fault){.call = call, .countdown = count, .cause = cause};
        dp_safetensors *file = dp_safetensors_load(path, flags);
        fault.call = NULL;
        assert_int_equal(!file, fault.has_struck);
        dp_safetensors_destroy(file);
        assert_false(is_mapped());
        assert_int_equal(lowest_free_descriptor(), descriptor);
        if (!fault.has_struck) return count;
        if (cause == ENOMEM) assert_error(DP_ERROR_MEMORY, path, "memory");
        else assert_error(DP_ERROR_FILE, path, strerror(cause));
    }
}

/* Returns the fewest calls that it made fail, in any way of loading. */
static int64_t fail_each_in_loading(const char *call, int cause) {
    save_model();
    const int read = fail_each_in(PATH, 0, call, cause);
    const int mapped = fail_each_in(PATH, DP_SAFETENSORS_MMAP, call, cause);
    return dp_min_i64(dp_min_i64(read, mapped), fail_each_in(INDEX, 0, call, cause));
}

TEST(a_load_without_memory_or_from_a_bad_disk_leaves_nothing) {
    assert_true(fail_each_in_loading("calloc", ENOMEM) > 8);
    assert_true(fail_each_in_loading("pread", EIO) > 4);
}

static void change_last_byte(void) {
    const int descriptor = open(PATH, O_WRONLY);
    assert_int_equal(pwrite(descriptor, "\1", 1, lseek(descriptor, -1, SEEK_END)), 1);
    close(descriptor);
}

static void cut_short(void) {
    assert_int_equal(truncate(PATH, 200), 0);
}

static void replace(void) {
    assert_ok(save_x(PATH, iota(100)));
}

/* Has `meddle` run before each read in turn. Returns how many of the loads succeeded even so. */
static int meddle_with_each_read(const char *path, void (*meddle)(void)) {
    for (int count = 0, successes = 0;; count++) {
        DP_SCOPE;
        checking("read %d of %s", count, path);
        save_model();
        fault = (struct fault){.call = "pread", .countdown = count, .meddle = meddle};
        dp_safetensors *file = dp_safetensors_load(path, 0);
        fault.call = NULL;
        const dp_tensor *x = dp_safetensors_get(file, "x");
        dp_safetensors_destroy(file);
        if (x) assert_same(x, iota(40));
        else assert_error(DP_ERROR_FILE, path);
        if (!fault.has_struck) return count > 8 ? successes : -1;
        successes += x != NULL;
    }
}

TEST(a_file_that_is_written_as_it_is_read_is_an_error) {
    assert_int_equal(meddle_with_each_read(PATH, cut_short), 0);
    assert_error(DP_ERROR_FILE, "as it was read");
    assert_int_equal(meddle_with_each_read(PATH, change_last_byte), 0);
    assert_error(DP_ERROR_FILE, "the file changed as it was read");
}

TEST(a_file_that_is_replaced_as_it_is_read_gives_no_mixture) {
    assert_true(meddle_with_each_read(PATH, replace) > 8);
    assert_true(meddle_with_each_read(INDEX, replace) > 0);
    assert_error(DP_ERROR_FILE, "shard '" PATH "': the file changed");
}

TEST(janssons_allocator_is_the_hosts_and_may_fail) {
    json_set_alloc_funcs(json_allocate, json_release);
    {
        DP_SCOPE;
        assert_true(fail_each("json", ENOMEM, false) > 20);
    }
    assert_true(fail_each_in_loading("json", ENOMEM) > 20);
    assert_int_equal(json_blocks, 0);
    json_set_alloc_funcs(malloc, free);
}
