# It has one thread, and allocates in a signal's handler.
if(GPUREC_SANITIZE STREQUAL thread)
  return()
endif()

gpurec_test(unwinder_tests
  SOURCES unwinder_test.cpp ${record}/recorder/loaded.cpp ${record}/recorder/origins/frame_rule.cpp
          ${record}/recorder/origins/unwinder.cpp
  USES ${CMAKE_DL_LIBS})
