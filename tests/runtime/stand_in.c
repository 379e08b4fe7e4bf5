// A stand-in for libamdhip64, compiled against HIP's real declarations. Its addresses cannot be used by the
// host, and a kernel runs only once somebody waits for it. Python supplies what needs the code object.
#include <hip/hip_runtime_api.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCKS = 4096, SLOT_BITS = 32 };
#define FIRST_ADDRESS (1ull << 60)

struct { char *bytes; size_t size; int device; } blocks[MAX_BLOCKS];
int device_count, current_device, live_blocks, live_modules, loads, copies, allocations_left;
char architectures[4][256];

// A handle is a positive number, and a negative one is minus a hipError_t.
long (*load_module)(const void *image);
long (*find_function)(long module, const char *name);
int (*queue_launch)(long function, const unsigned *shape, void **arguments);
int (*run_queue)(void);

// The host's view of `size` bytes at a device address, or null if they are not all allocated.
char *resolve(size_t address, size_t size) {
  size_t slot = (address - FIRST_ADDRESS) >> SLOT_BITS, offset = address & ((1ull << SLOT_BITS) - 1);
  if (slot >= MAX_BLOCKS || !blocks[slot].bytes || offset + size > blocks[slot].size) return NULL;
  return blocks[slot].device == current_device ? blocks[slot].bytes + offset : NULL;
}

size_t bytes_from(size_t address) {
  if (!resolve(address, 0)) return 0;
  return blocks[(address - FIRST_ADDRESS) >> SLOT_BITS].size - (address & ((1ull << SLOT_BITS) - 1));
}

hipError_t hipGetDeviceCount(int *count) {
  *count = device_count;
  return device_count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDevice(int *device) {
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  if (device < 0 || device >= device_count) return hipErrorInvalidDevice;
  current_device = device;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  if (device < 0 || device >= device_count) return hipErrorInvalidDevice;
  memset(properties, 0, sizeof *properties);
  strcpy(properties->name, "Stand-in");
  strcpy(properties->gcnArchName, architectures[device]);
  return hipSuccess;
}

hipError_t hipMalloc(void **address, size_t size) {
  *address = NULL;
  if (!size) return hipSuccess;
  size_t slot = 0;
  while (slot < MAX_BLOCKS && blocks[slot].bytes) slot++;
  if (slot == MAX_BLOCKS || allocations_left-- <= 0) return hipErrorOutOfMemory;
  blocks[slot].bytes = memset(malloc(size), 0xa5, size);
  blocks[slot].size = size;
  blocks[slot].device = current_device;
  live_blocks++;
  *address = (void *)(FIRST_ADDRESS + (slot << SLOT_BITS));
  return hipSuccess;
}

hipError_t hipFree(void *address) {
  size_t slot = ((size_t)address - FIRST_ADDRESS) >> SLOT_BITS;
  if (slot >= MAX_BLOCKS || resolve((size_t)address, 1) != blocks[slot].bytes) return hipErrorInvalidValue;
  free(blocks[slot].bytes);
  blocks[slot].bytes = NULL;
  live_blocks--;
  return hipSuccess;
}

static hipError_t copy(void *to, const void *from, size_t size) {
  if (!to || !from) return hipErrorInvalidValue;
  memcpy(to, from, size);
  copies++;
  return hipSuccess;
}

// HIP 7 made the source const.
#if HIP_VERSION_MAJOR >= 7
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void *from, size_t size) {
#else
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void *from, size_t size) {
#endif
  return copy(resolve((size_t)to, size), from, size);
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t size) {
  return copy(to, resolve((size_t)from, size), size);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  long handle = load_module(image);
  if (handle < 0) return -handle;
  *module = (hipModule_t)handle;
  loads++;
  live_modules++;
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  if (!module) return hipErrorInvalidResourceHandle;
  live_modules--;
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  long handle = find_function((long)module, name);
  if (handle < 0) return -handle;
  *function = (hipFunction_t)handle;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
                                 hipStream_t stream, void **arguments, void **extra) {
  if (stream || extra) return hipErrorInvalidValue;
  unsigned shape[] = {grid_x, grid_y, grid_z, block_x, block_y, block_z, lds_bytes};
  return queue_launch((long)function, shape, arguments);
}

hipError_t hipDeviceSynchronize(void) { return run_queue(); }
