// The documented CUDA calls that allocators make, for a device that has only addresses.
// It keeps no memory itself: mrbench's one address space, in Python, answers through `device_call`.
// It includes no CUDA header, so that one source serves CUDA 12 and 13. Work completes at once.

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstring>

namespace {

// In the order of `DeviceCalls.answer`.
enum Request { allocate, deallocate, free_bytes, capacity, reserve, create, release, map, unmap, unimplemented };
uint64_t (*device_call)(int request, uint64_t first, uint64_t second);

enum Status { success = 0, invalid_value = 1, out_of_memory = 2, invalid_device = 101, not_supported = 801 };
thread_local int last_error = success;
thread_local int capture_mode = 0;

// RMM orders its free lists by event, so handles rise. Those below 0x1000 mean something to CUDA.
std::atomic<uintptr_t> next_handle{0x10000000};

uint64_t ask(Request request, uint64_t first = 0, uint64_t second = 0) { return device_call(request, first, second); }
int fail(Status status) { return last_error = status; }

template <typename T, typename Value>
int give(T* place, Value value) {
    *place = static_cast<T>(value);
    return success;
}

int new_handle(uintptr_t* handle) { return give(handle, next_handle += 16); }

int not_implemented(const char* name) {
    ask(unimplemented, reinterpret_cast<uint64_t>(name));
    return fail(not_supported);
}

}  // namespace

#define DOES_NOTHING(name) \
    int name() { return success; }

extern "C" {

void mrbench_set_device_call(decltype(device_call) call) { device_call = call; }

int cudaMalloc(uint64_t* pointer, size_t size) {
    *pointer = size ? ask(allocate, size) : 0;
    return *pointer || !size ? success : fail(out_of_memory);
}
int cudaFree(uint64_t pointer) { return !pointer || ask(deallocate, pointer) ? success : fail(invalid_value); }
int cudaMemGetInfo(size_t* free, size_t* total) { return give(free, ask(free_bytes)) | give(total, ask(capacity)); }

int cudaGetDeviceCount(int* count) { return give(count, 1); }
int cudaGetDevice(int* device) { return give(device, 0); }
int cudaSetDevice(int device) { return device == 0 ? success : fail(invalid_device); }
int cudaDriverGetVersion(int* version) { return give(version, CUDA_MAJOR * 1000 + 90); }
int cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
int cudaDeviceCanAccessPeer(int* can, int, int) { return give(can, 0); }
int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return give(least, 0) | give(greatest, -5); }
DOES_NOTHING(cudaDeviceSynchronize)

// The start of cudaDeviceProp, which CUDA 12 and 13 share. Both are longer than this.
struct Properties {
    char name[256], ids[32];
    size_t total_memory;
    char rest[400];
};
int cudaGetDeviceProperties(Properties* properties, int) {
    return give(properties, Properties{"simulated device", {}, ask(capacity), {}});
}
int cudaGetDeviceProperties_v2(Properties* properties, int) { return cudaGetDeviceProperties(properties, 0); }

int cudaPeekAtLastError() { return last_error; }
int cudaGetLastError() {
    const int error = last_error;
    last_error = success;
    return error;
}
const char* cudaGetErrorName(int error) {
    return !error ? "cudaSuccess" : error == out_of_memory ? "cudaErrorMemoryAllocation" : "cudaErrorNotSupported";
}
const char* cudaGetErrorString(int error) {
    return !error ? "no error" : error == out_of_memory ? "out of memory" : "not supported by the simulated device";
}

int cudaStreamCreate(uintptr_t* stream) { return new_handle(stream); }
int cudaStreamCreateWithFlags(uintptr_t* stream, unsigned) { return new_handle(stream); }
int cudaStreamCreateWithPriority(uintptr_t* stream, unsigned, int) { return new_handle(stream); }
// librmm.so's own static runtime fails to get an id and leaves 0, so the default and legacy streams must have 0 here.
int cudaStreamGetId(uintptr_t stream, unsigned long long* id) { return give(id, stream > 1 ? stream : 0); }
int cudaStreamIsCapturing(uintptr_t, int* status) { return give(status, 0); }
int cudaStreamGetCaptureInfo(uintptr_t, int* status) { return give(status, 0); }
int cudaStreamGetCaptureInfo_v2(uintptr_t, int* status) { return give(status, 0); }
int cudaThreadExchangeStreamCaptureMode(int* mode) {
    const int previous = capture_mode;
    capture_mode = *mode;
    return give(mode, previous);
}
DOES_NOTHING(cudaStreamDestroy)
DOES_NOTHING(cudaStreamQuery)
DOES_NOTHING(cudaStreamSynchronize)
DOES_NOTHING(cudaStreamWaitEvent)

int cudaEventCreate(uintptr_t* event) { return new_handle(event); }
int cudaEventCreateWithFlags(uintptr_t* event, unsigned) { return new_handle(event); }
DOES_NOTHING(cudaEventDestroy)
DOES_NOTHING(cudaEventQuery)
DOES_NOTHING(cudaEventRecord)
DOES_NOTHING(cudaEventRecordWithFlags)
DOES_NOTHING(cudaEventSynchronize)

// A library built by nvcc makes these calls as it loads, whether or not it has a kernel.
DOES_NOTHING(__cudaRegisterFatBinary)
DOES_NOTHING(__cudaRegisterFatBinaryEnd)
DOES_NOTHING(__cudaRegisterFunction)
DOES_NOTHING(__cudaRegisterVar)
DOES_NOTHING(__cudaUnregisterFatBinary)

// The driver's virtual memory calls, which expandable segments use. A handle is its block's size.
int cuMemAddressReserve(uint64_t* pointer, size_t size) { return give(pointer, ask(reserve, size)); }
int cuMemCreate(uint64_t* handle, size_t size) { return ask(create, size) ? give(handle, size) : out_of_memory; }
int cuMemRelease(uint64_t handle) { return ask(release, handle) ? success : invalid_value; }
int cuMemMap(uint64_t pointer, size_t size) { return ask(map, pointer, size) ? success : invalid_value; }
int cuMemUnmap(uint64_t pointer, size_t size) { return ask(unmap, pointer, size) ? success : invalid_value; }
int cuMemGetAllocationGranularity(size_t* granularity) { return give(granularity, 2 << 20); }
int cuDeviceGet(int* device, int) { return give(device, 0); }
int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) { return give(flags, 0) | give(active, 1); }
int cuCtxGetCurrent(uintptr_t* context) { return give(context, 16); }
int cuDeviceGetAttribute(int* value) { return give(value, 0); }
int cuGetErrorString(int error, const char** text) { return give(text, cudaGetErrorString(error)); }
DOES_NOTHING(cuMemAddressFree)
DOES_NOTHING(cuMemSetAccess)
DOES_NOTHING(cuLogsRegisterCallback)
DOES_NOTHING(cuLogsUnregisterCallback)

int cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long, int* result) {
    *function = dlsym(RTLD_DEFAULT, name);
    return result ? give(result, !*function) : success;
}
int cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long, int* result) {
    return cudaGetDriverEntryPoint(name, function, 0, result);
}

// PyTorch asks NVML who else is on the device, to word its out-of-memory error.
DOES_NOTHING(nvmlInit_v2)
DOES_NOTHING(nvmlDeviceGetHandleByPciBusId_v2)
int nvmlDeviceGetComputeRunningProcesses(void*, unsigned* count) { return give(count, 0); }

// Every other call that the allocator's library names. It may never make them, but it cannot load without them.
#define NOT_IMPLEMENTED(name) \
    int name() { return not_implemented(#name); }
#include "other_calls.inc"
}
