#pragma once

#include <cstdint>
#include <vector>

#include "mercer/kernel.hpp"

namespace mercer {

enum class Family : std::uint8_t {
    gaussian,
    matern,
    periodic,
    epanechnikov,
    tophat,
    absdiff,
    sentropic,
    linear,
    polynomial,
    sigmoid,
    // Profiles of densities, which no expression names.
    cone,
    cosine,
};

/// Whether the kernel acts on x·y, rather than decaying with a distance.
constexpr bool is_dot_product(Family family) { return family >= Family::linear && family <= Family::sigmoid; }

/// One named kernel, with its parameters as the user gave them. Each family reads only its own.
struct BasicKernel {
    Family family = Family::gaussian;
    std::vector<double> scale = {1};
    std::vector<double> period = {1};
    double nu = 1.5;
    bool root = false;
    int degree = 3;
    double gamma = 1;
    double coef0 = 0;
};

/// A factor times a product of kernels. If there are several, all are Gaussian or periodic.
struct KernelTerm {
    double factor = 1;
    std::vector<BasicKernel> parts;

    Family family() const { return parts.front().family; }
};

struct Kernel::Impl {
    std::vector<KernelTerm> terms;

    /// For the library's own use: any family, with nothing checked.
    static Kernel unchecked(const BasicKernel& kernel) { return Kernel(Impl{{KernelTerm{1, {kernel}}}}); }
};

}  // namespace mercer
