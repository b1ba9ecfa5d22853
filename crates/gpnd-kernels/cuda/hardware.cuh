// The instructions that need compute capability 8.0. host/threads.h has a stand-in for each.

// Unless it is told how many blocks at once will do, ptxas spills registers to fit more.
#define KERNEL_OF(threads, at_once, name, ...) extern "C" __global__ void __launch_bounds__(threads, at_once) name(__VA_ARGS__)
#define KERNEL(name, ...) KERNEL_OF(THREADS, 1, name, __VA_ARGS__)

// Starts a copy of 1 or 4 FLOATS to shared memory, or of zeros unless `present`. Four can bypass the L1 cache.
template <int FLOATS> __device__ __forceinline__ void start_copy(float *to, const float *from, bool present) {
    unsigned address = (unsigned)__cvta_generic_to_shared(to), bytes = present ? 4 * FLOATS : 0;
    if (FLOATS == 4) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address), "l"(from), "r"(bytes) : "memory");
}

__device__ __forceinline__ void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's groups are unfinished.
template <int PENDING> __device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Two values, rounded to the 8 bits of bf16, in the place of one.
__device__ __forceinline__ float pair_of(float first, float second) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return __uint_as_float(pair);
}

#define MMA(shape_and_types)                                                                                                  \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                          \
        : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(a2)), "r"(__float_as_uint(a3)),             \
          "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)))

// A warp's sums (16 x 8) += a (16 x 8) b (8 x 8) on the tensor cores, which read 11 bits of a and b.
// If their elements are PAIRS, each product is a dot product of those, and takes no longer.
template <bool PAIRS>
__device__ __forceinline__ void multiply_tiles(float (&sums)[4], float a0, float a1, float a2, float a3, float b0, float b1) {
    if (PAIRS) MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    else MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
}
