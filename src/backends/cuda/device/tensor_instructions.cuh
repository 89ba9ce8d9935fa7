#pragma once

// The warp-wide tensor-core instructions. In all of them lane 4g + t holds, of a 16 × 8 result,
// c[0] and c[1] at row g, columns 2t and 2t + 1, and c[2] and c[3] at row g + 8.

namespace mercer::cuda {

__device__ inline unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Four 8 × 8 float16 matrices from 512 contiguous bytes of shared memory.
__device__ inline uint4 load_matrices(const char* shared) {
    uint4 m;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(shared_address(shared) + threadIdx.x % 32 * 16)
                 : "memory");
    return m;
}

/// c += a b over 8 float16 coordinates.
__device__ inline void multiply_half(float (&c)[4], uint2 a, unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(b));
}

/// The same over 16. Ampere too adds them as two blocks of 8, so Turing gives the same bits.
__device__ inline void multiply_half(float (&c)[4], uint4 a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
    multiply_half(c, uint2{a.x, a.y}, b0);
    multiply_half(c, uint2{a.z, a.w}, b1);
#endif
}

/// The leading 11 bits, which are all that a TF32 product reads.
__device__ inline float tf32_part(float value) { return __uint_as_float(__float_as_uint(value) & 0xffffe000U); }

/// c += a b over 8 TF32 coordinates, where `a` is laid out as a result, and b0 and b1 meet its columns 2t and 2t + 1.
__device__ inline void multiply_tf32(float (&c)[4], const float (&a)[4], float b0, float b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[2])), "r"(__float_as_uint(a[1])),
          "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
}

/// c += a b over 4 float64 coordinates. `upper` and `lower` are coordinate t of rows g and g + 8.
/// Hopper reaches its full rate only with the 16-row instruction, which earlier GPUs lack.
template <bool Hopper>
__device__ void multiply_double(double (&c)[4], double upper, double lower, double b) {
#if __CUDA_ARCH__ < 800
    // Turing's multiply-adds are so slow that the shuffles cost little. Lane 4n + k holds coordinate k of column n.
#pragma unroll 1
    for (int k = 0; k < 4; ++k) {
        const double rows[2] = {__shfl_sync(~0U, upper, k, 4), __shfl_sync(~0U, lower, k, 4)};
        const int lane = threadIdx.x % 4 * 8 + k;
        const double columns[2] = {__shfl_sync(~0U, b, lane), __shfl_sync(~0U, b, lane + 4)};
        for (int e = 0; e < 4; ++e) c[e] = fma(rows[e / 2], columns[e % 2], c[e]);
    }
#else
#if __CUDA_ARCH__ >= 900
    if constexpr (Hopper) {
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
            : "d"(upper), "d"(lower), "d"(b));
    } else
#endif
    {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(c[0]), "+d"(c[1])
            : "d"(upper), "d"(b));
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(c[2]), "+d"(c[3])
            : "d"(lower), "d"(b));
    }
#endif
}

}  // namespace mercer::cuda
