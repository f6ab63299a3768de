/* What from_cxx.cpp does for from_cxx.c, since the harness is for C alone. */
#ifndef DP_TESTS_EXTENSION_FROM_CXX_H
#define DP_TESTS_EXTENSION_FROM_CXX_H

#include "my_ops_override.h"

DP_BEGIN_C

my_sum_and_product_result call_from_cxx(const dp_tensor *a, const dp_tensor *b);
dp_registration *swap_results_from_cxx(dp_key key);

DP_END_C

#endif
