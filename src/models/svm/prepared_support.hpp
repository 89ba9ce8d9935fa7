#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/context_impl.hpp"
#include "mercer/svm.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// A model's support vectors and coefficients as an operator, prepared for each device on first use.
class PreparedSupport {
public:
    /// Takes the float64 sums of some rows, on the device: for one group after another, one per column of weights.
    /// It may be called from several threads at once.
    using Use = std::function<void(const Backend& backend, Range rows, MatrixView sums)>;

    /// `owner` keeps `support` and `weights` alive. The groups are runs of support vectors that are summed apart.
    PreparedSupport(std::shared_ptr<const void> owner, const Support& support, MatrixView weights,
                    std::vector<Index> group_sizes);

    Workload workload(const Samples& x) const;
    /// Streams the rows of `x` past the support vectors, with a share of them for each device.
    void for_each_sums(const Context::Impl& context, const Samples& x, const Use& use) const;

private:
    /// Fills the sums of some rows.
    using Summer = std::function<void(Range rows, MutableMatrixView sums, const ProgressCallback&)>;

    const Kernel& kernel() const;
    bool runs_dense(const Samples& x) const;
    /// Whether the kernel is linear, and its weight vectors take little more memory than the model.
    bool is_primal() const;
    /// Whether there are so many columns of weights that stored kernel values and BLAS beat the fused loops.
    bool has_many_columns() const;
    /// The transposed weights on the device, or nothing if it is short of room.
    Matrix placed_weights(const Backend& backend) const;
    /// sums += the transpose of `values` times the weights of those support vectors.
    void add_weighted(const Backend& backend, MatrixView values, const Matrix& placed, Range vectors,
                      MutableMatrixView sums) const;

    Summer primal_summer(const Backend& backend, const Samples& x) const;
    Summer dense_summer(const Backend& backend, const Samples& x) const;
    Summer sparse_summer(const Backend& backend, const Samples& x, Index step) const;
    Summer precomputed_summer(const Backend& backend, MatrixView values, Index step) const;
    /// Runs of support vectors within one group, each with the group's first column of sums.
    std::vector<std::pair<Range, Index>> pieces(Index size) const;

    std::shared_ptr<const void> owner_;
    const Support& support_;
    MatrixView weights_;
    std::vector<Index> group_sizes_;

    mutable std::mutex mutex_;
    mutable std::optional<Matrix> primal_;  ///< A weight vector for each column of sums.
    mutable std::optional<Matrix> dense_;
    mutable std::optional<SparseMatrix> sparse_;
    mutable std::map<std::pair<std::string, DType>, PairOperator> operators_;
};

}  // namespace mercer
