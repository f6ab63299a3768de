# The collectives. Every rank runs every case. tests/package has the jobs that must fail.

dispatch_add_test(launchers SOURCES launchers.c ${PROJECT_SOURCE_DIR}/examples/mlp/settings.c)

if(NOT TARGET libdispatch::collectives)
    add_test(NAME collectives COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this build has no MPI")
    set_tests_properties(collectives PROPERTIES LABELS cpu SKIP_REGULAR_EXPRESSION Skipped)
    return()
endif()

file(STRINGS mpirun.env environment REGEX "^[A-Z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mpirun.env)

# MPI's leaks are recognised by MPI's stack frames, which only the slow unwinder gets through.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
list(APPEND environment
    "LSAN_OPTIONS=fast_unwind_on_malloc=0:print_suppressions=0:suppressions='${here}/leaks.supp'"
    "TSAN_OPTIONS=allocator_may_return_null=1:suppressions='${here}/races.supp'")

# Adds a test that runs `program` under mpirun. Two mpirun processes of Open MPI that start at once
# can collide in making their temporary folder, so these tests run one at a time.
function(dispatch_add_mpi_test name ranks program device)
    add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
        $<TARGET_FILE:${program}> ${device})
    set_tests_properties(${name} PROPERTIES
        LABELS ${device} SKIP_RETURN_CODE 77 TIMEOUT 300 RESOURCE_LOCK mpirun
        ENVIRONMENT "${environment}")
endfunction()

function(dispatch_add_mpi_program name)
    add_executable(${name} ${ARGN} world.c)
    target_link_libraries(${name} PRIVATE test_support libdispatch::collectives MPI::MPI_C)
endfunction()

dispatch_add_mpi_program(test_collectives ddp.c errors.c gradients.c groups.c operators.c)
dispatch_add_mpi_test(collectives.3_ranks 3 test_collectives cpu)
if(NOT DISPATCH_SANITIZE) # these cover no more code, and a sanitizer makes them slow
    dispatch_add_mpi_test(collectives.2_ranks 2 test_collectives cpu)
    dispatch_add_mpi_program(test_large_collectives large.c)
    dispatch_add_mpi_test(large_collectives.2_ranks 2 test_large_collectives cpu)
endif()

if(DISPATCH_HAS_NCCL)
    target_compile_definitions(test_collectives PRIVATE HAS_NCCL)
    set(objects dispatch_collectives_objects)
    add_library(test_older_nccl OBJECT ${PROJECT_SOURCE_DIR}/collectives/src/nccl/api.c)
    target_include_directories(test_older_nccl
        PRIVATE older $<TARGET_PROPERTY:${objects},INCLUDE_DIRECTORIES>)
    target_compile_definitions(test_older_nccl PRIVATE _GNU_SOURCE DP_NCCL_LIBRARY="")
    add_dependencies(test_older_nccl ${objects})

    add_executable(test_nccl nccl.c)
    target_link_libraries(test_nccl PRIVATE test_cuda_support libdispatch::collectives MPI::MPI_C)
    add_dependencies(test_nccl dispatch_cuda)
    dispatch_add_mpi_test(nccl.1_rank 1 test_nccl cuda)
    dispatch_add_mpi_test(nccl.2_ranks 2 test_nccl cuda)
    dispatch_add_mpi_test(collectives.2_ranks.cuda 2 test_collectives cuda)
endif()
