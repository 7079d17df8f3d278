# The library is loaded at run time, from the install.
gpurec_import(dw HEADER elfutils/libdwfl.h)
gpurec_source(IN COLLECTOR USES dependency::dw)
include(${PROJECT_SOURCE_DIR}/cmake/elfutils.cmake)
