#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

namespace mercer {

/// With r = |(x - y) / bandwidth|, each scaled to integrate to 1:
enum class DensityKernel : std::uint8_t {
    gaussian,      ///< exp(-r²/2)
    tophat,        ///< 1 for r ≤ 1
    epanechnikov,  ///< 1 - r² for r < 1
    exponential,   ///< e^-r, which is Matérn's kernel for nu = 0.5
    linear,        ///< 1 - r for r < 1
    cosine,        ///< cos(πr/2) for r < 1
    matern32,      ///< As `Kernel::matern` for nu = 1.5
    matern52,      ///< As `Kernel::matern` for nu = 2.5
};

/// A rule gives each feature a bandwidth in proportion to its spread. Whatever the kernel, it gets the standard
/// deviation that the rule would give a Gaussian.
enum class BandwidthRule : std::uint8_t {
    scott,           ///< σ n^(-1/(d+4))
    silverman,       ///< σ (n (d + 2) / 4)^(-1/(d+4))
    sheather_jones,  ///< As the function below. Sample weights must be equal or 0.
    cv,              ///< The multiple of Scott's with the best leave-one-out likelihood.
};

enum class DensityMetric : std::uint8_t {
    euclidean,
    /// The great-circle angle between rows of a latitude and a longitude. They and the one bandwidth are in radians. As
    /// in scikit-learn, the kernel is scaled to integrate to 1 over the plane. The rules are Scott's and Silverman's.
    haversine,
};

struct KernelDensityOptions {
    std::variant<PerFeature, BandwidthRule> bandwidth = PerFeature(1);
    DensityKernel kernel = DensityKernel::gaussian;
    /// At every point, the density p may be off by atol + rtol × p beyond rounding. That saves work on large data.
    double atol = 0;
    double rtol = 0;
    /// The fraction of new rows that should lie below `KernelDensityParts::outlier_threshold`, which comes from the
    /// leave-one-out densities of the training rows.
    std::optional<double> contamination = {};
    DensityMetric metric = DensityMetric::euclidean;
};

/// All that a density holds, as host arrays.
struct KernelDensityParts {
    DensityKernel kernel = DensityKernel::gaussian;
    std::vector<double> bandwidth;  ///< One for all the features, or one for each.
    Matrix points;                  ///< The training rows of positive weight.
    std::vector<double> weights;    ///< One for each of them, or none if they are equal.
    double atol = 0;
    double rtol = 0;
    /// Added to every log-density. If the features were scaled, Σ log(factor) gives the density in their own units.
    double log_offset = 0;
    std::optional<double> outlier_threshold;  ///< A log-density.
    std::string device;                       ///< Where the fit ran, such as "cuda:0".
    DensityMetric metric = DensityMetric::euclidean;
};

/// A kernel density estimate. Immutable, cheap to copy and safe to share between threads.
class KernelDensityModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit KernelDensityModel(KernelDensityParts parts);
    const KernelDensityParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

KernelDensityModel fit(const Context& context, MatrixView x, const KernelDensityOptions& options,
                       std::span<const double> sample_weight = {});

/// One column: the natural logarithm of the density at each row, even where the density itself would underflow.
/// It is float32 if `x` and the model both are, and lives where `x` does.
Matrix predict(const Context& context, const KernelDensityModel& model, MatrixView x);

/// Random rows from the density, on the host and in the model's precision.
Matrix sample(const KernelDensityModel& model, Index count, std::uint64_t seed);

/// The estimate of the first `count` features alone, whose kernel is as wide along each. For the Gaussian it is their
/// marginal density. It has no offset, threshold or tolerance.
KernelDensityModel leading_features(const KernelDensityModel& model, Index count);

/// The kernel's standard deviation along one of so many features, at a bandwidth of 1.
double axis_deviation(DensityKernel kernel, Index features);

struct SheatherJonesOptions {
    /// Sums over all pairs whatever their number. Otherwise more than 10,000 rows take a route in linear time, whose
    /// result is within 1e-4 of that.
    bool exact = false;
};

/// For each column, the standard deviation of a Gaussian kernel by Sheather and Jones's solve-the-equation rule.
/// For d columns it is multiplied by n^(1/5 - 1/(d+4)), as suits their joint density.
std::vector<double> sheather_jones(const Context& context, MatrixView x, const SheatherJonesOptions& options = {});

/// That factor.
double joint_factor(Index rows, Index cols);

/// Where `sheather_jones` runs, such as "cuda:0".
std::string sheather_jones_device(const Context& context, MatrixView x, const SheatherJonesOptions& options = {});

}  // namespace mercer
