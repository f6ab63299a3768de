# The trace, the checks, the profiler and the drawing of graphs, from C. ../package has their
# environment variables, and dispatchctl.
dispatch_add_tests(NAMED device_checks device_times failures leaks)
dispatch_add_tests(WITH EVERY_DEVICE MANY_LAUNCHES NAMED dot nan profile trace)
dispatch_add_tests(WITH EVERY_DEVICE NAMED opcheck)
dispatch_add_ops(test_debug_trace YAML trace.yaml NAMESPACE my)

if(DISPATCH_NVTX_INCLUDE_DIR)
    add_library(test_nvtx_tool MODULE nvtx_tool.c)
    target_include_directories(test_nvtx_tool SYSTEM PRIVATE ${DISPATCH_NVTX_INCLUDE_DIR})
    target_link_libraries(test_nvtx_tool PRIVATE dispatch_warnings)
endif()
