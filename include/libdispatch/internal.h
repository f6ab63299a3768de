/* What only generated code and the library itself use. Anything under <libdispatch/internal/> may
 * change in any release, together with the generator. */
#ifndef LIBDISPATCH_INTERNAL_H
#define LIBDISPATCH_INTERNAL_H

#include <libdispatch/internal/autocast.h>
#include <libdispatch/internal/autograd.h>
#include <libdispatch/internal/frame.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/internal/pointwise.h>
#include <libdispatch/kernel.h>

#endif
