#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/numeric.hpp"
#include "mercer/kernel.hpp"

namespace mercer {

class TabulatedProfile;

/// Each has a row in kernels/kernel_families.cpp.
enum class Family : std::uint8_t {
    // Those whose scales a Gaussian process learns.
    gaussian,
    matern,
    rational_quadratic,
    radial,
    laplacian,
    periodic,
    // The other distances.
    chi2,
    epanechnikov,
    tophat,
    absdiff,
    sentropic,
    constant,
    // Dot products.
    linear,
    polynomial,
    sigmoid,
    // Profiles of densities, which no expression names.
    cone,
    cosine,
};

/// One named kernel, with its parameters as the user gave them. Each family reads only its own.
struct BasicKernel {
    Family family = Family::gaussian;
    std::vector<double> scale = {1};
    std::vector<double> period = {1};
    double nu = 1.5;
    double alpha = 1;
    bool root = false;
    int degree = 3;
    double gamma = 1;
    double coef0 = 0;
    std::shared_ptr<const TabulatedProfile> table = {};

    /// Whether it acts on x·y, rather than on a distance.
    bool is_dot_product() const { return family >= Family::linear && family <= Family::sigmoid; }
    bool is_for_histograms() const { return family == Family::sentropic || family == Family::chi2; }
    /// Whether it is 1 at distance 0, and never grows or turns negative.
    bool falls_from_one() const;
    bool can_be_negative() const;
};

/// A factor times a product of kernels. A constant stands alone.
struct KernelTerm {
    double factor = 1;
    std::vector<BasicKernel> parts;

    Family family() const { return parts.front().family; }
};

/// The parts of a term, as those that each loop over pairs takes together: the Gaussian and periodic kernels, the
/// linear ones, and every other alone.
std::vector<std::vector<Index>> fused_parts(const KernelTerm& term);

struct Kernel::Impl {
    std::vector<KernelTerm> terms;

    /// For the library's own use: any family, with nothing checked.
    static Kernel unchecked(const BasicKernel& kernel) { return Kernel(Impl{{KernelTerm{1, {kernel}}}}); }

    template <class Predicate>
    bool has_part(Predicate predicate) const {
        return std::ranges::any_of(terms,
                                   [&](const KernelTerm& term) { return std::ranges::any_of(term.parts, predicate); });
    }
    bool has_family(Family family) const {
        return has_part([&](const BasicKernel& part) { return part.family == family; });
    }
    bool falls_from_one() const {
        return !has_part([](const BasicKernel& part) { return !part.falls_from_one(); });
    }
};

/// A kernel as the loops over pairs take it. Each term is the product of a run of factors, of which the first holds its
/// multiple, and each factor is one profile of one metric.
struct Factors {
    explicit Factors(const Kernel& kernel);

    bool has_products() const { return all.size() > terms.size(); }

    std::vector<KernelTerm> all;
    std::vector<Range> terms;
};

/// `Kernel::to_string` without the numbers of a table, for people to read.
std::string readable_text(const Kernel& kernel);

}  // namespace mercer
