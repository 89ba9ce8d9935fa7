#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/device/backend.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {

class Kernel;
struct SparseView;

/// What a planner must know of some `KernelRows`.
struct RowCosts {
    DType dtype = DType::float64;  ///< Of kernel values.
    Index dims = 0;                ///< The multiply-adds of one value, beside its profile.
    Index held_bytes = 0;
    Index bytes_per_chosen_row = 0;
    /// Whether a sum is one fused loop. If not, it passes through blocks of values.
    bool fuses_sums = false;
    /// Whether a sum passes through a weight vector, and so costs about as much as the values of one row.
    bool is_linear = false;
    /// The slowest that any factor of a value is computed in.
    DType arithmetic = DType::float64;
};

/// Some of the rows, ready to be paired with others.
struct ChosenRows {
    virtual ~ChosenRows() = default;

    Index count = 0;
    std::vector<PackedPoints> packed;  ///< For dense rows: one for each factor of the kernel.
};

/// Training rows under a kernel, on one device, whatever their form: dense, sparse or known only by their values.
class KernelRows {
public:
    using Choice = std::unique_ptr<const ChosenRows>;

    virtual ~KernelRows() = default;

    virtual RowCosts costs() const = 0;
    /// An upper bound on the size of a kernel value.
    virtual double largest_value() const = 0;
    /// Null unless every value comes straight from this plan, with no memory beside the block that takes it.
    virtual const KernelPlan* only_plan() const { return nullptr; }

    /// The rows `first` + rows.list[i], or `first` + i. They are of use while this lives.
    virtual Choice choose(const Backend& backend, RowChoice rows, Index first) const = 0;
    /// out(i, j) = k(a_i, b_j), in the type of `costs`. `a` should have at most `rows_per_block` rows.
    virtual void block(const Backend& backend, const ChosenRows& a, const ChosenRows& b,
                       MutableMatrixView out) const = 0;
    /// out(j) += Σ_i weights(i) k(sources_i, targets_j), with the same limit on `sources` unless sums are fused.
    virtual void add_sums(const Backend& backend, const ChosenRows& targets, const ChosenRows& sources,
                          MatrixView weights, MutableMatrixView out) const;
    /// A set of these rows alone. The list is on the host, and the result must not outlive this.
    virtual std::unique_ptr<KernelRows> subset(const Backend& backend, std::span<const Index> rows) const = 0;
};

/// The part of the budget that blocks being computed may take, where there is no `only_plan`.
inline constexpr double block_fraction = 0.125;

/// How many rows of `columns` values fit that part, and a slice of time.
Index rows_per_block(const Backend& backend, Index columns, Index dims, DType dtype);

// Row i of each set below is row order[i] of `x`, which must outlive it. They throw for NaN and infinity.

std::unique_ptr<KernelRows> dense_rows(const Backend& backend, const Kernel& kernel, MatrixView x,
                                       std::span<const Index> order, DType dtype);
std::unique_ptr<KernelRows> sparse_rows(const Backend& backend, const Kernel& kernel, const SparseView& x,
                                        std::span<const Index> order, DType dtype);
/// `x` is the square matrix of kernel values.
std::unique_ptr<KernelRows> precomputed_rows(const Backend& backend, MatrixView x, std::span<const Index> order,
                                             DType dtype);

}  // namespace mercer
