# What `cmake --install` puts under a prefix, which may then be moved.
#
# Apple's Grand Central Dispatch has a libdispatch.so too. So the names that a linker looks for go
# into a folder of their own, and only the soname is on the loader's path.
include(CMakePackageConfigHelpers)

set(link_dir ${CMAKE_INSTALL_LIBDIR}/libdispatch)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/libdispatch)
set(data_dir share/libdispatch)

install(TARGETS dispatch dispatch_static EXPORT libdispatch
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} NAMELINK_SKIP ARCHIVE DESTINATION ${link_dir})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
file(CREATE_LINK ../libdispatch.so.0 ${PROJECT_BINARY_DIR}/package/libdispatch.so SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/package/libdispatch.so DESTINATION ${link_dir})
install(EXPORT libdispatch NAMESPACE libdispatch:: DESTINATION ${package_dir} FILE targets.cmake)
if(DISPATCH_HAS_CUDA)
    install(TARGETS dispatch_cuda EXPORT libdispatch LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
    install(TARGETS dispatch_cuda_static EXPORT cuda_static ARCHIVE DESTINATION ${link_dir})
    install(EXPORT cuda_static NAMESPACE libdispatch:: DESTINATION ${package_dir})
endif()
if(DISPATCH_HAS_MPI)
    install(TARGETS dispatch_collectives dispatch_collectives_static EXPORT libdispatch
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} NAMELINK_SKIP ARCHIVE DESTINATION ${link_dir})
    set(link_name ${PROJECT_BINARY_DIR}/package/libdispatch_collectives.so)
    file(CREATE_LINK ../libdispatch_collectives.so.0 ${link_name} SYMBOLIC)
    install(FILES ${link_name} DESTINATION ${link_dir})
    install(DIRECTORY collectives/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY ${DISPATCH_COLLECTIVES_HEADERS}/
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/libdispatch)
else()
    install(DIRECTORY collectives/absent/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()

install(DIRECTORY include/ ${DISPATCH_GENERATED_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(PROGRAMS codegen/dispatch-gen DESTINATION bin)
install(DIRECTORY codegen DESTINATION ${data_dir} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES ops.yaml DESTINATION ${data_dir})
install(FILES LICENSE DESTINATION share/doc/libdispatch)
install(FILES LICENSE DESTINATION share/doc/libdispatch RENAME copyright) # where Debian looks

configure_package_config_file(cmake/libdispatch-config.cmake.in package/libdispatch-config.cmake
    INSTALL_DESTINATION ${package_dir} PATH_VARS data_dir)
write_basic_package_version_file(package/libdispatch-config-version.cmake
    COMPATIBILITY AnyNewerVersion)
install(FILES cmake/DispatchAddOps.cmake cmake/DispatchKernelFlags.cmake
    ${PROJECT_BINARY_DIR}/package/libdispatch-config.cmake
    ${PROJECT_BINARY_DIR}/package/libdispatch-config-version.cmake DESTINATION ${package_dir})

list(JOIN DISPATCH_LOOP_OPTIONS " " loop_flags)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
    OUTPUT_VARIABLE include_from_lib)

# Takes the file's name, and then what a static link needs.
function(dispatch_install_pkg_config name)
    list(TRANSFORM ARGN REPLACE "^([a-z]+)$" "-l\\1" OUTPUT_VARIABLE private_libs)
    list(TRANSFORM private_libs REPLACE "^(.*)/lib([^/]+)\\.so$" "-L\\1 -l\\2")
    list(JOIN private_libs " " private_libs)
    configure_file(cmake/${name}.in package/${name} @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/package/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

dispatch_install_pkg_config(libdispatch.pc ${dispatch_dependencies})
if(DISPATCH_HAS_MPI)
    dispatch_install_pkg_config(libdispatch-collectives.pc ${MPI_C_LIBRARIES})
endif()
