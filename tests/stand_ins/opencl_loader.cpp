// A stand-in for an OpenCL loader that knows nothing of layers, as the CUDA toolkit's does.

#include <CL/cl.h>

cl_int clGetPlatformIDs(cl_uint /*num_entries*/, cl_platform_id* /*platforms*/,
                        cl_uint* num_platforms) {
  *num_platforms = 1;
  return CL_SUCCESS;
}
