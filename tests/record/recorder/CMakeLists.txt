# It has one thread, and allocates in a signal's handler.
if(GPUREC_SANITIZE STREQUAL thread)
  return()
endif()

set(recorder ${PROJECT_SOURCE_DIR}/src/recorder)
gpurec_test(unwinder_tests
  SOURCES unwinder_test.cpp ${recorder}/frame_rule.cpp ${recorder}/loaded.cpp ${recorder}/unwinder.cpp
  USES ${CMAKE_DL_LIBS})
