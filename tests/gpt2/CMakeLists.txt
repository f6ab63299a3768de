# The Python tests here run these programs, and the example itself.
if(TARGET gpt2_text)
    add_executable(test_gpt2_tokens tokens.c)
    target_link_libraries(test_gpt2_tokens PRIVATE gpt2_text dispatch_warnings)
    add_executable(test_gpt2_fixed_shapes fixed_shapes.c)
    target_link_libraries(test_gpt2_fixed_shapes PRIVATE gpt2_model dispatch_warnings)
endif()
