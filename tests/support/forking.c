#include "support/forking.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void check_child(pid_t child) {
    int status = -1;
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

void write_on_both_sides_of_a_fork(dp_tensor *const *tensors, int count) {
    int has_written[2];
    assert_int_equal(pipe(has_written), 0);
    const pid_t child = fork();
    if (child == 0) {
        char byte;
        bool is_right = read(has_written[0], &byte, 1) == 1;
        for (int i = 0; i < count; i++) {
            float *last = (float *)dp_data(tensors[i]) + dp_numel(tensors[i]) - 1;
            is_right &= *last == 1;
            *last = 3;
        }
        _exit(is_right ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    for (int i = 0; i < count; i++) assert_ok(dp_fill_(tensors[i], dp_int(2)));
    assert_int_equal(write(has_written[1], "", 1), 1);
    check_child(child);
    FOR_EACH(end, has_written) close(*end);
}
