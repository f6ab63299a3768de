/* What kernels and backends are written against.
 *
 * Source that uses this header, and those under <libdispatch/kernel/>, keeps compiling in later
 * releases, or the changelog gives its upgrade step. The structures that they show may change size,
 * so compiled code is tied to DP_ABI_VERSION: with any other version it fails to load, for want of
 * the symbol dp_thread_of_abi_version_N. */
#ifndef LIBDISPATCH_KERNEL_H
#define LIBDISPATCH_KERNEL_H

#include <libdispatch/autograd.h>
#include <libdispatch/internal/scope.h>
#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/copy.h>
#include <libdispatch/kernel/cpu.h>
#include <libdispatch/kernel/dtype.h>
#include <libdispatch/kernel/error.h>
#include <libdispatch/kernel/inspect.h>
#include <libdispatch/kernel/iter.h>
#include <libdispatch/kernel/meta.h>
#include <libdispatch/kernel/node.h>
#include <libdispatch/kernel/op.h>
#include <libdispatch/kernel/registry.h>
#include <libdispatch/kernel/target.h>
#include <libdispatch/kernel/tensor.h>

#endif
