# The C tests. Each is a cmocka program, run as `<program> [cpu|cuda] [pattern of case names]`.

find_path(CMOCKA_INCLUDE_DIR cmocka.h PATH_SUFFIXES usr/include)
find_library(CMOCKA_LIBRARY cmocka PATH_SUFFIXES usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "The tests need cmocka: install libcmocka-dev, or add its prefix to "
                        "CMAKE_PREFIX_PATH.")
endif()
find_package(Threads REQUIRED)

# It takes the headers alone, so that each test can choose the shared library or the static one.
file(GLOB host_backend CONFIGURE_DEPENDS support/host_backend.c support/host/*.c)
file(GLOB samples CONFIGURE_DEPENDS support/samples/*.c)
add_library(test_support STATIC support/forking.c support/harness.c support/libc.c
    support/tensors.c support/tools.c ${host_backend} ${samples})
add_dependencies(test_support libdispatch::dispatch)
target_include_directories(test_support PUBLIC
    ${CMAKE_CURRENT_SOURCE_DIR}
    $<TARGET_PROPERTY:libdispatch::dispatch,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(test_support PRIVATE # for the test backend's random numbers
    ${PROJECT_SOURCE_DIR}/src ${DISPATCH_GENERATED_DIR}/private)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_compile_definitions(test_support PUBLIC _GNU_SOURCE)
set_source_files_properties(support/samples/table.c PROPERTIES
    COMPILE_DEFINITIONS SAMPLES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/support/samples")
if(DISPATCH_SANITIZE OR CMAKE_CROSSCOMPILING)
    target_compile_definitions(test_support PRIVATE IS_PLAIN_PROCESS=0)
else()
    target_compile_definitions(test_support PRIVATE IS_PLAIN_PROCESS=1)
endif()
target_compile_definitions(test_support PRIVATE HAS_CBLAS=$<BOOL:${DISPATCH_CBLAS}>)
target_link_libraries(test_support PUBLIC dispatch_warnings ${CMOCKA_LIBRARY} Threads::Threads m)

function(dispatch_add_run name program device)
    add_test(NAME ${name} COMMAND ${program} ${device})
    set_tests_properties(${name} PROPERTIES
        LABELS ${device} SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${ARGN}")
endfunction()

if(TARGET dispatch_cuda)
    find_package(CUDAToolkit REQUIRED)
    find_program(COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
endif()

# A run that only `ctest --preset compute-sanitizer` sees, with any further arguments as its
# environment. Failed calls of the runtime are not reported: tests provoke them.
function(dispatch_add_sanitized_run name program tool)
    add_test(NAME ${name} CONFIGURATIONS ComputeSanitizer
        COMMAND ${COMPUTE_SANITIZER} --tool ${tool} --error-exitcode 1 --report-api-errors no
                --print-limit 5 $<TARGET_FILE:${program}> cuda)
    set_tests_properties(${name} PROPERTIES
        LABELS compute-sanitizer TIMEOUT 600 ENVIRONMENT "${ARGN}")
endfunction()

# The cache is off in these, since it would hide an overrun within a segment.
function(dispatch_add_sanitized_runs name program)
    set(tools memcheck)
    # initcheck does not see what cuBLAS writes in a product of halves on Hopper.
    if(NOT name MATCHES "^ops_(attention|matmul)")
        list(APPEND tools initcheck)
    endif()
    # Where threads exchange values in shared memory.
    if(name MATCHES "^ops_(attention.*|cross_entropy|extremes|indexing_nonzero|loss|norm|reduce|scan|softmax|sort)$|^(fused|optim_steps)$")
        list(APPEND tools racecheck synccheck)
    endif()
    foreach(tool IN LISTS tools)
        dispatch_add_sanitized_run(${name}.${tool} ${program} ${tool} DISPATCH_DEVICE_CACHE=0)
    endforeach()
endfunction()

# dispatch_add_test(<name> [EVERY_DEVICE | CUDA_ONLY] [EVERY_ISA] [STATIC] [MANY_LAUNCHES]
#                   [SOURCES <file>...] [LIBRARIES <target>...])
#
# Builds the target test_<name>, by default from <name>.c, and registers it as <name>.cpu.
#   EVERY_DEVICE   also as <name>.cuda, which is skipped where there is no GPU
#   CUDA_ONLY      as <name>.cuda alone, and not under compute-sanitizer
#   EVERY_ISA      also as <name>.cpu.baseline and <name>.cpu.avx2
#   STATIC         links the static library
#   MANY_LAUNCHES  launches too many kernels to run under compute-sanitizer
function(dispatch_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test
        "EVERY_DEVICE;CUDA_ONLY;EVERY_ISA;STATIC;MANY_LAUNCHES" "" "SOURCES;LIBRARIES")
    if(NOT test_SOURCES)
        set(test_SOURCES ${name}.c)
    endif()
    set(library libdispatch::dispatch)
    if(test_STATIC)
        set(library libdispatch::dispatch_static)
    endif()
    set(program test_${name})
    add_executable(${program} ${test_SOURCES})
    target_link_libraries(${program} PRIVATE test_support ${test_LIBRARIES} ${library})

    if(NOT test_CUDA_ONLY)
        dispatch_add_run(${name}.cpu ${program} cpu)
    endif()
    if(test_EVERY_ISA)
        foreach(isa baseline avx2)
            dispatch_add_run(${name}.cpu.${isa} ${program} cpu DISPATCH_CPU_ISA=${isa})
        endforeach()
    endif()
    if(test_EVERY_DEVICE OR test_CUDA_ONLY)
        dispatch_add_run(${name}.cuda ${program} cuda)
        if(TARGET dispatch_cuda)
            add_dependencies(${program} dispatch_cuda)
        endif()
        if(COMPUTE_SANITIZER AND test_EVERY_DEVICE AND NOT test_MANY_LAUNCHES)
            dispatch_add_sanitized_runs(${name} ${program})
        endif()
    endif()
endfunction()

# Adds a test <folder>_<stem> for each of these files of the current folder, given without `.c`.
function(dispatch_add_tests)
    cmake_parse_arguments(PARSE_ARGV 0 tests "" "" "NAMED;WITH")
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    foreach(stem IN LISTS tests_NAMED)
        dispatch_add_test(${folder}_${stem} ${tests_WITH} SOURCES ${stem}.c)
    endforeach()
endfunction()

# Does the same for each file that has no test yet, with these options of dispatch_add_test.
function(dispatch_add_other_tests)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    foreach(source IN LISTS sources)
        get_filename_component(stem ${source} NAME_WE)
        if(NOT TARGET test_${folder}_${stem})
            dispatch_add_tests(NAMED ${stem} WITH ${ARGN})
        endif()
    endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
