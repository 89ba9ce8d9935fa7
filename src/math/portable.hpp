#pragma once

// Marks a formula that both the host compiler and nvcc compile.
#ifdef __CUDACC__
#define MERCER_PORTABLE __host__ __device__ __forceinline__
#else
#define MERCER_PORTABLE inline
#endif
