#pragma once

// Include before Highway. Code is compiled for these instruction sets and a plain fall-back, and the best is chosen
// at run time. The rest would lengthen the build and gain nothing, or (SVE) cannot hold vectors in arrays.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
