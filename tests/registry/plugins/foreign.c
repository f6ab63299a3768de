/* Shared objects that cannot be loaded: two for another version of the library, and one for none.
 */
#if defined(STATES_VERSION)
const int dp_plugin_abi_version = 9999;
#elif defined(USES_VERSION)
extern char dp_thread_of_abi_version_9998;
char *const reference = &dp_thread_of_abi_version_9998;
#else
const int something_else = 1;
#endif
