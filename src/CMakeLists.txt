foreach(folder base trace/format record read analysis show cli)
  add_subdirectory(${folder})
endforeach()
