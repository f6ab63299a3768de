/* What exceptions.cpp does for exceptions.c. */
#ifndef DP_TESTS_EXTENSION_EXCEPTIONS_H
#define DP_TESTS_EXTENSION_EXCEPTIONS_H

#include <libdispatch/base.h>
#include <stdbool.h>

DP_BEGIN_C

void throw_from_cxx(void);

/* Whether `body` was left by throw_from_cxx. */
bool is_left_by_exception(void (*body)(void));

DP_END_C

#endif
