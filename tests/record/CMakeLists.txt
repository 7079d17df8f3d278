set(record ${PROJECT_SOURCE_DIR}/src/record)

gpurec_sources(sources collector ring sources/common sources/interface)
gpurec_test(record_tests SOURCES ${sources} USES gpurec_sources)

foreach(folder counters recorder sdk sources/cuda sources/hsa)
  add_subdirectory(${folder})
endforeach()
