static int next(int n) {
  if (n % 2 != 0) {
    return 3 * n + 1;
  }
  return n / 2;
}

int never(int n) { return n > 0 ? n : -n; }

__attribute__((amdgpu_kernel)) void collatz(int* steps) {
  const int thread = (int)__builtin_amdgcn_workitem_id_x();
  for (int n = thread + 1; n != 1; n = next(n)) {
    ++steps[thread];
  }
}
