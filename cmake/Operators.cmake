# Generating the built-in operators. Sets generated_HOST and generated_CUDA to their sources,
# generating_step to the target that writes those, and written_options to what it needs of the rest.

set(DISPATCH_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
set(arguments --builtin)
if(DISPATCH_HAS_CUDA)
    list(APPEND arguments --cuda module)
endif()
set(chosen_operators ${DISPATCH_OPERATORS})
foreach(file IN LISTS DISPATCH_USED_OPS)
    get_filename_component(file ${file} ABSOLUTE BASE_DIR ${CMAKE_SOURCE_DIR})
    if(EXISTS ${file} AND NOT IS_DIRECTORY ${file})
        file(STRINGS ${file} used REGEX "^aten::") # an extension builds its own
    endif()
    if(NOT used)
        message(FATAL_ERROR "DISPATCH_USED_OPS names ${file}, which is no list of built-in "
                            "operators. A program writes one when run with DISPATCH_USED_OPS=file.")
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    list(APPEND chosen_operators ${used})
    unset(used)
endforeach()
set(generating_step dispatch_operators)
set(written_options "")
dispatch_generate(dispatch_operators generated
    YAML ${PROJECT_SOURCE_DIR}/ops.yaml OUTPUT ${DISPATCH_GENERATED_DIR} ARGUMENTS ${arguments})

# The project's own targets see a copy of <libdispatch/ops.h> without the docs, so that editing one
# does not recompile them all.
include_directories(BEFORE ${DISPATCH_GENERATED_DIR}/without_docs)

# A selective build takes only the headers from that step. It compiles the written code first, and
# then generates the operators that are chosen, and those that their objects call.
if(chosen_operators)
    list(REMOVE_DUPLICATES chosen_operators)
    list(JOIN chosen_operators , names)
    set(written dispatch_objects)
    if(DISPATCH_HAS_CUDA)
        list(APPEND written dispatch_cuda_objects)
    endif()
    # Under link-time optimisation, the objects must still hold machine code.
    set(written_options $<IF:$<C_COMPILER_ID:GNU>,-ffat-lto-objects,-fno-lto>)
    set(generating_step dispatch_chosen_operators)
    dispatch_generate(dispatch_chosen_operators generated
        YAML ${PROJECT_SOURCE_DIR}/ops.yaml OUTPUT ${DISPATCH_GENERATED_DIR}/chosen
        ARGUMENTS ${arguments} --only ${names} OBJECTS ${written})
endif()
