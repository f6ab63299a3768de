/* libdispatch: tensors, operators and automatic differentiation for C and C++ hosts.
 *
 * Everything that this header declares is stable. Authors of kernels and backends include
 * <libdispatch/kernel.h> as well. */
#ifndef LIBDISPATCH_LIBDISPATCH_H
#define LIBDISPATCH_LIBDISPATCH_H

#include <libdispatch/autocast.h>
#include <libdispatch/autograd.h>
#include <libdispatch/base.h>
#include <libdispatch/check.h>
#include <libdispatch/debug.h>
#include <libdispatch/device.h>
#include <libdispatch/dispatch.h>
#include <libdispatch/dlpack.h>
#include <libdispatch/error.h>
#include <libdispatch/graph.h>
#include <libdispatch/memory.h>
#include <libdispatch/ops.h>
#include <libdispatch/optimizer.h>
#include <libdispatch/precision.h>
#include <libdispatch/profile.h>
#include <libdispatch/program.h>
#include <libdispatch/random.h>
#include <libdispatch/safetensors.h>
#include <libdispatch/scope.h>
#include <libdispatch/stream.h>
#include <libdispatch/tensor.h>
#include <libdispatch/thread_state.h>
#include <libdispatch/value.h>

#endif
