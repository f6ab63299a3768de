#ifndef DP_TESTS_EMBEDDING_IMAGES_H
#define DP_TESTS_EMBEDDING_IMAGES_H

#include <libdispatch/kernel/op.h>
#include <string.h>

/* 2 for an operator with "2d" in its name, which wants a batch of images; and so on. Otherwise 0.
 */
static inline int image_dims_of(const dp_op *op) {
    const char *digit = strpbrk(op->name, "123");
    return digit && digit[1] == 'd' ? *digit - '0' : 0;
}

#endif
