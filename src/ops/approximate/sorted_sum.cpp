#include "ops/approximate/sorted_sum.hpp"

#include <algorithm>
#include <limits>

#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

/// For each column, a lower bound on max_j Σ_i |w_i| k_ij without the term's factor: the largest at a few targets.
std::vector<double> sampled_peaks(const Backend& backend, const SortedSum& sum, const std::function<void()>& poll) {
    constexpr Index sampled_targets = 64;
    const Matrix sample = sample_rows(backend, sum.targets.points, sampled_targets, backend.space());
    Matrix magnitudes = backend.scratch_matrix(sum.weights.dtype(), sum.weights.rows(), sum.weights.cols());
    backend.run(tasks::Magnitudes{sum.weights, magnitudes.mutable_view()});
    Matrix sums = backend.scratch_matrix(DType::float64, sample.rows(), magnitudes.cols());
    backend.fill(sums.mutable_view(), 0);
    KernelPlan plan = sum.plan;
    plan.factor = 1;
    add_exact_sums(backend, plan, sample, sum.sources.points, magnitudes, sums.mutable_view(), [&](double) { poll(); });

    constexpr double rounding_margin = 0.99;
    std::vector<double> peaks;
    for (const Extent& column : backend.spatial().extents(sums, sums.rows())) {
        peaks.push_back(column.high > 0 && column.high < infinity ? rounding_margin * column.high : 0);
    }
    return peaks;
}

bool is_moderate(double value) { return value > 1e-100 && value < 1e100; }

}  // namespace

SortedSum::SortedSum(const Backend& backend, const KernelPlan& term_plan, const Profile& term_profile,
                     MatrixView target_points, MatrixView source_points, MatrixView source_weights,
                     SumTolerance term_tol, const std::function<void()>& poll)
    : plan(term_plan),
      profile(term_profile),
      tol(term_tol.relative),
      targets(backend, target_points, poll),
      sources(backend, source_points, poll),
      weights(backend.scratch_matrix(source_weights.dtype(), source_weights.rows(), source_weights.cols())) {
    backend.run(tasks::GatherRows{source_weights, sources.order.data(), weights.mutable_view()});
    weight_tiles = {weights.cols(), backend.spatial().extents(weights, TileLists::size)};
    for (const Extent& column : weight_tiles.overall()) masses.push_back(column.mass);

    // Kernel values that underflow may count as 0 in any sum.
    const double underflow =
        plan.dtype == DType::float32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    const std::vector<double> peaks = sampled_peaks(backend, *this, poll);
    for (Index r = 0; r < weights.cols(); ++r) {
        const double absolute =
            term_tol.absolute > 0 ? std::min(term_tol.absolute / std::abs(plan.factor) / masses[r], 0.5) : 0;
        allowances.push_back(masses[r] > 0 ? std::max({tol * (peaks[r] / masses[r]), absolute, underflow}) : tol);
    }
}

bool SortedSum::can_be_bounded() const {
    return is_moderate(profile.shape == ProfileShape::step ? profile.offset : profile.gain) &&
           std::ranges::max(masses) < 1e300;
}

double SortedSum::least_allowance() const { return std::ranges::min(allowances); }

void add_exact_sums(const Backend& backend, const KernelPlan& plan, MatrixView targets, MatrixView sources,
                    MatrixView weights, MutableMatrixView sums, const ProgressCallback& progress) {
    const KernelOps& ops = backend.kernels();
    const double pairs_per_slice =
        backend.operations_per_slice(plan.dtype) / operations_per_pair(plan.dims, weights.cols());
    const auto rows_against = [&](Index others) {
        return round_up(static_cast<Index>(pairs_per_slice / static_cast<double>(others)) + 1, TileLists::size);
    };
    const Index source_step = rows_against(TileLists::size);
    for (Index first_source = 0; first_source < sources.rows(); first_source += source_step) {
        const Range from = piece_at(first_source, source_step, sources.rows());
        const PackedPoints packed = ops.pack(plan, sources.row_range(from.first, from.count), {from.count});
        const Index target_step = rows_against(from.count);
        for (Index first_target = 0; first_target < targets.rows(); first_target += target_step) {
            const Range to = piece_at(first_target, target_step, targets.rows());
            ops.add_sums(plan, ops.pack(plan, targets.row_range(to.first, to.count), {to.count}), packed,
                         weights.row_range(from.first, from.count), sums.row_range(to.first, to.count), {});
            backend.finish();
            const double fraction = static_cast<double>(to.end()) / static_cast<double>(targets.rows());
            progress((from.first + fraction * from.count) / sources.rows());
        }
    }
}

}  // namespace mercer
