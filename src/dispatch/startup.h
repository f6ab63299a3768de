#ifndef DP_DISPATCH_STARTUP_H
#define DP_DISPATCH_STARTUP_H

/* Applies the environment, if that has not been done. Called with no lock but DP_LOCK_PLUGINS. */
void dp_apply_environment(void);

#endif
