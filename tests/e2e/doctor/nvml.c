// Stands in for libnvidia-ml.so.1, with the signatures of nvml.h. machines.py defines the rest.
#include <stdint.h>
#include <stdio.h>

static const struct {
  int capability, instances;
} gpus[] = {GPUS{0}};

// A handle is 100 times the GPU's number from 1, plus the instance's from 1.
typedef uintptr_t Handle;
#define INDEX(handle) ((int)((handle) / 100 - 1))

typedef struct {
  char legacy[16];
  unsigned domain, bus, device, id, subsystem;
  char bus_id[32];
} PciInfo;

static int put(char* buffer, unsigned size, const char* format, int first, int second) {
  return snprintf(buffer, size, format, first, second) < (int)size ? 0 : 7;
}

int nvmlInit_v2(void) { return STATUS; }
int nvmlShutdown(void) { return 0; }
const char* nvmlErrorString(int code) {
  return code == 18 ? "Driver/library version mismatch" : "Unknown Error";
}
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return put(text, size, DRIVER, 0, 0); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return *version = CUDA, 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = sizeof gpus / sizeof *gpus - 1, 0; }

// A capability of 0 stands for a GPU that a cgroup withholds.
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* handle) {
  return *handle = (index + 1) * 100, gpus[index].capability ? 0 : 4;
}
int nvmlDeviceGetName(Handle handle, char* text, unsigned size) {
  return put(text, size, "Model %d", gpus[INDEX(handle)].capability, 0);
}
int nvmlDeviceGetUUID(Handle handle, char* text, unsigned size) {
  return put(text, size, handle % 100 ? "MIG-a%d-%d" : "GPU-a%d-%d", INDEX(handle), handle % 100);
}
int nvmlDeviceGetPciInfo_v3(Handle handle, PciInfo* info) {
  return *info = (PciInfo){.domain = 0x10000, .bus = 0x1b + INDEX(handle)}, 0;
}
int nvmlDeviceGetCudaComputeCapability(Handle handle, int* major, int* minor) {
  const int capability = gpus[INDEX(handle)].capability;
  return *major = capability / 10, *minor = capability % 10, handle % 100 ? 2 : 0;
}
int nvmlDeviceGetMigMode(Handle handle, unsigned* current, unsigned* pending) {
  return gpus[INDEX(handle)].instances < 0 ? 3 : (*current = *pending = 1, 0);
}
int nvmlDeviceGetMaxMigDeviceCount(Handle handle, unsigned* count) { return *count = 7, 0; }

// Only every other slot is filled, as after instances have been destroyed.
int nvmlDeviceGetMigDeviceHandleByIndex(Handle handle, unsigned slot, Handle* instance) {
  *instance = handle + slot / 2 + 1;
  return slot % 2 && (int)slot / 2 < gpus[INDEX(handle)].instances ? 0 : 6;
}
