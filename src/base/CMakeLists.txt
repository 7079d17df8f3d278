gpurec_layer(base USES dependency::fmt dependency::protozero dependency::robin_map dependency::utf8
                       Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpurec_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(gpurec_base PUBLIC GPUREC_VERSION="${PROJECT_VERSION}")
