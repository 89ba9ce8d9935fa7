#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

namespace mercer {

enum class MeanShiftKernel : std::uint8_t { tophat, gaussian };

struct MeanShiftOptions {
    /// The tophat's radius, or the Gaussian's standard deviation. Unset: the mean radius around a row that holds 30% of
    /// the rows, as in scikit-learn, and for the Gaussian that tophat's standard deviation.
    std::optional<double> bandwidth = {};
    MeanShiftKernel kernel = MeanShiftKernel::tophat;
    /// Where to start from. Unset: every row, or with `bin_seeding` the centre of each cell, one bandwidth wide, that
    /// holds at least `min_bin_freq` rows.
    std::optional<MatrixView> seeds = {};
    bool bin_seeding = false;
    Index min_bin_freq = 1;
    /// If false, a training row more than a bandwidth from every centre gets the label -1.
    bool cluster_all = true;
    /// The most steps of a seed, after its first.
    Index max_iter = 300;
};

/// All that a clustering holds, as host arrays.
struct MeanShiftParts {
    MeanShiftKernel kernel = MeanShiftKernel::tophat;
    double bandwidth = 1;
    Matrix centres;             ///< Densest first, in the training data's precision.
    std::vector<Index> labels;  ///< Of the training rows.

    // How the fit went.
    Index iterations = 0;   ///< The most steps that a seed took, after its first.
    Index unconverged = 0;  ///< The seeds that were still moving at `max_iter`.
    std::string device;     ///< Where it ran, such as "cuda:0".
};

/// The modes of a density, as clusters. Immutable, cheap to copy and safe to share between threads.
class MeanShiftModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit MeanShiftModel(MeanShiftParts parts);
    const MeanShiftParts& parts() const { return *parts_; }

private:
    std::shared_ptr<const MeanShiftParts> parts_;
};

/// Moves each seed to the kernel-weighted mean of the rows until its step is under 1e-3 bandwidths, then drops every
/// mode that is within a bandwidth of a denser one that is kept.
MeanShiftModel fit(const Context& context, MatrixView x, const MeanShiftOptions& options);

/// The nearest centre to each row.
std::vector<Index> predict(const Context& context, const MeanShiftModel& model, MatrixView x);

}  // namespace mercer
