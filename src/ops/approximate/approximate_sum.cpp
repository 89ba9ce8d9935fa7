#include "ops/approximate/approximate_sum.hpp"

#include <algorithm>

#include "ops/approximate/gauss_transform.hpp"
#include "ops/approximate/tile_sum.hpp"
#include "ops/device/tasks.hpp"

// Half of the memory budget holds a chunk of targets and one of sources, and the rest a grid or lists of tiles.
// Each decaying term and chunk of sources gets an equal share of the tolerance, and measures it against its own sums
// of |w|, which are no larger than those of the whole.

namespace mercer {
namespace {

struct ChunkRows {
    Index targets;
    Index sources;
};

ChunkRows chunk_rows(const Backend& backend, const Kernel& kernel, MatrixView targets, MatrixView sources,
                     MatrixView out) {
    // Points, weights and sums are there twice: as they came, and sorted.
    const Index bytes = 2 * bytes_per_point(backend, kernel, out.dtype(), sources.cols(), out.cols()) +
                        2 * out.cols() * Index{sizeof(double)} + SpatialOps::sort_bytes_per_point;
    // A pass over a chunk cannot be stopped, and takes about as long as this many kernel values for each point.
    constexpr double pairs_per_pass = 32;
    const double by_time =
        backend.operations_per_slice() / (pairs_per_pass * operations_per_pair(sources.cols(), out.cols()));
    const Index both = std::min(backend.memory_budget() / 2 / bytes, 2 * static_cast<Index>(by_time));
    const Index source_rows = std::min(sources.rows(), std::max(both / 2, both - targets.rows()));
    if (source_rows == 0) return {0, 0};
    const auto even = [](Index count, Index most) { return divide_up(count, divide_up(count, most)); };
    return {even(targets.rows(), std::max<Index>(both - source_rows, 1)), even(sources.rows(), source_rows)};
}

double exact_cost(Index targets, Index sources, Index dims, Index columns) {
    return static_cast<double>(targets) * static_cast<double>(sources) * operations_per_pair(dims, columns);
}

/// Whether sorting would add little to the exact sum, should it turn out to gain nothing.
bool worth_sorting(const Backend& backend, ChunkRows rows, Index dims, Index columns) {
    constexpr double most_waste = 0.25;
    const SortingCost cost = backend.spatial().cost();
    return cost.per_call + cost.per_point * static_cast<double>(rows.targets + rows.sources) <
           most_waste * exact_cost(rows.targets, rows.sources, dims, columns);
}

/// A chunk of one side on the device.
struct Chunk {
    Chunk(const Backend& backend, MatrixView all, Range rows, DType dtype, const Origin& whole)
        : values(backend.resident(all.row_range(rows.first, rows.count), dtype)), origin(whole.from_row(rows.first)) {}

    Matrix values;
    Origin origin;
};

/// Whether the distance between two boxes bounds its values.
bool can_be_cut_off(const KernelTerm& term) {
    return term.parts.front().falls_from_one() && term.family() != Family::chi2;
}

/// One term over a chunk of targets and a chunk of sources, with the method chosen for it.
class TermSum {
public:
    TermSum(const Backend& backend, const KernelTerm& term, const Chunk& targets, const Chunk& sources,
            MatrixView weights, SumTolerance tol, std::optional<SumMethod> preferred, const std::function<void()>& poll)
        : backend_(backend),
          sources_(backend, term, sources.values, sources.origin),
          targets_(sources_.map(backend, targets.values, targets.origin)),
          weights_(weights) {
        if (!can_be_cut_off(term)) return;
        sorted_.emplace(backend, sources_.unguarded_plan(backend, targets_), sources_.profile(), targets_.coordinates,
                        sources_.mapped_points().coordinates, weights, tol, poll);
        if (sorted_->can_be_bounded()) choose(*sorted_, preferred);
        if (method() == SumMethod::exact) sorted_.reset();
    }
    TermSum(const TermSum&) = delete;
    TermSum& operator=(const TermSum&) = delete;

    SumMethod method() const {
        if (transform_) return SumMethod::gauss_transform;
        return tiles_ ? SumMethod::tiles : SumMethod::exact;
    }

    /// The tiles' cost over that of all pairs, or 1 under another method.
    double tile_fraction() const {
        if (!tiles_ || !sorted_) return 1;
        return tiles_->cost() /
               exact_cost(targets_.coordinates.rows(), weights_.rows(), sorted_->plan.dims, weights_.cols());
    }

    void add_to(MutableMatrixView sums, const ProgressCallback& progress) const {
        if (!sorted_) {
            add_exact_sums(backend_, sources_.plan(backend_, targets_), targets_.coordinates,
                           sources_.mapped_points().coordinates, weights_, sums, progress);
            return;
        }
        Matrix in_order = backend_.scratch_matrix(DType::float64, sums.rows(), sums.cols());
        backend_.fill(in_order.mutable_view(), 0);
        if (transform_) transform_->add_to(backend_, in_order.mutable_view(), progress);
        if (tiles_) tiles_->add_to(backend_, in_order.mutable_view(), progress);
        backend_.run(tasks::ScatterAddRows{in_order, sorted_->targets.order.data(), sums});
    }

private:
    /// Keeps at most one of the Gauss transform and the tiles.
    void choose(const SortedSum& sum, std::optional<SumMethod> preferred) {
        const Index spare_bytes = backend_.memory_budget() / 2;
        const std::optional<GaussTransform> transform = GaussTransform::plan(sum, spare_bytes);
        const TileSum& tiles = tiles_.emplace(sum, spare_bytes);
        if (preferred == SumMethod::tiles) return;

        // Lists of tiles balance the load less evenly than all pairs do.
        constexpr double list_overhead = 1.2;
        const double by_tiles = list_overhead * tiles.cost();
        const double exact = exact_cost(sum.targets.points.rows(), weights_.rows(), sum.plan.dims, weights_.cols());
        if (transform &&
            (preferred == SumMethod::gauss_transform || transform->cost(backend_) < std::min(by_tiles, exact)))
            transform_ = transform;
        if (transform_ || exact <= by_tiles) tiles_.reset();
    }

    const Backend& backend_;
    PointSet sources_;
    MappedPoints targets_;
    MatrixView weights_;
    std::optional<SortedSum> sorted_;
    std::optional<GaussTransform> transform_;
    std::optional<TileSum> tiles_;
};

/// Returns the methods used, or none if it leaves the whole sum to the exact operator.
std::set<SumMethod> sum_by_chunks(const Backend& backend, const Kernel& kernel, const PairOperator::Targets& given,
                                  MatrixView sources, MatrixView weights, MutableMatrixView out, SumTolerance tol,
                                  const ProgressCallback& progress, std::optional<SumMethod> preferred) {
    const MatrixView targets = given.points;
    const Factors factors(kernel);
    const std::vector<KernelTerm>& terms = factors.all;
    const Index decaying = std::ranges::count_if(terms, can_be_cut_off);
    if (decaying == 0 || factors.has_products() || sources.empty() || out.empty() || preferred == SumMethod::exact)
        return {};
    const ChunkRows step = chunk_rows(backend, kernel, targets, sources, out);
    if (step.sources == 0 || !(preferred || worth_sorting(backend, step, sources.cols(), out.cols()))) return {};

    constexpr double loosest_tol = 0.5;
    const Index source_chunks = divide_up(sources.rows(), step.sources);
    const auto shares = static_cast<double>(decaying * source_chunks);
    const SumTolerance fraction(std::min(tol.relative, loosest_tol) / shares, tol.absolute / shares);
    const Index parts = divide_up(targets.rows(), step.targets) * source_chunks * std::ssize(terms);
    Index parts_done = 0;
    const auto report = [&](double of_part) { progress((parts_done + of_part) / parts); };

    std::set<SumMethod> used;
    for (Index first_target = 0; first_target < targets.rows(); first_target += step.targets) {
        const Range to = piece_at(first_target, step.targets, targets.rows());
        const Chunk target_chunk(backend, targets, to, out.dtype(), given.origin);
        Matrix sums = backend.scratch_matrix(DType::float64, to.count, out.cols());
        backend.fill(sums.mutable_view(), 0);
        for (Index first_source = 0; first_source < sources.rows(); first_source += step.sources) {
            const Range from = piece_at(first_source, step.sources, sources.rows());
            const Chunk source_chunk(backend, sources, from, out.dtype(), {"sources"});
            const Chunk weight_chunk(backend, weights, from, weights.dtype(), {"weights"});
            checked_spread(backend, weight_chunk.values, nullptr, weight_chunk.origin);
            for (const KernelTerm& term : terms) {
                const TermSum sum(backend, term, target_chunk, source_chunk, weight_chunk.values, fraction, preferred,
                                  [&] { report(0); });
                if (parts == 1 && sum.method() == SumMethod::exact) return {};  // That one can use symmetry.
                sum.add_to(sums.mutable_view(), report);
                used.insert(sum.method());
                ++parts_done;
            }
        }
        backend.copy(sums, out.row_range(to.first, to.count));
    }
    backend.finish();
    progress(1);
    return used;
}

}  // namespace

std::set<SumMethod> approximate_sum(const Backend& backend, const Kernel& kernel, const PairOperator::Targets& targets,
                                    MatrixView sources, MatrixView weights, MutableMatrixView out, SumTolerance tol,
                                    const ProgressCallback& progress, std::optional<SumMethod> preferred) {
    std::set<SumMethod> used = sum_by_chunks(backend, kernel, targets, sources, weights, out, tol, progress, preferred);
    if (!used.empty()) return used;
    PairOperator(kernel, sources, {"sources"}, out.dtype())
        .reduce(backend, Reduction::sum, targets, weights, out, progress);
    return {SumMethod::exact};
}

double near_tile_fraction(const Backend& backend, const Kernel& kernel, MatrixView points, SumTolerance tol,
                          const std::function<void()>& poll) {
    const Index n = points.rows();
    const Factors factors(kernel);
    if (factors.has_products() || points.cols() > HilbertCurve::most_axes) return 1;
    Matrix ones = backend.scratch_matrix(points.dtype(), n, 1);
    const ChunkRows step = chunk_rows(backend, kernel, points, points, ones);
    if (std::min(step.targets, step.sources) < n || !worth_sorting(backend, step, points.cols(), 1)) return 1;

    backend.fill(ones.mutable_view(), 1);
    const Chunk all(backend, points, {0, n}, points.dtype(), {"X"});
    double total = 0;
    for (const KernelTerm& term : factors.all)
        total += TermSum(backend, term, all, all, ones, tol, SumMethod::tiles, poll).tile_fraction();
    return total / static_cast<double>(factors.all.size());
}

}  // namespace mercer
