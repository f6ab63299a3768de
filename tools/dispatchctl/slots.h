/* Finding an operator, and saying where the kernels in its slots came from. */
#ifndef DISPATCHCTL_SLOTS_H
#define DISPATCHCTL_SLOTS_H

#include <libdispatch/kernel.h>

/* The name may leave out `aten::`. The operator has its CUDA kernels, if the library has any. */
const dp_op *find_operator(const char *name);

static inline bool falls_through(const dp_kernel *kernel) {
    return kernel && !kernel->typed && !kernel->boxed;
}

/* The rule by which a kernel fills the slot of `key`: "its own", "fallback", or an alias's name. */
const char *rule_of(const dp_kernel *kernel, dp_key key);

/* "built in", or the file that has the code of a kernel which was registered at run time. */
const char *source_of(const dp_kernel *kernel);

/* The members of a JSON object that give a kernel's name, rule and source. */
void put_kernel_members(const dp_kernel *kernel, dp_key key);

#endif
