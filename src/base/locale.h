/* Numbers are read and written with a point, whichever locale the host has chosen. */
#ifndef DP_BASE_LOCALE_H
#define DP_BASE_LOCALE_H

#include <libdispatch/base.h>
#include <locale.h>

/* The C library has this locale built in, so asking for it allocates nothing. */
static inline locale_t dp_enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void dp_leave_c_locale(const locale_t *previous) {
    uselocale(*previous);
}

/* For this thread, to the end of the block. */
#define DP_IN_C_LOCALE DP_GUARD(locale_t, dp_enter_c_locale(), dp_leave_c_locale)

#endif
