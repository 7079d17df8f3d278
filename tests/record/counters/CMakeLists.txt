if(NOT GPUREC_SANITIZE STREQUAL thread)
  gpurec_test(counter_tests SOURCES bundles_test.cpp drain_test.cpp reading_test.cpp
              USES gpurec_counters)
endif()

if(NOT GPUREC_SANITIZE)
  include(kit.cmake)
endif()
