if(NOT GPUREC_SANITIZE STREQUAL thread)
  gpurec_test(counter_tests SOURCES bundles_test.cpp drain_test.cpp reading_test.cpp
              USES gpurec_counters)
endif()

# The kit's stand-ins are defined after the folders.
if(NOT GPUREC_SANITIZE)
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}/tests CALL include counters/kit.cmake)
endif()
