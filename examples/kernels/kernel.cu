#include "kernel.h"

__global__ void saxpy_kernel(float a, const float* x, float* y, int length) {
  const int at = blockIdx.x * block_size + threadIdx.x;
  if (at < length) y[at] += a * x[at];
}

void launch_saxpy(float a, const float* x, float* y, int length) {
  saxpy_kernel<<<(length + block_size - 1) / block_size, block_size>>>(a, x, y, length);
}
