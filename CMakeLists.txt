cmake_minimum_required(VERSION 3.25)
project(gpurec VERSION 0.1.0 DESCRIPTION "A flight recorder for GPU programs" LANGUAGES CXX)

option(GPUREC_TESTS "Build the tests and benchmarks" OFF)
option(GPUREC_STRICT "Fail on a warning, and on a backend that cannot be built" OFF)
set(GPUREC_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
endif()

# Designated initializers leave members out on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(LINKER:--gc-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 sees an overlap in plain string concatenation (its bug 105329).
  add_compile_options(-Wno-restrict)
else()
  # Clang finds libstdc++ 12's own stable_sort using what that deprecates.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(GPUREC_STRICT)
  add_compile_options(-Werror)
endif()
if(GPUREC_SANITIZE)
  add_compile_options(-fsanitize=${GPUREC_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GPUREC_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
add_subdirectory(src)
add_subdirectory(examples)
if(GPUREC_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
