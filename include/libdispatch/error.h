/* Errors.
 *
 * A call that returns a tensor returns NULL on failure, other calls that can fail return a
 * dp_status, and plain accessors return a negative number or NULL. The library never aborts, exits
 * or prints on an error. A NULL tensor argument makes a call fail, so calls nest and one check
 * covers them all. The code and the message stay those of the failure that made the NULL, and the
 * message goes on to name the call that was given it. */
#ifndef LIBDISPATCH_ERROR_H
#define LIBDISPATCH_ERROR_H

#include <libdispatch/base.h>

DP_BEGIN_C

/* Later releases may add codes. */
typedef enum dp_status {
    DP_OK = 0,
    DP_ERROR_ARGUMENT,    /* a value that the call cannot take, of no kind below */
    DP_ERROR_SHAPE,       /* sizes or strides that do not fit */
    DP_ERROR_DTYPE,       /* a dtype that does not fit */
    DP_ERROR_INDEX,       /* a dimension or an index out of range */
    DP_ERROR_DEVICE,      /* mixed devices, or a device that is not there */
    DP_ERROR_MEMORY,      /* host or device memory ran out */
    DP_ERROR_NOT_FOUND,   /* no operator has that name */
    DP_ERROR_UNSUPPORTED, /* no kernel serves the call */
    DP_ERROR_AUTOGRAD,    /* a gradient cannot be recorded or computed */
    DP_ERROR_BACKEND,     /* the driver, a vendor's library or a registered kernel failed */
    DP_ERROR_FILE,        /* a file cannot be opened, or what it holds is at fault */
    DP_ERROR_CHECK,       /* dp_opcheck or dp_gradcheck has found a fault in an operator */
} dp_status;

/* This thread's latest failure; DP_OK if there was none. A call that succeeds leaves it alone. */
DP_API dp_status dp_error_code(void);

/* The message of this thread's latest failure, or "". Valid until this thread next fails or clears
 * its error. */
DP_API const char *dp_error_message(void);

DP_API void dp_error_clear(void);

DP_END_C

#endif
