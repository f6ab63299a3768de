/* Does what a binding for another language does: opens the library whose path it is given, and
 * calls an operator by name. It takes only types and inline functions from the header. */
#include <dlfcn.h>
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <string.h>

/* ISO C has no cast from an object pointer to a function pointer, so the address is copied. */
static void load(void *library, const char *name, void *function_pointer) {
    void *symbol = dlsym(library, name);
    if (!symbol) errx(1, "%s", dlerror());
    memcpy(function_pointer, &symbol, sizeof symbol);
}

#define LOAD(variable, function)                                                                   \
    __typeof__(function) *(variable);                                                              \
    load(library, #function, &(variable))

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: host LIBRARY");
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) errx(1, "%s", dlerror());
    LOAD(from_data, dp_from_data);
    LOAD(to_data, dp_to_data);
    LOAD(find, dp_find);
    LOAD(call, dp_call);
    LOAD(release, dp_release);
    LOAD(error_message, dp_error_message);

    dp_tensor *a = from_data((float[]){1, 2, 3}, DP_F32, DP_INTS(3));
    dp_tensor *b = from_data((float[]){10, 20, 30}, DP_F32, DP_INTS(3));
    const dp_value arguments[] = {dp_tensor_value(a), dp_tensor_value(b), dp_int(2)};
    dp_value sum;
    float values[3];
    if (call(find("aten::add.Tensor"), arguments, 3, &sum, 1) != DP_OK ||
        to_data(sum.tensor, values, DP_F32, 3) != DP_OK)
        errx(1, "%s", error_message());
    printf("%g %g %g\n", values[0], values[1], values[2]);

    release(sum.tensor);
    release(b);
    release(a);
}
