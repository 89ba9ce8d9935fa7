#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/range_cache.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer {

/// Called between slices of work with the fraction that is done. It may throw to stop the work.
using ProgressCallback = std::function<void(double)>;

/// What is made of the kernel values of one target, for R weight columns and d features.
enum class Reduction : std::uint8_t {
    sum,          ///< R values: Σ_i weights(i, r) k(sources_i, target).
    log_sum,      ///< R values: their logarithms.
    log_sum_exp,  ///< The same, where the weights are given as their logarithms.
    gradient,     ///< R d values: their derivatives by the target.
};

constexpr bool is_logarithmic(Reduction reduction) {
    return reduction == Reduction::log_sum || reduction == Reduction::log_sum_exp;
}

/// A kernel bound to its sources, for any targets, of any size and wherever the arrays live.
///
/// Sources and targets pass through one device in chunks that fit the memory budget and take a fraction of a
/// second. If all the sources fit they stay there, prepared, from one call to the next. Threads may share an
/// operator; every call must pass a back end for the same device.
class PairOperator {
public:
    struct Targets {
        MatrixView points;
        Origin origin;
        /// Whether to keep them prepared too, if they fit. Every call that says so must pass the same points.
        bool recurring = false;
    };

    /// `sources` must outlive the operator. `group_sizes` cuts them into runs that are reduced apart.
    PairOperator(Kernel kernel, MatrixView sources, const Origin& origin, DType dtype,
                 std::vector<Index> group_sizes = {});

    /// Fills row j of `out`, which is contiguous, with target j's values for one group after another.
    void reduce(const Backend& backend, Reduction reduction, const Targets& targets, MatrixView weights,
                MutableMatrixView out, const ProgressCallback& progress) const;

    /// out(j, i) = k(targets_j, sources_i), for an operator of one group. The rows of `out` are contiguous.
    void matrix(const Backend& backend, const Targets& targets, MutableMatrixView out,
                const ProgressCallback& progress) const;

private:
    class Chunk;
    struct Slice;
    struct Demand;

    Index sources_per_chunk(const Backend& backend, const Demand& demand) const;
    void for_each_slice(const Backend& backend, const Targets& targets, const Demand& demand,
                        const ProgressCallback& progress, const std::function<void(const Slice&)>& work) const;
    std::shared_ptr<const Slice> slice(const Backend& backend, const std::shared_ptr<const Chunk>& sources,
                                       const Targets& targets, Range rows, const Demand& demand, bool keep) const;
    std::shared_ptr<const Chunk> chunk(const Backend& backend, Range rows, bool keep) const;

    Kernel kernel_;
    Factors factors_;
    MatrixView sources_;
    Origin origin_;
    DType dtype_;
    std::vector<Index> group_sizes_;

    mutable RangeCache<Chunk> kept_chunks_;
    mutable RangeCache<Slice> kept_slices_;
};

/// Checked weights on the device, as a reduction's loops take them: for a log-sum, as their logarithms. `first_row` is
/// for error messages.
Matrix prepared_weights(const Backend& backend, Reduction reduction, MatrixView weights, Index first_row);

/// Whether two views are of the very same points.
bool same_points(MatrixView a, MatrixView b);

/// Runs `work` on a device view of `out`, through a copy if `out` lives elsewhere.
void on_device(const Backend& backend, MutableMatrixView out, bool keep_contents,
               const std::function<void(MutableMatrixView)>& work);

}  // namespace mercer
