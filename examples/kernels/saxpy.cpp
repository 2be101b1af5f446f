#include "saxpy.h"

#include <memory>

#include "kernel.h"

// The two runtimes have the same functions under different prefixes.
#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
constexpr const char* vendor = "rocm";
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
constexpr const char* vendor = "cuda";
#endif

const char* saxpy_vendor() { return vendor; }

const char* saxpy_error_name(int error) {
  return GPU(GetErrorName)(static_cast<GPU(Error_t)>(error));
}

int saxpy_device_count(int* count) { return GPU(GetDeviceCount)(count); }

int saxpy_run(float a, const float* x, float* y, int length) {
  const std::size_t bytes = sizeof(float) * length;
  void* memory = nullptr;
  if (const int error = GPU(Malloc)(&memory, 2 * bytes)) return error;
  const std::unique_ptr<void, GPU(Error_t) (*)(void*)> owner(memory, GPU(Free));
  auto* device_x = static_cast<float*>(memory);
  float* device_y = device_x + length;

  if (const int error = GPU(Memcpy)(device_x, x, bytes, GPU(MemcpyHostToDevice))) return error;
  if (const int error = GPU(Memcpy)(device_y, y, bytes, GPU(MemcpyHostToDevice))) return error;
  launch_saxpy(a, device_x, device_y, length);
  if (const int error = GPU(GetLastError)()) return error;
  return GPU(Memcpy)(y, device_y, bytes, GPU(MemcpyDeviceToHost));
}
