// Compiled without ROCm's headers, so it declares the few names that a kernel launch needs.
#include "kernel.h"

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};
using hipStream_t = struct ihipStream_t*;
extern "C" int __hipPushCallConfiguration(dim3 grid, dim3 block, unsigned long shared = 0,
                                          hipStream_t stream = nullptr);
extern "C" int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               unsigned long shared, hipStream_t stream);

__attribute__((global)) void saxpy_kernel(float a, const float* x, float* y, int length) {
  const int at = __builtin_amdgcn_workgroup_id_x() * block_size + __builtin_amdgcn_workitem_id_x();
  if (at < length) y[at] += a * x[at];
}

void launch_saxpy(float a, const float* x, float* y, int length) {
  saxpy_kernel<<<(length + block_size - 1) / block_size, block_size>>>(a, x, y, length);
}
