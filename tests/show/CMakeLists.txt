gpurec_test(show_tests SOURCES timeline_test.cpp USES gpurec_export gpurec_view)

if(NOT GPUREC_SANITIZE)
  add_executable(sample_trace sample_trace.cpp)
  target_link_libraries(sample_trace PRIVATE gpurec_collector)
  gpurec_add_to_kit(sample_trace)
endif()
