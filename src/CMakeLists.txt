# Each folder with a CMakeLists.txt is a library of all the files in it.
file(GLOB layers CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(layer ${layers})
  cmake_path(GET layer PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
