# Installs the SDK, to be found by find_package(gpurec) and pkg-config wherever the install is moved.

include(CMakePackageConfigHelpers)

install(TARGETS gpurec EXPORT gpurec LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/gpurec DESTINATION include
        FILES_MATCHING PATTERN *.h PATTERN *.hpp)
install(EXPORT gpurec NAMESPACE gpurec:: FILE gpurec-config.cmake DESTINATION lib/cmake/gpurec)

write_basic_package_version_file(gpurec-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(${CMAKE_CURRENT_LIST_DIR}/gpurec.pc.in gpurec.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpurec-config-version.cmake DESTINATION lib/cmake/gpurec)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpurec.pc DESTINATION lib/pkgconfig)
