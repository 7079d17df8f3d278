/* Twenty steps of one kernel each. The first argument says when OpenCL starts, if there is a
 * session, and the others are the files of its sessions. */
#define CL_TARGET_OPENCL_VERSION 120
#include <gpurec/opencl.h>

static cl_command_queue queue;
static cl_kernel kernel;

static void start_opencl(cl_command_queue_properties properties) {
  const char* source =
      "kernel void tick(global int* a) { for (int i = 0; i < 99999; ++i) a[i & 7] += i; }";
  cl_platform_id platform;
  cl_device_id gpu;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &gpu, NULL);
  cl_context context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  kernel = clCreateKernel(program, "tick", NULL);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
  queue = clCreateCommandQueue(context, gpu, properties, NULL);
}

/* It does not wait for the last. */
static void run_steps(void) {
  const size_t one = 1;
  if (queue == NULL) start_opencl(0);
  for (int step = 0; step < 20; ++step) {
    clFinish(queue);
    GPUREC_STEP("token");
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
  }
  clFlush(queue);
}

int main(int count, char** words) {
  const char* when = words[1];
  gpurec_session_options options;
  GPUREC_INIT(options);
  options.flags = GPUREC_SESSION_BACKENDS;
  if (strcmp(when, "before") == 0) start_opencl(CL_QUEUE_PROFILING_ENABLE);
  if (strcmp(when, "before-unprofiled") == 0) start_opencl(0);
  if (count == 2) run_steps();
  for (int index = 2; index < count; ++index) {
    options.path = words[index];
    if (gpurec_session_start(&options) != GPUREC_OK) return 1;
    if (strcmp(when, "never") != 0) run_steps();
    if (gpurec_session_stop() != GPUREC_OK) return 1;
  }
  if (queue != NULL) clFinish(queue);
  puts(getenv("OPENCL_LAYERS") != NULL ? getenv("OPENCL_LAYERS") : "unset");
  return 0;
}
