/* Replaces the real header in a build without MPI. */
#error "this libdispatch was built without MPI, and so has no collectives; see DISPATCH_MPI"
