#pragma once

#include <cstdint>

#include "backends/cuda/device/tensor_instructions.cuh"

// Hopper's asynchronous instructions. They assemble for sm_90a alone.

namespace mercer::cuda {

/// A barrier in shared memory. A phase ends when its arrivals, and the bytes that it expects, are all in.
struct Barrier {
    std::uint64_t state;

    __device__ void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }
    __device__ void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }
    /// Waits for the end of the phase of this parity. On a new barrier, parity 1 counts as ended.
    __device__ void wait(int parity) {
        for (int ended = 0; ended == 0;) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                         : "=r"(ended)
                         : "r"(shared_address(this)), "r"(parity)
                         : "memory");
        }
    }
};

/// The block's numbered hardware barriers: `threads` must wait or arrive at one before those that wait go on.
__device__ inline void wait_at(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
__device__ inline void arrive_at(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Four warps lower or raise their registers per thread to this many.
template <int Registers>
__device__ void give_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
__device__ void take_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// Makes this thread's writes to shared memory visible to the copy engine and the tensor cores.
__device__ inline void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Has the copy engine bring `bytes` to shared memory, and count them in at `barrier`.
__device__ inline void bulk_copy(char* shared, const char* global, int bytes, Barrier& barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(&barrier))
                 : "memory");
}

/// An unswizzled operand of 8 × 8 float16 matrices: the next 8 coordinates lie 128 bytes on, and the next 8 points
/// `eight_points` bytes on. The hardware counts in units of 16 bytes.
struct Operand {
    unsigned low_word;
    unsigned high_word;

    __device__ Operand(const char* shared, int eight_points)
        : low_word((shared_address(shared) & 0x3ffffU) / 16 | 128 / 16 << 16), high_word(eight_points / 16) {}

    /// The descriptor of the operand that starts `units` further on.
    __device__ std::uint64_t moved(int units) const { return std::uint64_t{high_word} << 32 | (low_word + units); }
};

#define MERCER_QUAD(mode, n) mode(c[n][0]), mode(c[n][1]), mode(c[n][2]), mode(c[n][3])
#define MERCER_TILE(mode)                                                                                             \
    MERCER_QUAD(mode, 0), MERCER_QUAD(mode, 1), MERCER_QUAD(mode, 2), MERCER_QUAD(mode, 3), MERCER_QUAD(mode, 4),     \
        MERCER_QUAD(mode, 5), MERCER_QUAD(mode, 6), MERCER_QUAD(mode, 7), MERCER_QUAD(mode, 8), MERCER_QUAD(mode, 9), \
        MERCER_QUAD(mode, 10), MERCER_QUAD(mode, 11), MERCER_QUAD(mode, 12), MERCER_QUAD(mode, 13),                   \
        MERCER_QUAD(mode, 14), MERCER_QUAD(mode, 15)
#define MERCER_PRODUCT                                                                                          \
    "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "                            \
    "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, "     \
    "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, " \
    "%43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, "      \
    "%63}, %64, %65, "

/// Four warps start c = a b, for 64 targets, 128 sources and 16 coordinates.
__device__ __forceinline__ void start_product(float (&c)[16][4], std::uint64_t a, std::uint64_t b) {
    asm volatile(MERCER_PRODUCT "0, 1, 1, 0, 0;" : MERCER_TILE("=f") : "l"(a), "l"(b) : "memory");
}

/// The same for c += a b.
__device__ __forceinline__ void add_product(float (&c)[16][4], std::uint64_t a, std::uint64_t b) {
    asm volatile(MERCER_PRODUCT "1, 1, 1, 0, 0;" : MERCER_TILE("+f") : "l"(a), "l"(b));
}

/// Naming the tile keeps the compiler from reading it any earlier.
__device__ __forceinline__ void finish_products(float (&c)[16][4]) {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : MERCER_TILE("+f")::"memory");
}

#define MERCER_HALF_TILE(mode)                                                                                    \
    MERCER_QUAD(mode, 0), MERCER_QUAD(mode, 1), MERCER_QUAD(mode, 2), MERCER_QUAD(mode, 3), MERCER_QUAD(mode, 4), \
        MERCER_QUAD(mode, 5), MERCER_QUAD(mode, 6), MERCER_QUAD(mode, 7)
#define MERCER_HELD_PRODUCT                                                                                 \
    "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "                                                   \
    "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
    "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, "

// The same for 64 columns, where the warps hold `a` in registers.

__device__ __forceinline__ void start_product(float (&c)[8][4], uint4 a, std::uint64_t b) {
    asm volatile(MERCER_HELD_PRODUCT "0, 1, 1, 0;"
                 : MERCER_HALF_TILE("=f")
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b)
                 : "memory");
}

__device__ __forceinline__ void add_product(float (&c)[8][4], uint4 a, std::uint64_t b) {
    asm volatile(MERCER_HELD_PRODUCT "1, 1, 1, 0;"
                 : MERCER_HALF_TILE("+f")
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));
}

/// Keeps the compiler from computing these operands any later.
__device__ __forceinline__ void settle(uint4 (&operands)[4]) {
#pragma unroll
    for (uint4& a : operands) asm volatile("" : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w));
}

// A batch of such products lies between these two.
__device__ __forceinline__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the last `Later` batches, of which one made `c`.
template <int Later>
__device__ __forceinline__ void await_products(float (&c)[8][4]) {
    asm volatile("wgmma.wait_group.sync.aligned %32;" : MERCER_HALF_TILE("+f") : "n"(Later) : "memory");
}

#undef MERCER_HELD_PRODUCT
#undef MERCER_HALF_TILE
#undef MERCER_PRODUCT
#undef MERCER_TILE
#undef MERCER_QUAD

}  // namespace mercer::cuda
