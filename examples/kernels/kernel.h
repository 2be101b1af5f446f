#pragma once

constexpr int block_size = 256;

/// Starts the kernel on device memory. Defined by kernel.cu or kernel.hip.
void launch_saxpy(float a, const float* x, float* y, int length);
