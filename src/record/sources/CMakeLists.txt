# Every program and library that records has its own copy of as much of this as it uses.
gpurec_layer(sources FOLDERS common interface USES gpurec_base)
file(GLOB setups CONFIGURE_DEPENDS */setup.cpp)
list(FILTER setups EXCLUDE REGEX /interface/)
target_sources(gpurec_sources PRIVATE ${setups})

# gpurec_source(IN place [BUT files...] USES targets...) builds the current folder, but for its
# setup.cpp and those files, into
#   PROGRAM:   libgpurec.so
#   COLLECTOR: the gpurec program
#   LIBRARY:   lib/gpurec/libgpurec_<folder>.so, which exports what the folder's exports.map lists
function(gpurec_source)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "IN" "BUT;USES")
  gpurec_sources(sources)
  foreach(file setup.cpp ${arg_BUT})
    list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  endforeach()
  if(arg_IN STREQUAL PROGRAM)
    set(target gpurec_recorder)
  elseif(arg_IN STREQUAL COLLECTOR)
    set(target gpurec_launch)
  else()
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
    set(target gpurec_${folder})
    add_library(${target} MODULE)
    target_link_libraries(${target} PRIVATE gpurec gpurec_sources)
    gpurec_build_quickly(common_headers ${target})
    gpurec_make_guest(${target} exports.map)
    # RPATH, not RUNPATH: a libgpurec.so on the user's library path must not take the place of ours.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/..")
    install(TARGETS ${target} LIBRARY DESTINATION lib/gpurec)
  endif()
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PRIVATE ${arg_USES})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file ${folders})
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
