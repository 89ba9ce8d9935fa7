#include "ops/pairs/symmetric_blocks.hpp"

#include <algorithm>
#include <cmath>

#include "ops/device/dense_ops.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/term_blocks.hpp"

namespace mercer {
namespace {

/// A block of this side stays in a processor's shared cache.
constexpr Index longest_run = 3 * TileLists::size;

}  // namespace

// A GPU's fused sums have their second product on the tensor cores, which BLAS in float32 does not.
bool SymmetricBlocks::suits(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype,
                            Index columns) {
    const Index bytes = points.rows() * bytes_per_point(backend, kernel, dtype, points.cols(), 0) +
                        longest_run * longest_run * (size_of(dtype) + block_bytes_per_pair);
    return backend.space().is_host() && !linear_multiple(kernel) && bytes <= backend.memory_budget() / 2 &&
           operations_per_pair(kernel, points.cols(), 0) >= static_cast<double>(std::max<Index>(columns, 64));
}

Index SymmetricBlocks::kept_bytes(Index points, DType dtype) {
    return points * (points + std::min(points, longest_run)) / 2 * size_of(dtype);
}

SymmetricBlocks::SymmetricBlocks(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype,
                                 bool keeps)
    : points_(backend.resident(points, dtype)),
      factors_(kernel),
      sets_(point_sets(backend, factors_, points_, {"X"})),
      keeps_(keeps) {
    for (Index first = 0; first < points.rows(); first += longest_run)
        runs_.push_back(piece_at(first, longest_run, points.rows()));
    for (const PointSet& set : sets_) {
        PackedFactor& factor = packed_.emplace_back(PackedFactor{set.plan(backend, set.mapped_points()), {}});
        for (const Range run : runs_) {
            const MatrixView coordinates = set.mapped_points().coordinates.view().row_range(run.first, run.count);
            factor.runs.push_back(backend.kernels().pack(factor.plan, coordinates, {run.count}));
        }
    }
}

void SymmetricBlocks::apply(const Backend& backend, MatrixView weights, MutableMatrixView out,
                            const ProgressCallback& progress) {
    const DType dtype = points_.dtype();
    const Index side = runs_.front().count;
    const Matrix rounded = backend.resident(weights, dtype);
    Matrix passing = backend.scratch_matrix(dtype, keeps_ ? 0 : side, side);
    Matrix sums = backend.scratch_matrix(dtype, side, weights.cols());
    const auto add = [&](MatrixView block, Range targets, Range sources) {
        const MutableMatrixView part = sums.mutable_view().row_range(0, targets.count);
        backend.dense().multiply(1, block, rounded.view().row_range(sources.first, sources.count), 0, part);
        backend.add_scaled(part, 1, out.row_range(targets.first, targets.count));
    };

    backend.fill(out, 0);
    const std::size_t count = runs_.size();
    for (std::size_t a = 0, done = 0; a < count; ++a) {
        for (std::size_t b = a; b < count; ++b, ++done) {
            const bool is_new = done >= kept_.size();
            if (keeps_ && is_new) kept_.push_back(backend.scratch_matrix(dtype, runs_[a].count, runs_[b].count));
            const MutableMatrixView block((keeps_ ? kept_[done] : passing).mutable_view().data(), dtype, runs_[a].count,
                                          runs_[b].count, runs_[b].count, 1, backend.space());
            if (is_new) compute(backend, a, b, block);
            add(block, runs_[a], runs_[b]);
            if (a != b) add(transposed(block), runs_[b], runs_[a]);
            progress(2 * static_cast<double>(done + 1) / static_cast<double>(count * (count + 1)));
        }
        backend.finish();
    }
}

void SymmetricBlocks::compute(const Backend& backend, std::size_t a, std::size_t b, MutableMatrixView block) const {
    if (const PackedFactor& only = packed_.front();
        packed_.size() == 1 && only.plan.factor == 1 && only.plan.dtype == block.dtype()) {
        backend.kernels().block(only.plan, only.runs[a], only.runs[b], block);
        return;
    }
    backend.fill(block, 0);
    for (const Range term : factors_.terms) {
        std::vector<FactorPair> pairs;
        for (const PackedFactor& factor : std::span(packed_).subspan(term.first, term.count))
            pairs.push_back({factor.plan, factor.runs[a], factor.runs[b]});
        add_term_block(backend, pairs, block);
    }
}

}  // namespace mercer
