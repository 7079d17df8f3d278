gpurec_sources(sources)
list(FILTER sources EXCLUDE REGEX tracy_test)
gpurec_test(sdk_tests SOURCES ${sources} ${record}/sdk/streams/event_clock.cpp
            USES gpurec gpurec_sources)

find_path(GPUREC_TRACY_INCLUDE_DIR tracy/TracyC.h
          HINTS ${PROJECT_SOURCE_DIR}/build/deps/tracy/include PATH_SUFFIXES tracy)
if(GPUREC_TRACY_INCLUDE_DIR)
  target_sources(sdk_tests PRIVATE tracy_test.cpp)
  target_include_directories(sdk_tests SYSTEM PRIVATE ${GPUREC_TRACY_INCLUDE_DIR})
  set_source_files_properties(tracy_test.cpp PROPERTIES COMPILE_DEFINITIONS TRACY_ENABLE
                              SKIP_UNITY_BUILD_INCLUSION ON)
else()
  gpurec_skip("the tests of the Tracy adapter" "they need Tracy's headers; install micromamba")
endif()
