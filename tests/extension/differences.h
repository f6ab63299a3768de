/* Calling the operators under test by name, and holding their gradients to central differences. */
#ifndef DP_TESTS_EXTENSION_DIFFERENCES_H
#define DP_TESTS_EXTENSION_DIFFERENCES_H

#include "support/tensors.h"

/* Float64 arguments: of either sign, and away from 0. */
#define ANY(...) dp_tensor_value(sample(DP_F64, DP_INTS(__VA_ARGS__), -2, 2))
#define POSITIVE(...) dp_tensor_value(sample(DP_F64, DP_INTS(__VA_ARGS__), 0.5, 2))
#define GIVEN(text) dp_tensor_value(T(text))

/* Checks the gradient of each argument that is a float64 tensor, through each result that needs
 * gradients: once when it alone needs them, since less is then saved, and once when all do. */
#define assert_gradients(name, ...)                                                                \
    check_gradients(                                                                               \
        HERE, name,                                                                                \
        dp_scalar_list((dp_value[]){__VA_ARGS__}, DP_COUNT(((dp_value[]){__VA_ARGS__}))))

void check_gradients(source_line where, const char *name, dp_value arguments);

#endif
