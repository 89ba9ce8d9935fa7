#include "ops/pairs/pair_operator.hpp"

#include <algorithm>
#include <tuple>

#include "core/checks.hpp"
#include "kernels/kernel_families.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/vectors.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/term_blocks.hpp"

namespace mercer {
namespace {

/// Checking, mapping and packing a point takes up to as long as this many of its kernel values.
constexpr Index pairs_per_preparation = 384;

/// Sums by stored blocks take this many sources at a time.
constexpr Index sources_per_block = 5 * TileLists::size;

/// Sources of one group within one chunk.
struct Part {
    Index group = 0;
    Range rows;  ///< Within the chunk.
    PackedPoints packed;
};

/// One factor of the kernel, ready for a chunk of targets against a chunk of sources.
struct PreparedFactor {
    const PointSet& set;
    KernelPlan plan;
    const std::vector<Part>& parts;
    Matrix coordinates;  ///< Of the targets.
    std::shared_ptr<const PackedPoints> targets;
};

using PreparedTerm = std::span<const PreparedFactor>;

/// The most rows, at `bytes` each, that fit half the budget, and the `in_slice` that take one slice of time.
Index rows_per_chunk(const Backend& backend, Index bytes, double in_slice) {
    const Index by_memory = backend.memory_budget() / 2 / bytes;
    if (by_memory == 0) {
        throw OutOfMemory(fmt::format("max_memory is {}, and this job needs about {}",
                                      readable_size(backend.memory_budget()), readable_size(3 * bytes)));
    }
    const double by_time = std::min(in_slice, 1e15);
    return std::min(by_memory, round_up(static_cast<Index>(by_time) + 1, TileLists::size));
}

/// With the sources down each block.
std::vector<FactorPair> pairs_of(PreparedTerm term, std::size_t part) {
    std::vector<FactorPair> pairs;
    for (const PreparedFactor& factor : term)
        pairs.push_back({factor.plan, factor.parts[part].packed, *factor.targets});
    return pairs;
}

/// By the product rule: each factor's gradient, weighed by the values of the others.
void add_gradients(const Backend& backend, PreparedTerm term, std::size_t part, MatrixView targets, MatrixView weights,
                   MutableMatrixView out) {
    const KernelOps& ops = backend.kernels();
    for (std::size_t f = 0; f < term.size(); ++f) {
        const Matrix cofactors = cofactors_of(backend, pairs_of(term, part), f);
        const PreparedFactor& factor = term[f];
        const PackedPoints& sources = factor.parts[part].packed;
        KernelPlan plan = factor.plan;
        plan.factor = term.front().plan.factor;
        for (Index r = 0; r < weights.cols(); ++r) {
            const MutableMatrixView gradients = out.col_range(r * targets.cols(), targets.cols());
            if (factor.set.features() == nullptr) {
                ops.add_gradients(plan, *factor.targets, sources, weights.col_range(r, 1), cofactors, gradients);
                continue;
            }
            Matrix derivatives = backend.scratch_matrix(DType::float64, targets.rows(), plan.features());
            backend.fill(derivatives.mutable_view(), 0);
            ops.add_gradients(plan, *factor.targets, sources, weights.col_range(r, 1), cofactors,
                              derivatives.mutable_view());
            backend.run(tasks::AddPulledBack{factor.set.features(), targets, derivatives, gradients});
        }
    }
}

void add_log_sums(const Backend& backend, Reduction reduction, PreparedTerm term, std::size_t part,
                  MatrixView log_weights, MutableMatrixView out) {
    const PreparedFactor& first = term.front();
    // The loop for a profile without a tail adds up plain weights, which lack the range of given logarithms.
    if (term.size() == 1 && (has_tail(first.plan.profile.shape) || reduction == Reduction::log_sum)) {
        backend.kernels().add_log_sums(first.plan, *first.targets, first.parts[part].packed, log_weights, out);
        return;
    }
    const Range rows = first.parts[part].rows;
    std::vector<tasks::AddLogSumsOfProducts::Factor> factors;
    for (const PreparedFactor& factor : term) {
        factors.push_back({factor.set.profile(), factor.coordinates,
                           factor.set.mapped_points().coordinates.view().row_range(rows.first, rows.count)});
    }
    const DeviceArray<tasks::AddLogSumsOfProducts::Factor> on_device(backend, factors);
    backend.run(tasks::AddLogSumsOfProducts{on_device.data(), on_device.size(), first.plan.factor, log_weights, out});
}

}  // namespace

Matrix prepared_weights(const Backend& backend, Reduction reduction, MatrixView weights, Index first_row) {
    Matrix given = backend.resident(weights, weights.dtype());
    if (given.view().empty()) return given;
    if (reduction == Reduction::log_sum_exp) {
        Matrix positive = backend.scratch_matrix(given.dtype(), given.rows(), given.cols());
        backend.run(tasks::PositiveParts{given, positive.mutable_view()});
        const Spread spread = backend.kernels().spread(positive, nullptr);
        require(spread.first_bad_row == Spread::no_row,
                "log_weights contains NaN or positive infinity, in the row with index {}",
                spread.first_bad_row == Spread::no_row ? 0 : first_row + spread.first_bad_row);
        require(spread.largest < 1e70, "log_weights must be under 1e35");
        return given;
    }
    const Spread spread = checked_spread(backend, given, nullptr, {"weights", first_row});
    if (reduction != Reduction::log_sum) return given;
    require(!spread.has_negative, "weights has a negative entry, and a logarithm needs none");
    const Vectors vectors(backend);
    Matrix logs = vectors.copy_of(given);
    vectors.apply(Rule::logarithm, logs, logs, logs.mutable_view());
    return logs;
}

bool same_points(MatrixView a, MatrixView b) {
    return a.data() == b.data() && a.dtype() == b.dtype() && a.rows() == b.rows() && a.cols() == b.cols() &&
           a.row_stride() == b.row_stride() && a.col_stride() == b.col_stride();
}

void on_device(const Backend& backend, MutableMatrixView out, bool keep_contents,
               const std::function<void(MutableMatrixView)>& work) {
    if (out.space() == backend.space()) {
        work(out);
        return;
    }
    Matrix staged = backend.scratch_matrix(out.dtype(), out.rows(), out.cols());
    if (keep_contents) backend.copy(out, staged.mutable_view());
    work(staged.mutable_view());
    backend.copy(staged, out);
}

/// Consecutive sources on the device, packed on demand for each plan that some targets call for.
class PairOperator::Chunk {
public:
    Chunk(const Backend& backend, const PairOperator& owner, Range local_rows)
        : rows(local_rows),
          points(backend.resident(owner.sources_.row_range(rows.first, rows.count), owner.dtype_)),
          sets(point_sets(backend, owner.factors_, points, owner.origin_.from_row(rows.first))) {
        Index group_first = 0;
        for (Index group = 0; group < std::ssize(owner.group_sizes_); ++group) {
            const Index first = std::max(group_first, rows.first);
            group_first += owner.group_sizes_[group];
            const Index end = std::min(group_first, rows.end());
            if (first < end) groups_.push_back({group, {first - rows.first, end - first}, {}});
        }
    }

    /// Each group, in runs of at most `most_rows`.
    const std::vector<Part>& parts(const Backend& backend, const PointSet& set, const KernelPlan& plan,
                                   Index most_rows) const {
        const std::scoped_lock lock(mutex_);
        const Key key(&set, plan.kind(), most_rows);
        if (const auto found = packed_.find(key); found != packed_.end()) return found->second;
        std::vector<Part> parts;
        for (const Part& group : groups_) {
            for (Index first = group.rows.first; first < group.rows.end(); first += most_rows) {
                const Range run = piece_at(first, most_rows, group.rows.end());
                const MatrixView run_points = set.mapped_points().coordinates.view().row_range(run.first, run.count);
                parts.push_back({group.group, run, backend.kernels().pack(plan, run_points, {run.count})});
            }
        }
        backend.finish();  // Another thread's queue may read them next.
        return packed_[key] = std::move(parts);
    }

    Range rows;
    Matrix points;
    std::vector<PointSet> sets;  ///< One per factor.

private:
    using Key = std::tuple<const PointSet*, decltype(KernelPlan().kind()), Index>;

    std::vector<Part> groups_;
    mutable std::mutex mutex_;
    mutable std::map<Key, std::vector<Part>> packed_;
};

/// A chunk of targets against a chunk of sources.
struct PairOperator::Slice {
    std::shared_ptr<const Chunk> sources;
    Range rows;
    Matrix points;
    std::vector<PreparedFactor> factors;

    PreparedTerm term(Range run) const { return std::span(factors).subspan(run.first, run.count); }
};

/// What a piece of work takes, beside the points.
struct PairOperator::Demand {
    Index columns = 0;  ///< Of sums in the making.
    Index bytes_per_target = 0;
    Index bytes_per_pair = 0;
    double passes = 1;  ///< Over the pairs, for each term.
    bool gradient = false;
    bool by_blocks = false;  ///< Whether sums pass through stored blocks of values.
};

PairOperator::PairOperator(Kernel kernel, MatrixView sources, const Origin& origin, DType dtype,
                           std::vector<Index> group_sizes)
    : kernel_(std::move(kernel)),
      factors_(kernel_),
      sources_(sources),
      origin_(origin),
      dtype_(dtype),
      group_sizes_(std::move(group_sizes)) {
    if (group_sizes_.empty()) group_sizes_.push_back(sources.rows());
}

void PairOperator::reduce(const Backend& backend, Reduction reduction, const Targets& targets, MatrixView weights,
                          MutableMatrixView out, const ProgressCallback& progress) const {
    if (const std::optional<double> multiple = linear_multiple(kernel_); multiple && reduction == Reduction::sum) {
        for (Index first = 0, column = 0; const Index size : group_sizes_) {
            const Matrix vectors = weight_vectors(backend, *multiple, sources_.row_range(first, size),
                                                  weights.row_range(first, size), origin_.from_row(first));
            write_products(backend, targets.points, targets.origin, vectors, out.col_range(column, weights.cols()));
            first += size;
            column += weights.cols();
        }
        return progress(1);
    }
    Demand demand{.columns = weights.cols(), .bytes_per_target = out.cols() * size_of(out.dtype())};
    if (reduction != Reduction::sum) demand.passes = 4 * static_cast<double>(std::max<Index>(weights.cols(), 1));
    if (reduction == Reduction::gradient) {
        demand.gradient = true;
        for (const KernelTerm& term : factors_.all) {
            demand.columns = std::max({demand.columns, sources_.cols(), feature_count(term, sources_.cols())});
        }
    }
    const bool wide = reduction == Reduction::sum && backend.kernels().stored_blocks_pay(dtype_, weights.cols()) &&
                      std::min(sources_.rows(), targets.points.rows()) >= sources_per_block;
    demand.by_blocks = wide || factors_.has_products();
    if (demand.by_blocks) {
        demand.bytes_per_target += std::min(sources_per_block, sources_.rows()) * block_bytes_per_pair +
                                   weights.cols() * size_of(DType::float64);
        // A value that is stored and read again costs as much as some in a fused loop.
        if (factors_.has_products()) demand.passes *= 16;
    }

    const auto lacks_tail = [](const KernelTerm& factor) {
        return !has_tail(row_of(factor.family()).profile(factor.parts.front()).profile.shape);
    };
    if (reduction == Reduction::log_sum_exp && std::ranges::any_of(factors_.all, lacks_tail)) demand.passes *= 16;

    // Each run of sources rounds the result once more, so a long stream of them is added up in float64.
    const Index run =
        std::min(sources_per_chunk(backend, demand), demand.by_blocks ? sources_per_block : sources_.rows());
    constexpr Index most_roundings = 16;
    if (out.dtype() == DType::float32 && sources_.rows() > most_roundings * run) {
        Matrix exact = out.space().is_host() ? Matrix(DType::float64, out.rows(), out.cols())
                                             : backend.scratch_matrix(DType::float64, out.rows(), out.cols());
        reduce(backend, reduction, targets, weights, exact.mutable_view(), progress);
        backend.copy(exact, out);
        backend.finish();
        return;
    }

    const Index width = out.cols() / std::ssize(group_sizes_);
    Matrix chunk_weights;
    for_each_slice(backend, targets, demand, progress, [&](const Slice& slice) {
        const Range sources = slice.sources->rows;
        if (slice.rows.first == 0) {
            chunk_weights = prepared_weights(backend, reduction, weights.row_range(sources.first, sources.count),
                                             origin_.row(sources.first));
        }
        const bool has_begun = sources.first > 0;
        on_device(backend, out.row_range(slice.rows.first, slice.rows.count), has_begun,
                  [&](MutableMatrixView results) {
                      if (!has_begun) backend.fill(results, is_logarithmic(reduction) ? -infinity : 0);
                      for (const Range factors : factors_.terms) {
                          const PreparedTerm term = slice.term(factors);
                          const PreparedFactor& first = term.front();
                          for (std::size_t p = 0; p < first.parts.size(); ++p) {
                              const Part& part = first.parts[p];
                              const MatrixView part_weights =
                                  chunk_weights.view().row_range(part.rows.first, part.rows.count);
                              const MutableMatrixView group_results = results.col_range(part.group * width, width);
                              if (reduction == Reduction::gradient) {
                                  add_gradients(backend, term, p, slice.points, part_weights, group_results);
                              } else if (is_logarithmic(reduction)) {
                                  add_log_sums(backend, reduction, term, p, part_weights, group_results);
                              } else if (wide || term.size() > 1) {
                                  add_term_sums(backend, pairs_of(term, p), part_weights, group_results);
                              } else {
                                  backend.kernels().add_sums(first.plan, *first.targets, part.packed, part_weights,
                                                             group_results, {});
                              }
                          }
                      }
                  });
    });
}

void PairOperator::matrix(const Backend& backend, const Targets& targets, MutableMatrixView out,
                          const ProgressCallback& progress) const {
    const KernelTerm& first = factors_.all.front();
    const bool plain = factors_.all.size() == 1 && first.factor == 1;
    // Terms that are added up, or may be computed in float64, pass through a block of their own.
    const bool direct = plain && feature_count(first, sources_.cols()) == 0;
    const Index local_bytes = direct ? 0 : factors_.has_products() ? block_bytes_per_pair : size_of(DType::float64);
    const Demand demand{.bytes_per_pair = (out.space() == backend.space() ? 0 : size_of(dtype_)) + local_bytes};

    for_each_slice(backend, targets, demand, progress, [&](const Slice& slice) {
        const Range sources = slice.sources->rows;
        if (sources.count == 0) return;
        const MutableMatrixView block =
            out.row_range(slice.rows.first, slice.rows.count).col_range(sources.first, sources.count);
        on_device(backend, block, false, [&](MutableMatrixView values) {
            if (const PreparedFactor& only = slice.factors.front(); plain && only.plan.dtype == dtype_) {
                backend.kernels().block(only.plan, *only.targets, only.parts.front().packed, values);
                return;
            }
            backend.fill(values, 0);
            for (const Range term : factors_.terms) {
                std::vector<FactorPair> pairs;
                for (const PreparedFactor& prepared : slice.term(term))
                    pairs.push_back({prepared.plan, *prepared.targets, prepared.parts.front().packed});
                add_term_block(backend, pairs, values);
            }
        });
    });
}

Index PairOperator::sources_per_chunk(const Backend& backend, const Demand& demand) const {
    const double pair_cost = demand.passes * operations_per_pair(kernel_, sources_.cols(), demand.columns);
    const double pairs_per_slice = operations_per_slice(backend, kernel_, sources_.cols(), dtype_) / pair_cost;
    return rows_per_chunk(backend, bytes_per_point(backend, kernel_, dtype_, sources_.cols(), demand.columns),
                          pairs_per_slice / pairs_per_preparation);
}

void PairOperator::for_each_slice(const Backend& backend, const Targets& targets, const Demand& demand,
                                  const ProgressCallback& progress,
                                  const std::function<void(const Slice&)>& work) const {
    const Index source_count = sources_.rows();
    const Index target_count = targets.points.rows();
    const double pair_cost = demand.passes * operations_per_pair(kernel_, sources_.cols(), demand.columns);
    const Index point_bytes = bytes_per_point(backend, kernel_, dtype_, sources_.cols(), demand.columns);
    const double per_slice = operations_per_slice(backend, kernel_, sources_.cols(), dtype_);
    const Index source_step = sources_per_chunk(backend, demand);
    const Index half_budget = backend.memory_budget() / 2;
    const bool keep_sources = source_count <= half_budget / point_bytes;
    const bool keep_targets = targets.recurring && !demand.gradient && !demand.by_blocks &&
                              source_count <= source_step &&
                              target_count <= half_budget / (point_bytes + demand.bytes_per_target);

    // With no sources there is still one round, which checks the targets and writes their results.
    for (Index first_source = 0; first_source < std::max<Index>(source_count, 1); first_source += source_step) {
        const Range sources = piece_at(first_source, source_step, source_count);
        const std::shared_ptr<const Chunk> prepared = chunk(backend, sources, keep_sources);
        Index target_step =
            rows_per_chunk(backend, point_bytes + demand.bytes_per_target + sources.count * demand.bytes_per_pair,
                           per_slice / (static_cast<double>(sources.count + pairs_per_preparation) * pair_cost));
        // A block should stay in the processor's cache, or fill the GPU.
        if (demand.by_blocks) {
            target_step = std::min(target_step, TileLists::size * (backend.space().is_host() ? backend.threads() : 44));
        }
        for (Index first_target = 0; first_target < target_count; first_target += target_step) {
            const Range rows = piece_at(first_target, target_step, target_count);
            work(*slice(backend, prepared, targets, rows, demand, keep_targets));
            backend.finish();
            const double fraction = static_cast<double>(rows.end()) / static_cast<double>(target_count);
            progress(source_count == 0 ? fraction : (sources.first + fraction * sources.count) / source_count);
        }
    }
}

std::shared_ptr<const PairOperator::Slice> PairOperator::slice(const Backend& backend,
                                                               const std::shared_ptr<const Chunk>& sources,
                                                               const Targets& targets, Range rows, const Demand& demand,
                                                               bool keep) const {
    const auto make = [&] {
        const MatrixView view = targets.points.row_range(rows.first, rows.count);
        const bool are_sources = !demand.by_blocks && group_sizes_.size() == 1 &&
                                 same_points(view, sources_.row_range(sources->rows.first, sources->rows.count));
        Slice made{sources, rows, are_sources ? sources->points : backend.resident(view, dtype_), {}};
        for (const PointSet& set : sources->sets) {
            const MappedPoints points =
                are_sources ? set.mapped_points() : set.map(backend, made.points, targets.origin.from_row(rows.first));
            const KernelPlan plan = demand.gradient ? set.gradient_plan() : set.plan(backend, points);
            const std::vector<Part>& parts =
                sources->parts(backend, set, plan, demand.by_blocks ? sources_per_block : sources->rows.count);
            made.factors.push_back({set, plan, parts, points.coordinates,
                                    are_sources ? std::shared_ptr<const PackedPoints>(sources, &parts.front().packed)
                                                : std::make_shared<const PackedPoints>(
                                                      backend.kernels().pack(plan, points.coordinates, {rows.count}))});
        }
        if (keep) backend.finish();
        return std::make_shared<const Slice>(std::move(made));
    };
    return keep ? kept_slices_.get(rows, make) : make();
}

std::shared_ptr<const PairOperator::Chunk> PairOperator::chunk(const Backend& backend, Range rows, bool keep) const {
    const auto make = [&] { return std::make_shared<const Chunk>(backend, *this, rows); };
    return keep ? kept_chunks_.get(rows, make) : make();
}

}  // namespace mercer
