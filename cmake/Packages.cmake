# What `cpack` makes of the installed tree: a tarball, and a .deb where there is dpkg.

set(CPACK_PACKAGE_VENDOR "the libdispatch authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer that a package names")
set(CPACK_PACKAGE_DESCRIPTION
    "PyTorch's ATen dispatcher in C11: the shared and static libraries, their
headers, the operator generator dispatch-gen, and dispatchctl.

It is unrelated to Apple's Grand Central Dispatch, and can be installed
beside it.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PACKAGE_FILE_NAME libdispatch-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS # whatever the umask
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|\\.git|\\.[a-z_]*cache)(/|$)" /__pycache__/)

set(CPACK_GENERATOR TGZ)
find_program(DISPATCH_SHLIBDEPS dpkg-shlibdeps)
if(DISPATCH_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING) # it knows this machine's libraries alone
    list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also has the package run ldconfig
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# A host needs none of these in order to run: the first are for dispatch-gen, the rest for a static link.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3 (>= 3.10), python3-yaml")
set(suggested "")
if(DISPATCH_HAS_YAML)
    list(APPEND suggested libyaml-dev)
endif()
if(DISPATCH_HAS_JSON)
    list(APPEND suggested libjansson-dev)
endif()
if(DISPATCH_HAS_ZIP)
    list(APPEND suggested zlib1g-dev)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

include(CPack)
