/* What from_cxx.cpp does for from_cxx.c, since the harness is for C alone. */
#ifndef DP_TESTS_EXTENSION_FROM_CXX_H
#define DP_TESTS_EXTENSION_FROM_CXX_H

#include "my_ops_override.h"

DP_BEGIN_C

my_sum_and_product_result call_from_cxx(const dp_tensor *a, const dp_tensor *b);
dp_registration *swap_results_from_cxx(dp_key key);

/* Each has lists in variables. The first two give ones of shape (rows, 3). */
dp_tensor *ones_of_named_shape(int rows);
dp_tensor *ones_after_recursion(int rows);
dp_tensor *join_and_sum_by_name(const dp_tensor *a, const dp_tensor *b);

/* The list that this gives has left its block. */
dp_ints stale_shape(int rows);

DP_END_C

#endif
