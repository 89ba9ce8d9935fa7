#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ops/device/backend.hpp"
#include "ops/sparse_grid/basis_ops.hpp"

namespace mercer {

/// A grid's functions, which each device prepares on first use. Safe to share between threads.
class Basis {
public:
    explicit Basis(const SparseGrid& grid, std::span<const double> gains = {}, BasisForm form = BasisForm::fastest)
        : plan_(std::make_shared<const BasisPlan>(grid, gains, form)) {}

    const BasisPlan& plan() const { return *plan_; }
    const PreparedBasis& on(const Backend& backend, DType dtype) const;

private:
    std::shared_ptr<const BasisPlan> plan_;
    mutable std::mutex mutex_;
    mutable std::map<std::pair<std::string, DType>, std::shared_ptr<const PreparedBasis>> prepared_;
};

/// Some rows of `x`, which is on the host or on the device. The spans are on the host.
struct SelectedRows {
    MatrixView x;
    std::span<const Index> list = {};     ///< Empty for all.
    std::span<const double> scales = {};  ///< One for each chosen row, or empty for 1.

    Index count() const { return list.empty() ? x.rows() : std::ssize(list); }
    Index row(Index chosen) const { return list.empty() ? chosen : list[chosen]; }
};

/// Throws `InvalidArgument`, naming the row, at NaN or infinity.
std::vector<FeatureRange> feature_ranges(const Backend& backend, const SelectedRows& rows);

/// B_pj = scale_j × φ_p(x_j) for fixed rows and any `Basis`. It is never stored.
///
/// The devices split the rows. Each uses half of its budget, and keeps its share if that fits. Otherwise the share
/// passes through in chunks at every product, on several streams. Matrices with a row for each point are float64, on
/// the first device. The rows must outlive this object.
class BasisMatrix {
public:
    /// Takes the fraction of a product that is done, on the calling thread, and may throw.
    using Report = std::function<void(double)>;
    /// Fills a host matrix with the values at some of the chosen rows. Several threads may call it at once.
    using RowValues = std::function<void(Range, MutableMatrixView)>;

    struct Options {
        DType dtype = DType::float64;
        Index columns = 1;
        /// For one product, nothing is kept, and the rows are checked as `feature_ranges` does.
        bool recurring = true;
    };

    BasisMatrix(const Backends& devices, const SelectedRows& rows, std::span<const FeatureRange> ranges,
                Options options);

    /// values = Bᵀ v, on the host or where the rows are.
    void evaluate(const Basis& basis, MatrixView v, MutableMatrixView values, const Report& report) const;
    /// sums = factor × B values
    void accumulate(const Basis& basis, const RowValues& values, double factor, MutableMatrixView sums,
                    const Report& report) const;
    /// sums = factor × B Bᵀ v
    void multiply(const Basis& basis, MatrixView v, double factor, MutableMatrixView sums, const Report& report) const;

private:
    /// What one host thread does.
    struct Share {
        std::shared_ptr<const Backend> backend;
        Range rows;
        DeviceArray<FeatureRange> ranges;
        Matrix packed;  ///< Empty unless the rows are kept.
    };
    using SliceWork = std::function<void(Range rows, MatrixView packed)>;
    using ShareSum = std::function<void(const Share&, MutableMatrixView sums, const Report&)>;

    Backends workers() const;
    Index chunk_rows(const Backend& backend) const;
    void pack(const Share& share, Range rows, MutableMatrixView packed) const;
    void for_each_slice(const Share& share, const Basis& basis, const Report& report, const SliceWork& work) const;
    /// `v` where every share can read it.
    Matrix published(MatrixView v) const;
    void add_up(const ShareSum& add, MutableMatrixView sums, const Report& report) const;

    SelectedRows rows_;
    Options options_;
    std::vector<Share> shares_;
};

}  // namespace mercer
