set(CMAKE_CXX_VISIBILITY_PRESET default)
add_compile_options(-O0)
link_libraries(dependency::rocprofiler_headers Threads::Threads ${CMAKE_DL_LIBS})

add_library(stand_in_register SHARED register.cpp)
set_target_properties(stand_in_register PROPERTIES OUTPUT_NAME rocprofiler-register)
add_library(stand_in_rocprofiler SHARED rocr.cpp sdk.cpp)
set_property(GLOBAL APPEND PROPERTY GPUREC_UNITS stand_in_rocprofiler)
set_target_properties(stand_in_rocprofiler PROPERTIES OUTPUT_NAME rocprofiler-sdk SOVERSION 1)
add_library(other_rocprofiler_tool MODULE other_tool.cpp)
target_link_libraries(other_rocprofiler_tool PRIVATE stand_in_rocprofiler)
set_target_properties(other_rocprofiler_tool PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS stand_in_register stand_in_rocprofiler other_rocprofiler_tool
        LIBRARY DESTINATION rocprofiler COMPONENT kit EXCLUDE_FROM_ALL NAMELINK_SKIP)
