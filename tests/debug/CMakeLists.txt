# The trace, the checks, the profiler and the drawing of graphs, from C. ../package has their
# environment variables, and dispatchctl.
foreach(name device_checks device_times failures leaks)
    dispatch_add_test(debug_${name} SOURCES ${name}.c)
endforeach()
foreach(name dot nan profile trace)
    dispatch_add_test(debug_${name} EVERY_DEVICE MANY_LAUNCHES SOURCES ${name}.c)
endforeach()
dispatch_add_ops(test_debug_trace YAML trace.yaml NAMESPACE my)

if(DISPATCH_NVTX_INCLUDE_DIR)
    add_library(test_nvtx_tool MODULE nvtx_tool.c)
    target_include_directories(test_nvtx_tool SYSTEM PRIVATE ${DISPATCH_NVTX_INCLUDE_DIR})
    target_link_libraries(test_nvtx_tool PRIVATE dispatch_warnings)
endif()
