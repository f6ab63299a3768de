find_package(ZLIB)

function(add_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE libdispatch::dispatch dispatch_warnings)
    # The backend is opened at run time, so nothing else makes the build system build it first.
    if(TARGET libdispatch::cuda)
        add_dependencies(${name} libdispatch::cuda)
    endif()
endfunction()

add_example(first first.c)
add_example(flops flops.c)
add_example(gcn gcn.c)
add_example(linear linear.c)
add_example(overlap overlap.c)
add_example(pipeline pipeline.c)

if(ZLIB_FOUND)
    add_example(mlp mlp/mlp.c mlp/dataset.c mlp/job.c mlp/progress.c mlp/settings.c)
    add_example(cnn cnn/cnn.c cnn/settings.c mlp/dataset.c mlp/progress.c mlp/settings.c)
    foreach(name mlp cnn)
        target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
        target_link_libraries(${name} PRIVATE ZLIB::ZLIB m)
    endforeach()
    if(TARGET libdispatch::collectives)
        target_compile_definitions(mlp PRIVATE HAS_COLLECTIVES)
        target_link_libraries(mlp PRIVATE libdispatch::collectives)
    endif()
else()
    message(STATUS "The mlp and cnn examples are left out: they need zlib (Debian: zlib1g-dev)")
endif()

find_path(PCRE2_INCLUDE_DIR pcre2.h)
find_library(PCRE2_LIBRARY pcre2-8)
if(DISPATCH_HAS_JSON AND PCRE2_INCLUDE_DIR AND PCRE2_LIBRARY)
    # All that is about text is a library, which the tests use too.
    add_library(gpt2_text STATIC gpt2/common.c gpt2/tokenizer.c gpt2/utf8.c gpt2/vocabulary.c)
    target_compile_definitions(gpt2_text PUBLIC _GNU_SOURCE)
    target_include_directories(gpt2_text INTERFACE gpt2)
    target_include_directories(gpt2_text SYSTEM
        PUBLIC ${DISPATCH_JSON_INCLUDE_DIR} PRIVATE ${PCRE2_INCLUDE_DIR})
    target_link_libraries(gpt2_text
        PUBLIC libdispatch::dispatch ${DISPATCH_JSON_LIBRARY}
        PRIVATE dispatch_warnings ${PCRE2_LIBRARY})

    # So is the model.
    add_library(gpt2_model STATIC gpt2/config.c gpt2/model.c gpt2/weights.c)
    target_link_libraries(gpt2_model PUBLIC gpt2_text PRIVATE dispatch_warnings m)

    add_example(gpt2 gpt2/gpt2.c gpt2/choice.c gpt2/decoder.c gpt2/options.c gpt2/settings.c)
    target_link_libraries(gpt2 PRIVATE gpt2_model m)
    add_example(gpt2-train
        gpt2/train.c gpt2/corpus.c gpt2/options.c gpt2/output.c gpt2/train_settings.c)
    target_link_libraries(gpt2-train PRIVATE gpt2_model m)
else()
    message(STATUS "The gpt2 example is left out: it needs Jansson and PCRE2 "
                   "(Debian: libjansson-dev libpcre2-dev)")
endif()

if(DISPATCH_HAS_ZIP AND TARGET gpt2_text)
    add_example(chat chat/chat.c chat/conversation.c gpt2/options.c)
    add_example(finetune finetune/finetune.c gpt2/corpus.c gpt2/options.c)
    foreach(name chat finetune)
        target_link_libraries(${name} PRIVATE gpt2_text m)
    endforeach()
else()
    message(STATUS "The chat and finetune examples are left out: they need zlib, Jansson and "
                   "PCRE2 (Debian: zlib1g-dev libjansson-dev libpcre2-dev)")
endif()

find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h)
find_library(TURBOJPEG_LIBRARY turbojpeg)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h)
find_library(EXIF_LIBRARY exif)
if(DISPATCH_HAS_ZIP AND TURBOJPEG_INCLUDE_DIR AND TURBOJPEG_LIBRARY
   AND EXIF_INCLUDE_DIR AND EXIF_LIBRARY)
    add_example(classify classify/classify.c)
    target_include_directories(classify SYSTEM PRIVATE ${TURBOJPEG_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
    target_link_libraries(classify PRIVATE ${TURBOJPEG_LIBRARY} ${EXIF_LIBRARY})
else()
    message(STATUS "The classify example is left out: it needs zlib, Jansson, TurboJPEG and "
                   "libexif (Debian: zlib1g-dev libjansson-dev libturbojpeg0-dev libexif-dev)")
endif()
