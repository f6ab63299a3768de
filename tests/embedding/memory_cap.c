/* Inputs past the parsers' limits are refused for that, by a process with little memory to spare.
 */
#include "support/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE_BYTES = 48 << 20 };

static struct rlimit uncapped;

static void lift_cap(void) {
    setrlimit(RLIMIT_AS, &uncapped);
}

static void cap_memory(void) {
    need_plain_process("a sanitizer or an emulator takes the address space");
    char line[64] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    assert_true(sizes && fgets(line, sizeof line, sizes) && fclose(sizes) == 0);
    assert_int_equal(getrlimit(RLIMIT_AS, &uncapped), 0);
    after_each_case(lift_cap);
    const rlim_t bytes = strtoul(line, NULL, 10) * (rlim_t)getpagesize() + SPARE_BYTES;
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, uncapped.rlim_max}), 0);
}

typedef struct excess {
    const char *start, *repeated;
    int times;
    const char *complaint;
} excess;

static const char *file_of(const excess *input, bool has_length) {
    FILE *file = fopen(scratch_file(), "w");
    const uint64_t length = strlen(input->start) + strlen(input->repeated) * input->times;
    if (has_length) assert_int_equal(fwrite(&length, sizeof length, 1, file), 1);
    fputs(input->start, file);
    for (int i = 0; i < input->times; i++) fputs(input->repeated, file);
    assert_int_equal(fclose(file), 0);
    return scratch_file();
}

TEST(the_cap_is_in_force) {
    cap_memory();
    assert_fails(dp_empty(DP_INTS(SPARE_BYTES)), DP_ERROR_MEMORY, "out of host memory");
    assert_tensor(dp_sum(ones(1000)), "1000");
}

TEST(files_of_operators) {
    static const excess inputs[] = {
        {"", "[", 4 << 20, "nested more than"},
        {"", "# a comment\n", 1 << 20, "is over 8 MiB"},
        {"- &a [x,x,x,x,x,x,x,x]\n- &b [*a,*a,*a,*a,*a,*a,*a,*a]\n- &c [*b,*b,*b,*b,*b,*b,*b,*b]\n"
         "- &d [*c,*c,*c,*c,*c,*c,*c,*c]\n- &e [*d,*d,*d,*d,*d,*d,*d,*d]\n",
         "- *e\n", 100000, "aliases"},
        {"", "- func: my::f() -> ()\n", 5000, "at most 4096 entries"},
    };
    use_tools();
    if (dp_load_ops("absent.yaml") == DP_ERROR_UNSUPPORTED) skip_because(dp_error_message());
    cap_memory();
    FOR_EACH(input, inputs) {
        assert_fails(dp_load_ops(file_of(input, false)), DP_ERROR_FILE, input->complaint);
    }
    /* The most nodes that a file may have take more than the cap leaves. */
    const excess nodes = {"- [", "a,", 4000000, NULL};
    assert_fails(dp_load_ops(file_of(&nodes, false)), DP_ERROR_MEMORY, "memory");
    lift_cap();
    assert_fails(dp_load_ops(scratch_file()), DP_ERROR_FILE, "is over 32 MiB");
}

TEST(files_of_tensors) {
    static const excess inputs[] = {
        {"{\"a\":", "[", 16 << 20, "nested more than"},
        {"{\"a\":{\"shape\":[", "0,", 8 << 20, "more than 4096 items"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[1099511627776],\"data_offsets\":[0,1099511627776]}}",
         "", 0, "truncated"},
    };
    use_tools();
    if (!dp_safetensors_load("absent", 0) && dp_error_code() == DP_ERROR_UNSUPPORTED)
        skip_because(dp_error_message());
    cap_memory();
    FOR_EACH(input, inputs) {
        assert_fails(dp_safetensors_load(file_of(input, true), 0), DP_ERROR_FILE, input->complaint);
    }
}

TEST(schemas) {
    enum { BYTES = 16 << 20 };
    char *text = memset(dp_scratch(BYTES, 1), '(', BYTES);
    text[BYTES - 1] = '\0';
    cap_memory();
    assert_fails(dp_define(text), DP_ERROR_ARGUMENT, "is over 65536 bytes");
}
