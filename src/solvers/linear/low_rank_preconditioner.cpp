#include "solvers/linear/low_rank_preconditioner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "ops/device/sharded_rows.hpp"
#include "solvers/linear/cholesky.hpp"

namespace mercer {
namespace {

/// At most `count` distinct rows, each with a chance in proportion to its weight: evenly spaced marks on their sum.
std::vector<Index> choose_pivots(std::span<const double> weights, double total, Index count, RandomBits& bits) {
    const double spacing = total / static_cast<double>(count);
    std::vector<Index> pivots;
    double sum = 0;
    double mark = spacing * uniform(bits);
    for (Index i = 0, passed = 0; i < std::ssize(weights) && passed < count; ++i) {
        sum += weights[i];
        if (mark < sum) pivots.push_back(i);
        while (mark < sum && passed < count) mark = spacing * (static_cast<double>(++passed) + uniform(bits));
    }
    return pivots;
}

template <class Void>
BasicMatrixView<Void> columns_of(BasicMatrixView<Void> view, Range columns) {
    return view.col_range(columns.first, columns.count);
}

}  // namespace

// Building costs about n rank², and a step n² times the columns if they are many, so the two balance at a multiple of
// √n.
Index LowRankPreconditioner::affordable_rank(const KernelSystem& system, Index columns) {
    constexpr double fraction_of_budget = 0.75;
    const auto n = static_cast<double>(system.size());
    const auto local_count = static_cast<double>(system.local_rows().count);
    const double by_time =
        std::max(columns > 1 ? 14.0 : 10.0, std::sqrt(static_cast<double>(columns) / 8)) * std::sqrt(n);
    // The factor takes rank values for each point, and its core twice rank².
    const double values =
        fraction_of_budget * static_cast<double>(system.vectors().backend().memory_budget()) / sizeof(double);
    const double by_memory = (std::sqrt(local_count * local_count + 8 * values) - local_count) / 4;
    // Past this size a step is mostly kernel values, and more memory buys few of them.
    constexpr double most_values = 4e9;
    return static_cast<Index>(system.ranks().min_of(std::min({by_time, by_memory, most_values / local_count, n})));
}

LowRankPreconditioner::LowRankPreconditioner(const KernelSystem& system, Index most_rank,
                                             const ProgressCallback& progress)
    : system_(system),
      vectors_(system.vectors()),
      ranks_(system.ranks()),
      parts_(vectors_.backend(), &ranks_),
      local_(system.local_rows()),
      root_noise_(vectors_.empty(system.size(), 1)) {
    factorise_kernel(most_rank, [&](double fraction) { progress(fraction / 2); });
    invert_core([&](double fraction) { progress((1 + fraction) / 2); });
}

void LowRankPreconditioner::factorise_kernel(Index most, const ProgressCallback& progress) {
    // A rest with this trace, in units of the noise, leaves CG a handful of steps.
    constexpr double negligible_trace = 10;
    constexpr Index first_block = 64;
    const Index n = system_.size();
    const double by_time =
        ranks_.min_of(vectors_.backend().operations_per_slice() / static_cast<double>(local_.count * (most + 1)));
    const Index widest = std::max(first_block, std::min<Index>(most / 6, static_cast<Index>(by_time)));
    storage_ = vectors_.empty(most, local_.count);
    Matrix rest = kernel_diagonal(vectors_, system_.kernel(), system_.local_points());
    RandomBits bits;
    while (true) {
        std::vector<double> weights = ranks_.gather(vectors_.values_of(rest));
        for (double& weight : weights) weight = std::max(weight, 0.0);
        const double trace = std::accumulate(weights.begin(), weights.end(), 0.0);
        require(std::isfinite(trace), "the kernel's values overflow; scale the features down");
        unexplained_ = trace / static_cast<double>(n);
        if (rank_ == 0) amplitude_ = unexplained_;
        if (rank_ == most || trace <= negligible_trace * system_.least_noise()) return;

        const Index first = rank_;
        const Index count = std::min(std::clamp(2 * rank_, first_block, widest), most - rank_);
        const double done = static_cast<double>(rank_) / static_cast<double>(most);
        const std::vector<Index> pivots = choose_pivots(weights, trace, count, bits);
        if (!add_pivots(pivots, rest.mutable_view(), staying_at(progress, done * done))) return;
        // Rows that were drawn twice leave a gap, which is not worth a round of its own.
        if (first + count == most) most = rank_;
    }
}

Matrix LowRankPreconditioner::rows_at(std::span<const Index> pivots, MatrixView local_rows) const {
    std::vector<Index> places;
    for (const Index pivot : pivots) {
        if (pivot >= local_.first && pivot < local_.end()) places.push_back(pivot - local_.first);
    }
    Matrix rows = vectors_.empty(std::ssize(places), local_rows.cols());
    if (!places.empty()) vectors_.backend().gather(local_rows, places, rows.mutable_view());
    return ranks_.is_alone() ? rows : vectors_.copy_of(all_rows(ranks_, vectors_.backend(), rows, "the factor"));
}

/// With R the pivots' rows of the rest, and C Cᵀ its own columns among them, the new rows of F are C⁻¹ R.
/// Their squares come off `rest`, its diagonal.
bool LowRankPreconditioner::add_pivots(std::span<const Index> pivots, MutableMatrixView rest,
                                       const ProgressCallback& progress) {
    const Index count = std::ssize(pivots);
    if (count == 0) return false;
    const MutableMatrixView added = storage_.mutable_view().row_range(rank_, count);
    system_.local_kernel_rows(rows_at(pivots, system_.local_points()), added, progress);
    if (rank_ > 0) {
        const Matrix known = rows_at(pivots, transposed(factor()));
        for_local_points(rank_, count, progress, [&](Range points) {
            vectors_.dense().multiply(-1, known, columns_of(factor(), points), 1, columns_of(added, points));
        });
    }

    // The jitter outweighs rounding where pivots nearly coincide. Only an indefinite kernel fails despite it.
    Matrix corner = rows_at(pivots, transposed(added));
    vectors_.combine(1, vectors_.filled(1, 1, 1e-11 * amplitude_), 1, diagonal_of(corner.mutable_view()));
    if (!ranks_.all(vectors_.dense().factorise(transposed(corner.mutable_view())))) return false;
    for_local_points(count, count, progress, [&](Range points) {
        const MutableMatrixView slice = columns_of(added, points);
        vectors_.dense().solve_triangular(transposed(corner.view()), false, slice);
        Matrix explained = vectors_.empty(1, points.count);
        vectors_.dense().column_dots(slice, slice, explained.mutable_view());
        vectors_.combine(-1, transposed(explained.view()), 1, rest.row_range(points.first, points.count));
    });
    rank_ += count;
    return true;
}

void LowRankPreconditioner::invert_core(const ProgressCallback& progress) {
    vectors_.apply(Rule::logarithm, system_.noise(), system_.noise(), root_noise_.mutable_view());
    log_determinant_ = vectors_.sums(root_noise_).front();
    vectors_.apply(Rule::root, system_.noise(), system_.noise(), root_noise_.mutable_view());
    if (rank_ == 0) return;
    Matrix core = vectors_.filled(rank_, rank_, 0);
    for_local_points(rank_, rank_, progress, [&](Range points) {
        const MutableMatrixView slice = columns_of(storage_.mutable_view().row_range(0, rank_), points);
        vectors_.apply(Rule::quotient, slice, columns_of(transposed(local_part(root_noise_.view())), points), slice);
        vectors_.dense().add_gram(1, slice, transposed(core.mutable_view()));
    });
    parts_.add_across_ranks(core.mutable_view());
    vectors_.combine(1, vectors_.filled(1, 1, 1), 1, diagonal_of(core.mutable_view()));
    const std::optional<Cholesky> factored = Cholesky::of(vectors_, core, staying_at(progress, 1));
    if (!factored) {
        // The noise is lost in the rounding of K.
        rank_ = 0;
        unexplained_ = amplitude_;
        return;
    }
    log_determinant_ += factored->log_determinant();
    core_ = factored->inverse_factor(staying_at(progress, 1));
}

// Woodbury: P⁻¹ = D^-½ (I - Gᵀ (I + G Gᵀ)⁻¹ G) D^-½.
void LowRankPreconditioner::solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const {
    vectors_.apply(Rule::quotient, in, root_noise_, out);
    if (rank_ > 0) {
        Matrix projected = vectors_.filled(rank_, out.cols(), 0);
        for_local_points(rank_, out.cols(), progress, [&](Range points) {
            vectors_.dense().multiply(1, columns_of(factor(), points),
                                      local_part(out).row_range(points.first, points.count), 1,
                                      projected.mutable_view());
        });
        parts_.add_across_ranks(projected.mutable_view());
        add_expanded(-1, solve_core(projected), out, progress);
        complete_shares(ranks_, vectors_.backend(), out);
    }
    vectors_.apply(Rule::quotient, out, root_noise_, out);
}

// A strip needs the whole of F in one place.
Preconditioner::AddInverseStrip LowRankPreconditioner::control_variate() const {
    if (!ranks_.is_alone() || unexplained_ > 0.05 * system_.least_noise()) return {};
    return [this](Range rows, double weight, MutableMatrixView out) { add_inverse_strip(rows, weight, out); };
}

void LowRankPreconditioner::add_inverse_strip(Range rows, double weight, MutableMatrixView out) const {
    const MatrixView local_roots = root_noise_.view().row_range(rows.first, rows.count);
    const MatrixView roots = transposed(root_noise_.view().row_range(rows.first, out.cols()));
    // The strip is scaled into the middle term's units and back, which takes no second one.
    vectors_.apply(Rule::product, out, local_roots, out);
    vectors_.apply(Rule::product, out, roots, out);
    vectors_.combine(weight, vectors_.filled(1, 1, 1), 1, diagonal_of(out.col_range(0, rows.count)));
    if (rank_ > 0) {
        const Matrix solved = solve_core(factor().col_range(rows.first, rows.count));
        vectors_.dense().multiply(-weight, transposed(solved.view()), factor().col_range(rows.first, out.cols()), 1,
                                  out);
    }
    vectors_.apply(Rule::quotient, out, local_roots, out);
    vectors_.apply(Rule::quotient, out, roots, out);
}

Matrix LowRankPreconditioner::solve_core(MatrixView in) const {
    return vectors_.product(transposed(core_.view()), vectors_.product(core_, in));
}

void LowRankPreconditioner::add_expanded(double weight, MatrixView in, MutableMatrixView out,
                                         const ProgressCallback& progress) const {
    for_local_points(rank_, in.cols(), progress, [&](Range points) {
        vectors_.dense().multiply(weight, transposed(columns_of(factor(), points)), in, 1,
                                  local_part(out).row_range(points.first, points.count));
    });
}

void LowRankPreconditioner::for_local_points(Index depth, Index columns, const ProgressCallback& progress,
                                             const std::function<void(Range)>& work) const {
    in_slices(vectors_.backend(), {0, local_.count}, operations_per_row(depth, columns), progress, work);
}

Matrix LowRankPreconditioner::draws(const WhiteNoise& white, const ProgressCallback& progress) const {
    Matrix drawn = white(system_.size());
    if (rank_ > 0) {
        add_expanded(1, white(rank_), drawn.mutable_view(), progress);
        complete_shares(ranks_, vectors_.backend(), drawn.mutable_view());
    }
    vectors_.apply(Rule::product, drawn, root_noise_, drawn.mutable_view());
    return drawn;
}

}  // namespace mercer
