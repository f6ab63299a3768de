# The Python tests here run this program, and the example itself.
if(TARGET gpt2_text)
    add_executable(test_gpt2_tokens tokens.c)
    target_link_libraries(test_gpt2_tokens PRIVATE gpt2_text dispatch_warnings)
endif()
