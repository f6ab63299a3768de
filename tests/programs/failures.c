/* Wrong calls, damaged archives, and memory that runs out. The linker sends calloc here. */
#include "support/tensors.h"

#include <stdio.h>

static int successes_left = -1;

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *wrap_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *wrap_calloc(size_t count, size_t size) {
    return successes_left >= 0 && successes_left-- == 0 ? NULL : real_calloc(count, size);
}

#define assert_run_fails(program, inputs, ...)                                                     \
    assert_fails(dp_program_run(program, inputs).tensors, __VA_ARGS__)

TEST(wrong_arguments_are_named) {
    const char *path = PROGRAMS "model.pt2";
    assert_fails(dp_program_load(NULL, (dp_options){0}), DP_ERROR_ARGUMENT, "path is NULL");
    assert_fails(dp_program_load_memory(NULL, 0, (dp_options){0}), DP_ERROR_ARGUMENT,
                 "data is NULL");
    assert_fails(dp_program_load_ex(path, (dp_options){0}, 4), DP_ERROR_ARGUMENT, "flags");
    assert_fails(dp_program_load(path, (dp_options){.dtype = DP_BF16}), DP_ERROR_ARGUMENT,
                 "DP_AUTOCAST");
    assert_fails(dp_program_load(path, (dp_options){.device = dp_cuda(99)}), DP_ERROR_DEVICE,
                 "cuda:99");
    assert_fails(dp_program_load(PROGRAMS, (dp_options){0}), DP_ERROR_FILE, "a folder");

    dp_program *program = dp_program_load(path, (dp_options){0});
    assert_run_fails(program, DP_INTS(1), DP_ERROR_ARGUMENT, "not a list of tensors");
    assert_run_fails(program, DP_TENSORS(), DP_ERROR_ARGUMENT, "0 inputs were given", "takes 1: x");
    assert_run_fails(program, DP_TENSORS(DP_NONE), DP_ERROR_ARGUMENT, "input 0 (x) is DP_NONE");
    assert_run_fails(program, DP_TENSORS(dp_mm(ones(1), ones(1))), DP_ERROR_SHAPE, "aten::mm");
    assert_run_fails(program, DP_TENSORS(dp_to(ones(2, 2), (dp_options){.device = dp_meta()})),
                     DP_ERROR_DEVICE, "input 0 (x) is on meta", "program is on cpu");
    assert_run_fails(program, DP_TENSORS(ones(7, 2)), DP_ERROR_SHAPE, "has shape 7x2", "% 7) != 0");
    dp_tensor *released = ones(2, 2);
    dp_release(released);
    assert_run_fails(program, DP_TENSORS(released), DP_ERROR_ARGUMENT, "released");
    dp_program_destroy(program);
}

TEST(a_null_program_keeps_the_first_message) {
    dp_program *program = dp_program_load("absent.pt2", (dp_options){0});
    assert_null(dp_program_share(program));
    assert_null(dp_program_input_at(program, 0));
    assert_int_equal(dp_program_parameters(program).count, -1);
    assert_int_equal(dp_program_require_grad(program), DP_ERROR_FILE);
    assert_int_equal(dp_program_run(program, DP_TENSORS(ones(1))).count, -1);
    assert_error(DP_ERROR_FILE, "dp_program_load: absent.pt2: cannot open it", "dp_program_run");
    dp_program_destroy(program);
}

/* Whether the bytes load. If they do, they must be the whole of `model`. */
static bool loads_whole(const char *bytes, size_t count) {
    DP_SCOPE;
    dp_program *program = dp_program_load_memory(bytes, count, (dp_options){0});
    if (!program) return false;
    const dp_tensors outputs = dp_program_run(program, DP_TENSORS(T("[[1, 2]]")));
    dp_program_destroy(program);
    assert_int_equal(outputs.count, 1);
    assert_tensor(outputs.tensors[0], "[[-12, -26]]");
    return true;
}

TEST(no_damage_to_an_archive_gives_a_wrong_result) {
    static const char *const paths[] = {PROGRAMS "model.pt2", PROGRAMS "deflated.pt2"};
    FOR_EACH(path, paths) {
        char bytes[8192];
        FILE *file = fopen(*path, "rb");
        assert_non_null(file);
        const size_t count = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        assert_true(loads_whole(bytes, count));
        for (size_t at = 0; at < count; at++) {
            checking("%s, at byte %zu", *path, at);
            bytes[at] ^= 0x10;
            if (!loads_whole(bytes, count)) assert_error(DP_ERROR_FILE, "the data: ");
            bytes[at] ^= 0x10;
            if (at % 16 == 0 && !loads_whole(bytes, at)) assert_error(DP_ERROR_FILE, "the data: ");
        }
    }
}

TEST(each_allocation_may_fail) {
    static const char *const paths[] = {PROGRAMS "counter.pt2", PROGRAMS "regions.pt2"};
    FOR_EACH(path, paths) {
        for (int successes = 0;; successes++) {
            checking("%s, after %d", *path, successes);
            successes_left = successes;
            dp_program *program = dp_program_load(*path, (dp_options){0}),
                       *copy = dp_program_share(program);
            const bool has_struck = successes_left < 0;
            successes_left = -1;
            if (has_struck && !copy) assert_error(DP_ERROR_MEMORY, "memory");
            else assert_ok(copy);
            dp_program_destroy(program);
            dp_program_destroy(copy);
            if (!has_struck) break;
        }
    }
}
