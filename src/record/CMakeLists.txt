foreach(folder ring collector recorder counters launch sdk sources)
  add_subdirectory(${folder})
endforeach()
