/* The trace and the other variables, each in a process of its own. */
#include "support/harness.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TEXT_SIZE = 4096 };

static void become_child(const char *variable, const char *value, const char *scene) {
    static const char *const inherited[] = {"DISPATCH_TRACE", "TORCH_SHOW_DISPATCH_TRACE",
                                            "DISPATCH_NUM_THREADS", "DISPATCH_CPU_ISA"};
    FOR_EACH(each, inherited) unsetenv(*each);
    setenv(variable, value, 1);
    char path[PATH_MAX + sizeof "_child"] = "";
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    if (length > 0) memcpy(path + length, "_child", sizeof "_child");
    const char *emulator = getenv("DISPATCH_TEST_EMULATOR");
    const char *type = device.type == DP_CUDA ? "cuda" : "cpu";
    if (emulator) execlp(emulator, emulator, path, type, scene, (char *)NULL);
    else execl(path, path, type, scene, (char *)NULL);
    perror(path);
    _exit(EXIT_FAILURE);
}

/* The standard error of a scene of support/environment_child.c. */
static const char *run(const char *variable, const char *value, const char *scene) {
    static char text[TEXT_SIZE];
    FILE *file = tmpfile();
    assert_non_null(file);
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(file), STDERR_FILENO);
        become_child(variable, value, scene);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    if (status != 0) fail_at(HERE, "the child ended with status %d: %s", status, text);
    return text;
}

/* `$` stands for the backend's key, and `@` for its name in lower case. */
static const char *for_device(const char *pattern) {
    static char text[TEXT_SIZE];
    const bool is_cuda = device.type == DP_CUDA;
    char *end = text;
    for (; *pattern; pattern++) {
        if (*pattern == '$') end = stpcpy(end, is_cuda ? "CUDA" : "CPU");
        else if (*pattern == '@') end = stpcpy(end, is_cuda ? "cuda" : "cpu");
        else *end++ = *pattern;
    }
    *end = '\0';
    return text;
}

#define assert_trace(scene, pattern)                                                               \
    assert_string_equal(run("DISPATCH_TRACE", "1", scene), for_device(pattern))

TEST(the_trace_has_a_line_for_each_kernel_indented_by_nesting) {
    const char *expected = "[Dispatch] aten::addmm -> DispatchKey::Autograd$ -> addmm_autograd\n"
                           "[Dispatch]   aten::addmm -> DispatchKey::$ -> addmm_@\n"
                           "[Dispatch] aten::relu -> DispatchKey::Autograd$ -> relu_autograd\n"
                           "[Dispatch]   aten::relu -> DispatchKey::$ -> relu_@\n";
    assert_trace("layer", expected);
    assert_string_equal(run("TORCH_SHOW_DISPATCH_TRACE", "1", "layer"), for_device(expected));
}

TEST(linear_reaches_addmm_with_a_transposed_view) {
    assert_trace("linear", "[Dispatch] aten::linear -> DispatchKey::Autograd$ -> linear\n"
                           "[Dispatch]   aten::t -> DispatchKey::Autograd$ -> t_autograd\n"
                           "[Dispatch]     aten::t -> DispatchKey::$ -> t_view\n"
                           "[Dispatch]   aten::addmm -> DispatchKey::Autograd$ -> addmm_autograd\n"
                           "[Dispatch]     aten::addmm -> DispatchKey::$ -> addmm_@\n");
}

TEST(backward_is_traced_and_computes_only_what_is_needed) {
    assert_trace("backward", "[Dispatch] aten::mm -> DispatchKey::Autograd$ -> mm_autograd\n"
                             "[Dispatch]   aten::mm -> DispatchKey::$ -> mm_@\n"
                             "[Dispatch] aten::t -> DispatchKey::$ -> t_view\n"
                             "[Dispatch] aten::mm -> DispatchKey::$ -> mm_@\n");
}

TEST(later_calls_and_calls_by_name_are_traced_too) {
    assert_trace("repeat", "[Dispatch] aten::add.Tensor -> DispatchKey::$ -> add_@\n"
                           "[Dispatch] aten::add.Tensor -> DispatchKey::$ -> add_@\n"
                           "[Dispatch] aten::add.Tensor -> DispatchKey::$ -> add_@\n");
}

TEST(a_failure_is_shown_and_unwinds_the_indentation) {
    assert_trace("failure",
                 "[Dispatch] aten::mm -> DispatchKey::Autograd$ -> mm_autograd\n"
                 "[Dispatch]   aten::mm -> DispatchKey::$ -> mm_@\n"
                 "[Dispatch]   aten::mm failed: self has shape 0x0 and mat2 has shape 1; "
                 "both must be matrices\n"
                 "[Dispatch] aten::relu -> DispatchKey::$ -> relu_@\n");
}

TEST(without_the_trace_nothing_is_printed_even_on_a_failure) {
    assert_string_equal(run("DISPATCH_TRACE", "0", "failure"), "");
    assert_string_equal(run("DISPATCH_TRACE", "", "layer"), "");
}

TEST(the_number_of_threads_can_be_set) {
    assert_string_equal(run("DISPATCH_NUM_THREADS", "37", "threads"), "37");
    assert_true(strtol(run("DISPATCH_NUM_THREADS", "-2", "threads"), NULL, 10) >= 1);
}

TEST(the_instruction_set_can_be_capped) {
    assert_string_equal(run("DISPATCH_CPU_ISA", "baseline", "isa"), "0");
    assert_in_range(strtol(run("DISPATCH_CPU_ISA", "avx2", "isa"), NULL, 10), 0, 1);
}
