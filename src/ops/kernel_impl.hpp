#pragma once

#include "math/kernel_profile.hpp"
#include "mercer/kernel.hpp"

namespace mercer {

/// A kernel's parameters as the user gave them. Each family reads only its own.
struct Kernel::Impl {
    Family family = Family::gaussian;
    double scale = 1;
    int degree = 3;
    double gamma = 1;
    double coef0 = 0;
};

}  // namespace mercer
