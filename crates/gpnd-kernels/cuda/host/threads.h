// Runs CUDA source on the host. A block's threads take turns on one core, each on a stack of its
// own, and switch only at barriers. So one that reads before a barrier sees stale values.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

struct Dimensions { unsigned x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) double2 { double x, y; };
inline Dimensions threadIdx, blockIdx, blockDim, gridDim;

using std::max, std::min;
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

namespace host {

[[noreturn]] inline void fail(const char *message) {
    fprintf(stderr, "emulated GPU: %s\n", message);
    abort();
}

// The library's own context switch makes a system call, which is a hundred times slower.
extern "C" void switch_stack(void **save, void *resume);
asm(R"(.text
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi); mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret)");

struct Copy { float *to; const float *from; int count; };

struct Thread {
    alignas(16) void *stack[4096];
    void *resume;
    unsigned exchanges;
    bool done;
    std::deque<std::vector<Copy>> copies;
};

struct Barrier { unsigned waiting, generation; };

constexpr unsigned MOST_THREADS = 512;
inline Thread threads[MOST_THREADS];
inline Barrier block_barrier, warp_barriers[MOST_THREADS / 32];
inline void *scheduler;
inline bool progressed;
inline const std::function<void()> *body;

inline void yield() { switch_stack(&threads[threadIdx.x].resume, scheduler); }

inline void wait(Barrier &barrier, unsigned expected) {
    unsigned generation = barrier.generation;
    progressed = true;
    if (++barrier.waiting == expected) barrier = {0, generation + 1};
    do yield();
    while (barrier.generation == generation);
}

inline void start() {
    (*body)();
    threads[threadIdx.x].done = progressed = true;
    yield();
}

inline void run_block() {
    for (unsigned i = 0; i < blockDim.x; ++i) {
        Thread &thread = threads[i];
        thread.stack[4094] = (void *)start;
        thread.resume = &thread.stack[4088], thread.done = false, thread.exchanges = 0;
        thread.copies.clear(), thread.copies.emplace_back();
    }
    // Each warp runs as far as it can, in an order that alternates, to expose a missing barrier.
    static bool backward;
    backward = !backward;
    for (unsigned left = blockDim.x; left;) {
        bool any = false;
        for (unsigned warp = 0; warp < blockDim.x / 32; ++warp)
            for (progressed = true; progressed; any |= progressed) {
                progressed = false;
                for (unsigned i = warp * 32; i < warp * 32 + 32; ++i) {
                    threadIdx.x = backward ? blockDim.x - 1 - i : i;
                    if (threads[threadIdx.x].done) continue;
                    switch_stack(&scheduler, threads[threadIdx.x].resume);
                    left -= threads[threadIdx.x].done;
                }
            }
        if (!any) fail("some threads never reach a barrier");
    }
}

inline void run(Dimensions grid, unsigned block, const std::function<void()> &kernel) {
    gridDim = grid, blockDim = {block, 1, 1}, body = &kernel;
    for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z)
        for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
            for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) run_block();
}

// Shows `value` to this thread's warp, and gives what each of its lanes showed.
template <class T> const T *exchange(T value) {
    static T shown[2][MOST_THREADS];
    T *all = shown[threads[threadIdx.x].exchanges++ % 2];
    all[threadIdx.x] = value;
    wait(warp_barriers[threadIdx.x / 32], 32);
    return all + threadIdx.x / 32 * 32;
}

struct Kernel {
    unsigned block;
    // Copies a launch's arguments, which end in a null pointer.
    std::function<std::function<void()>(void **)> bind;
};
inline std::map<std::string, Kernel> kernels;

template <class... Parameters> bool enrol(const char *name, unsigned block, void (*kernel)(Parameters...)) {
    kernels[name] = {block, [kernel](void **arguments) -> std::function<void()> {
        std::tuple<Parameters...> values{*(Parameters *)(*arguments ? *arguments++ : (fail("too few arguments"), nullptr))...};
        if (*arguments) fail("too many arguments");
        return [kernel, values] { std::apply(kernel, values); };
    }};
    return true;
}

} // namespace host

#define KERNEL_OF(threads, at_once, name, ...)                                 \
    void kernel_##name(__VA_ARGS__);                                           \
    static bool enrolled_##name = host::enrol(#name, threads, kernel_##name); \
    void kernel_##name(__VA_ARGS__)
#define KERNEL(name, ...) KERNEL_OF(THREADS, 1, name, __VA_ARGS__)

inline void __syncthreads() { host::wait(host::block_barrier, blockDim.x); }

template <class T> T __shfl_xor_sync(unsigned, T value, int distance) { return host::exchange(value)[threadIdx.x % 32 ^ distance]; }

// The target is poisoned at once and written as late as is allowed, so that both an early read
// and an early overwrite show.
template <int FLOATS> void start_copy(float *to, const float *from, bool present) {
    if (((size_t)to | (size_t)from) % (4 * FLOATS)) host::fail("a copy is not aligned");
    std::fill_n(to, FLOATS, NAN);
    host::threads[threadIdx.x].copies.back().push_back({to, present ? from : nullptr, FLOATS});
}

inline void end_copy_group() { host::threads[threadIdx.x].copies.emplace_back(); }

template <int PENDING> void await_copies() {
    for (auto &groups = host::threads[threadIdx.x].copies; groups.size() > PENDING + 1; groups.pop_front())
        for (host::Copy copy : groups.front())
            for (int i = 0; i < copy.count; ++i) copy.to[i] = copy.from ? copy.from[i] : 0;
}

inline float pair_of(float first, float second) {
    auto rounded = [](unsigned bits) { return (bits + 0x7fff + (bits >> 16 & 1)) >> 16; };
    auto half = [&](float x) { return x == x ? rounded(__float_as_uint(x)) : 0x7fff; };
    return __uint_as_float(half(first) | half(second) << 16);
}

// NVIDIA does not specify how tensor cores round. This is harsh: all terms are truncated at the last
// place of the largest, and then so is their sum.
template <int COUNT> __attribute__((always_inline)) inline float add_truncating(const double (&terms)[COUNT]) {
    double largest = 0, plain = 0, sum = 0;
    for (double term : terms) largest = fabs(term) > largest ? fabs(term) : largest, plain += term;
    if (largest == 0 || plain - plain != 0) return plain;
    auto keep_bits = [](double x, int bits) { return __builtin_bit_cast(double, __builtin_bit_cast(long, x) & -(1L << (53 - bits))); };
    double place = keep_bits(largest, 1) * 0x1p-23, places = 1 / place;
    for (double term : terms) sum += (long)(term * places);
    return keep_bits(sum * place, 24);
}

// The layouts of mma.m16n8k8 for tf32 and of mma.m16n8k16 for bf16, from the PTX manual.
template <bool PAIRS>
__attribute__((noinline, no_sanitize("address", "undefined"))) void multiply_tiles(float (&sums)[4], float a0, float a1, float a2, float a3,
                                                                                   float b0, float b1) {
    constexpr int PARTS = PAIRS ? 2 : 1;
    struct Element { float parts[PARTS]; };
    struct Operands { Element a[4], b[2]; };
    auto read = [](float x) -> Element {
        unsigned bits = __float_as_uint(x);
        if constexpr (PAIRS) return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000)};
        else return {__uint_as_float(bits & 0xffffe000)};
    };
    const Operands *lanes = host::exchange(Operands{{read(a0), read(a1), read(a2), read(a3)}, {read(b0), read(b1)}});
    const Operands *row = lanes + threadIdx.x % 32 / 4 * 4;
    for (int half = 0; half < 2; ++half)
        for (int i = 0; i < 4; ++i) {
            const Operands *column = lanes + (threadIdx.x % 4 * 2 + i % 2) * 4;
            double terms[1 + 4 * PARTS] = {sums[i]};
            for (int k = 0; k < 4 * PARTS; ++k)
                terms[1 + k] = (double)row[k % 4].a[i / 2 + half * 2].parts[k / 4] * column[k % 4].b[half].parts[k / 4];
            sums[i] = add_truncating(terms);
        }
}
