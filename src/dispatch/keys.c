/* The names of the keys. */
#include <libdispatch/kernel/base.h>

#define USER_MODE(index) [DP_KEY_FIRST_USER_MODE + (index)] = "UserMode" #index

static const char *const names[] = {
    [DP_KEY_CPU] = "CPU",
    [DP_KEY_CUDA] = "CUDA",
    [DP_KEY_META] = "Meta",
    [DP_KEY_PRIVATE_USE_1] = "PrivateUse1",
    [DP_KEY_SPARSE_CPU] = "SparseCPU",
    [DP_KEY_SPARSE_CUDA] = "SparseCUDA",
    [DP_KEY_AUTOGRAD_CPU] = "AutogradCPU",
    [DP_KEY_AUTOGRAD_CUDA] = "AutogradCUDA",
    [DP_KEY_AUTOGRAD_META] = "AutogradMeta",
    [DP_KEY_AUTOGRAD_PRIVATE_USE_1] = "AutogradPrivateUse1",
    [DP_KEY_AUTOCAST] = "Autocast",
    /* clang-format off */
    USER_MODE(0),  USER_MODE(1),  USER_MODE(2),  USER_MODE(3),
    USER_MODE(4),  USER_MODE(5),  USER_MODE(6),  USER_MODE(7),
    USER_MODE(8),  USER_MODE(9),  USER_MODE(10), USER_MODE(11),
    USER_MODE(12), USER_MODE(13), USER_MODE(14), USER_MODE(15),
    /* clang-format on */
    [DP_KEY_AUTOGRAD] = "Autograd",
    [DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD] = "CompositeExplicitAutograd",
    [DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD] = "CompositeImplicitAutograd",
};

const char *dp_key_name(dp_key key) {
    return (unsigned)key < DP_COUNT(names) ? names[key] : NULL;
}
