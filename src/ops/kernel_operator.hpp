#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/point_set.hpp"

namespace mercer {

/// Called between slices of work with the share that is done. It may throw to stop the work.
using ProgressCallback = std::function<void(double)>;

/// A kernel bound to its sources, for any targets, of any size and wherever the arrays live.
///
/// Sources and targets pass through the device in chunks that fit the memory budget and take a fraction of a
/// second. If all the sources fit they stay there, prepared, from one call to the next. Threads may share an
/// operator; every call must pass a back end for the same device.
class KernelOperator {
public:
    /// `sources` and their `name` must outlive the operator. `group_sizes` cuts them into runs that are summed apart.
    KernelOperator(Kernel kernel, MatrixView sources, std::string_view name, DType dtype,
                   std::vector<Index> group_sizes = {});

    /// out(j, g R + r) = Σ weights(i, r) k(sources_i, targets_j) over the sources i of group g, for R columns.
    /// `out` is contiguous.
    void sum(const Backend& backend, MatrixView targets, MatrixView weights, MutableMatrixView out,
             const Origin& origin, const ProgressCallback& progress) const;

    /// out(j, i) = k(targets_j, sources_i), for an operator of one group. The rows of `out` are contiguous.
    void matrix(const Backend& backend, MatrixView targets, MutableMatrixView out, const Origin& origin,
                const ProgressCallback& progress) const;

private:
    class Chunk;
    struct Slice;

    void for_each_slice(const Backend& backend, MatrixView targets, Index weight_columns, bool stores_pairs,
                        const Origin& origin, const ProgressCallback& progress,
                        const std::function<void(const Slice&)>& work) const;
    std::shared_ptr<const Chunk> chunk(const Backend& backend, Range rows, bool keep) const;

    Kernel kernel_;
    MatrixView sources_;
    std::string_view name_;
    DType dtype_;
    std::vector<Index> group_sizes_;

    mutable std::mutex mutex_;
    mutable std::map<std::pair<Index, Index>, std::shared_ptr<const Chunk>> kept_;
};

}  // namespace mercer
