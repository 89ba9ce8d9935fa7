#pragma once

// MERCER_PORTABLE marks a formula that both the host compiler and nvcc compile, and MERCER_EITHER_SIDE a portable
// template that may call back into code for one side alone.
#ifdef __CUDACC__
#define MERCER_PORTABLE __host__ __device__ __forceinline__
#define MERCER_UNROLL _Pragma("unroll")
#define MERCER_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define MERCER_PORTABLE inline __attribute__((always_inline))
#define MERCER_UNROLL _Pragma("GCC unroll 16")
#define MERCER_EITHER_SIDE
#endif
