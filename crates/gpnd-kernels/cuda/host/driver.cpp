// Stands in for NVIDIA's driver, so that the kernels and the Rust code that launches them run on
// the host, under the address sanitiser. Device memory is heap memory that starts as NaN.

#include "threads.h"

#include "../all.cu"

#include <atomic>
#include <cuda.h>
#include <mutex>

namespace {

constexpr size_t MEMORY = size_t{1} << 32;
// Few, so that small tests reach the kernels that are meant for large work.
constexpr int MULTIPROCESSORS = 4;

std::mutex device;
thread_local CUcontext current;
// Only a tally: the pool never reuses memory, so that the sanitiser sees each use after a free.
std::atomic<size_t> reserved, release_threshold;

struct Launch {
    Dimensions grid;
    unsigned block;
    std::function<void()> kernel;
    std::vector<size_t> dependencies;
};
using Graph = std::vector<Launch>;

Launch prepare(CUfunction function, Dimensions grid, unsigned block, void **arguments) {
    auto &kernel = *(host::Kernel *)function;
    if (block != kernel.block || !grid.x || !grid.y || !grid.z || max(grid.y, grid.z) > 65535) host::fail("a launch has the wrong shape");
    return {grid, block, kernel.bind(arguments), {}};
}

// The two kernels that candle's backward pass needs around a custom operation, for contiguous tensors.
host::Kernel candle_add, candle_set;

template <class T> T argument(void **arguments, int index) { return *(T *)arguments[index]; }

void run_candle_kernel(CUfunction function, void **arguments) {
    for (size_t i = 0; i < argument<size_t>(arguments, 0); ++i) {
        if (function == (CUfunction)&candle_set) argument<float *>(arguments, 4)[i] = argument<float>(arguments, 3);
        else argument<float *>(arguments, 5)[i] = argument<float *>(arguments, 3)[i] + argument<float *>(arguments, 4)[i];
    }
}

CUresult copy(void *to, const void *from, size_t bytes) { return memcpy(to, from, bytes), CUDA_SUCCESS; }

template <class T, class Value> CUresult give(T *place, Value value) { return *place = (T)value, CUDA_SUCCESS; }

} // namespace

#define SUCCEEDS(name, ...) CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }
SUCCEEDS(cuInit, unsigned)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuDevicePrimaryCtxRelease, CUdevice)
SUCCEEDS(cuEventDestroy, CUevent)
SUCCEEDS(cuEventRecord, CUevent, CUstream)
SUCCEEDS(cuEventSynchronize, CUevent)
SUCCEEDS(cuModuleUnload, CUmodule)
SUCCEEDS(cuStreamDestroy, CUstream)
SUCCEEDS(cuStreamWaitEvent, CUstream, CUevent, unsigned)

CUresult cuDeviceGet(CUdevice *found, int ordinal) { return ordinal ? CUDA_ERROR_INVALID_DEVICE : give(found, 0); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give(context, &device); }
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return give(bytes, MEMORY); }
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice) { return give(pool, &device); }
CUresult cuStreamCreate(CUstream *stream, unsigned) { return give(stream, &device); }
CUresult cuEventCreate(CUevent *event, unsigned) { return give(event, &device); }
CUresult cuModuleLoadData(CUmodule *module, const void *) { return give(module, &device); }
CUresult cuGetErrorName(CUresult, const char **name) { return give(name, "an emulated error"); }
CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    return give(value, attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? MULTIPROCESSORS
                       : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 : 1);
}

// Candle's other kernels are not here, so a test that reaches one fails.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name) {
    if (!strcmp(name, "badd_f32")) return give(function, &candle_add);
    if (!strcmp(name, "const_set_f32")) return give(function, &candle_set);
    auto found = host::kernels.find(name);
    return found == host::kernels.end() ? CUDA_ERROR_NOT_FOUND : give(function, &found->second);
}

CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t bytes, CUstream) {
    if (!current) return CUDA_ERROR_INVALID_CONTEXT;
    if (bytes > MEMORY) return CUDA_ERROR_OUT_OF_MEMORY;
    reserved += bytes;
    return give(memory, memset(malloc(bytes), 0xff, bytes));
}
// A stream that was created knows its context. A default one takes the thread's.
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
    return current || stream == (CUstream)&device ? (free((void *)memory), CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuStreamSynchronize(CUstream) {
    if (reserved > release_threshold) reserved = release_threshold.load();
    return CUDA_SUCCESS;
}
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void *value) {
    return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? (release_threshold = *(size_t *)value, CUDA_SUCCESS) : CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void *value) {
    return attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? give((size_t *)value, reserved.load()) : CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) { return give(memory, malloc(bytes)); }
CUresult cuMemFreeHost(void *memory) { return free(memory), CUDA_SUCCESS; }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream) { return memset((void *)to, byte, bytes), CUDA_SUCCESS; }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream) { return copy((void *)to, from, bytes); }
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream) { return copy(to, (void *)from, bytes); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) { return copy((void *)to, (void *)from, bytes); }

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block, unsigned, unsigned, unsigned, CUstream,
                        void **arguments, void **) {
    if (!current) return CUDA_ERROR_INVALID_CONTEXT;
    std::lock_guard lock(device);
    if (!((host::Kernel *)function)->bind) return run_candle_kernel(function, arguments), CUDA_SUCCESS;
    host::run({x, y, z}, block, prepare(function, {x, y, z}, block, arguments).kernel);
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) { return give(graph, new Graph); }
CUresult cuGraphDestroy(CUgraph graph) { return delete (Graph *)graph, CUDA_SUCCESS; }
CUresult cuGraphInstantiate(CUgraphExec *ready, CUgraph graph, unsigned long long) { return give(ready, new Graph(*(Graph *)graph)); }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return delete (Graph *)ready, CUDA_SUCCESS; }

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *given) {
    Graph &graph = *(Graph *)handle;
    graph.push_back(prepare(given->func, {given->gridDimX, given->gridDimY, given->gridDimZ}, given->blockDimX, given->kernelParams));
    for (size_t i = 0; i < count; ++i) graph.back().dependencies.push_back((size_t)dependencies[i] - 1);
    return give(node, graph.size());
}

// Always takes the latest launch that is ready, so that a missing dependency changes the result.
CUresult cuGraphLaunch(CUgraphExec ready, CUstream) {
    std::lock_guard lock(device);
    const Graph &graph = *(Graph *)ready;
    std::vector<bool> done(graph.size());
    for (size_t i = graph.size(); i--;) {
        auto &before = graph[i].dependencies;
        if (done[i] || !std::all_of(before.begin(), before.end(), [&](size_t other) { return done[other]; })) continue;
        host::run(graph[i].grid, graph[i].block, graph[i].kernel);
        done[i] = true, i = graph.size();
    }
    return CUDA_SUCCESS;
}

// Candle opens these libraries with every device. The kernels never use them.
#define UNUSED(name) extern "C" int name() { return 0; }
UNUSED(cublasCreate_v2) UNUSED(cublasSetStream_v2) UNUSED(cublasDestroy_v2)
UNUSED(curandCreateGenerator) UNUSED(curandSetPseudoRandomGeneratorSeed) UNUSED(curandSetStream) UNUSED(curandDestroyGenerator)
