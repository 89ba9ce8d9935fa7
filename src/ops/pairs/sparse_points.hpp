#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "math/features.hpp"
#include "math/sparse_pairs.hpp"
#include "mercer/kernel.hpp"
#include "mercer/sparse.hpp"
#include "ops/pairs/term_geometry.hpp"

namespace mercer {

/// A kernel for sparse rows. Measuring each feature from its value at 0 changes no distance, and keeps zeros zero.
class SparseKernel {
public:
    struct Factor {
        TermGeometry geometry;
        double multiple = 1;
        /// What becomes of an entry: `per_entry` features for each column, or for all columns alike.
        std::vector<Feature> features;
        Index per_entry = 1;
    };

    SparseKernel(const Backend& backend, const Kernel& kernel, Index cols);

    const std::vector<Factor>& factors() const { return factors_; }
    /// The run of factors that each term multiplies.
    const std::vector<Range>& terms() const { return terms_; }
    Index features_per_entry() const;
    /// An upper bound on the kernel within `x`. Throws `InvalidArgument` for an entry that the kernel cannot take.
    double largest_value(const SparseView& x) const;

private:
    std::vector<Factor> factors_;
    std::vector<Range> terms_;
};

/// Some sparse rows under a kernel, which like `x` must outlive them. They go to the device when first used, in the
/// order that their side of a block needs. Threads may share them; every call must pass a back end for one device.
class SparsePoints {
public:
    SparsePoints(const SparseKernel& kernel, const SparseView& x, std::vector<Index> rows);

    static constexpr Index bytes_per_row(Index entries) { return 32 * entries + 16; }

    Index count() const { return std::ssize(rows_); }
    /// out(i, j) = k(this_i, others_j).
    void block(const Backend& backend, const SparsePoints& others, MutableMatrixView out) const;
    /// out(j) += Σ_i weights(i) k(sources_i, this_j), under a linear kernel with this multiple.
    void add_linear_sums(const Backend& backend, double multiple, const SparsePoints& sources, MatrixView weights,
                         MutableMatrixView out) const;

private:
    struct Placed {
        std::once_flag once;
        std::vector<SparseLists> factors;
        std::vector<std::shared_ptr<void>> memory;
    };

    const std::vector<SparseLists>& lists(const Backend& backend, bool by_feature) const;

    const SparseKernel* kernel_;
    SparseView x_;
    std::vector<Index> rows_;
    std::unique_ptr<std::array<Placed, 2>> placed_ = std::make_unique<std::array<Placed, 2>>();
};

}  // namespace mercer
