# Operators that are added from outside the library. Each test has a YAML file, and the kernels
# that it names. They call built-in operators, so that one kernel serves every device.

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

add_library(test_differences STATIC differences.c)
target_link_libraries(test_differences PUBLIC test_support)

foreach(name arguments formulas integers mistakes names overrides pointwise results structured
        writes)
    dispatch_add_test(extension_${name} EVERY_DEVICE SOURCES ${name}.c LIBRARIES test_differences)
    dispatch_add_ops(test_extension_${name} YAML ${name}.yaml NAMESPACE my)
endforeach()

dispatch_add_test(extension_from_cxx EVERY_DEVICE SOURCES from_cxx.c from_cxx.cpp)
dispatch_add_ops(test_extension_from_cxx YAML from_cxx.yaml NAMESPACE my)

dispatch_add_test(extension_exceptions EVERY_DEVICE SOURCES exceptions.c exceptions.cpp)
dispatch_add_ops(test_extension_exceptions YAML exceptions.yaml NAMESPACE my)

dispatch_add_test(extension_libm EVERY_DEVICE SOURCES libm/functions.c LIBRARIES test_differences)
dispatch_add_ops(test_extension_libm YAML libm/functions.yaml NAMESPACE my)
