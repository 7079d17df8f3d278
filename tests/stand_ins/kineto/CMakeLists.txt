add_library(stand_in_cupti_teardown SHARED cupti_teardown.cpp)
target_link_libraries(stand_in_cupti_teardown PRIVATE dependency::cuda_headers)
add_library(stand_in_kineto SHARED kineto.cpp)
target_link_libraries(stand_in_kineto PRIVATE dependency::cuda_headers stand_in_cupti
                      stand_in_cupti_teardown)
target_compile_options(stand_in_kineto PRIVATE -O0)
set_target_properties(stand_in_kineto PROPERTIES OUTPUT_NAME torch_cpu INSTALL_RPATH "$ORIGIN")
install(TARGETS stand_in_kineto stand_in_cupti_teardown LIBRARY DESTINATION kineto COMPONENT kit
        EXCLUDE_FROM_ALL)
