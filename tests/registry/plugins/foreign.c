/* A shared object that is no plugin, or with ABI_VERSION one for another version of the library. */
#ifdef ABI_VERSION
const int dp_plugin_abi_version = ABI_VERSION;
#else
const int something_else = 1;
#endif
