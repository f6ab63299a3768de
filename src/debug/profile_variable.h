/* DISPATCH_PROFILE. */
#ifndef DP_DEBUG_PROFILE_VARIABLE_H
#define DP_DEBUG_PROFILE_VARIABLE_H

/* Starts what it asks for. */
void dp_read_profile_variable(void);

/* Ends that recording, if it is running, and writes it out. */
void dp_report_profile(void);

#endif
