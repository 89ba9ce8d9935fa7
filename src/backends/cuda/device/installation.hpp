#pragma once

#include <string>

// What a GPU needs installed beside it.

namespace mercer::cuda {

/// True unless there is no NVIDIA driver, or it reports that it has no GPU. One that is too old reports nothing.
bool may_have_gpu();

/// The file name of a library that `CudaDenseOps` needs and that is not installed, or an empty string. It loads none.
std::string missing_library();

/// How to get those libraries.
inline constexpr const char* library_advice = "install the extra mercer[cuda] with pip, or CUDA's libraries";

}  // namespace mercer::cuda
