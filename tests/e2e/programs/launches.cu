// The ways in which nvcc wraps a launch. Tests find a line by the word after its @.

__global__ void plain(int* value) { *value = 1; }

template <class T>
__global__ void generic(T* value) {
  *value *= 2;
}

namespace model {

static __global__ void hidden(int* value) { ++*value; }

__attribute__((noinline)) int Step(int* value) {
  plain<<<1, 1>>>(value);    // @plain
  generic<<<1, 1>>>(value);  // @generic
  hidden<<<1, 1>>>(value);   // @hidden
  return cudaDeviceSynchronize();
}

}  // namespace model

int main() {
  int* value = nullptr;
  return cudaMalloc(&value, sizeof(int)) != cudaSuccess || model::Step(value) != cudaSuccess;
}
