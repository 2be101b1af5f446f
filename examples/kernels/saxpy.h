/* y = a * x + y on a GPU. Functions that can fail return the runtime's error code, or 0. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* "cuda" or "rocm" */
const char* saxpy_vendor(void);
const char* saxpy_error_name(int error);
int saxpy_device_count(int* count);
int saxpy_run(float a, const float* x, float* y, int length);

#ifdef __cplusplus
}
#endif
