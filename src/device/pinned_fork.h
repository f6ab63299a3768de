/* Note [Pinned memory and fork]
 * A driver pins memory in shared mappings, so a forked child would see its parent's later writes,
 * and the parent the child's. So the segments that are in use are copied before each fork, and the
 * child maps the copies in their place. Linux does as much for private pages that are pinned. */
#ifndef DP_DEVICE_PINNED_FORK_H
#define DP_DEVICE_PINNED_FORK_H

/* Installs the fork handlers, which serve each backend whose pinned memory is in shared
 * mappings. */
void dp_copy_pinned_at_forks(void);

#endif
