#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "mercer/kernel.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/svm/kernel_rows.hpp"

namespace mercer {

/// This rank's training rows under a kernel. They can be sent as bundles, and paired with the bundles of other ranks.
/// They are prepared on the device when the first sum needs them.
class RowShard {
public:
    /// Row i is row rows[i] of `x`. The back end and the arrays of `x` must outlive the shard.
    RowShard(const Backend& backend, Kernel kernel, const RowsView& x, std::vector<Index> rows, DType dtype);

    const Backend& backend() const { return *backend_; }
    DType dtype() const { return dtype_; }
    Index count() const { return std::ssize(rows_); }
    /// An upper bound on the size of a kernel value among these rows. Throws for NaN and infinity.
    double largest_value() const;

    RowShard subset(std::span<const Index> places) const;
    RowBundle copy(std::span<const Index> places) const;
    /// All the rows of a bundle, which must outlive them, under the same kernel and in this order.
    std::unique_ptr<KernelRows> rows_of(const RowBundle& bundle, std::span<const Index> order) const;

    /// out(j) += Σ_i weights[i] k(sources_i, row j), where `out` is on the device. `poll` may throw to stop it.
    void add_sums(const RowBundle& sources, std::span<const double> weights, MutableMatrixView out,
                  const std::function<void()>& poll) const;

    class Targets;

private:
    std::vector<Index> rows_at(std::span<const Index> places) const;
    std::shared_ptr<Targets> prepare() const;

    const Backend* backend_;
    Kernel kernel_;
    RowsView x_;
    std::vector<Index> rows_;
    DType dtype_;
    mutable std::shared_ptr<Targets> targets_;
};

}  // namespace mercer
