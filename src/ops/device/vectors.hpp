#pragma once

#include <span>
#include <vector>

#include "core/communicator.hpp"
#include "math/element_rules.hpp"
#include "ops/device/backend.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer {

/// Everyday work on float64 matrices in one device's memory, whose columns are a solver's vectors.
class Vectors {
public:
    /// `rows` joins the ranks that share the rows of the vectors. Null if each rank holds them whole.
    explicit Vectors(const Backend& backend, const Communicator* rows = nullptr) : backend_(&backend), rows_(rows) {}

    /// For vectors that every rank holds whole. Their inner products pass through `ranks` all the same, so that
    /// ranks whose rounding differs still take the same steps.
    static Vectors in_step(const Backend& backend, const Communicator& ranks) {
        Vectors vectors(backend);
        vectors.copies_ = &ranks;
        return vectors;
    }

    const Backend& backend() const { return *backend_; }
    const DenseOps& dense() const { return backend_->dense(); }
    /// The same device, for vectors that concern no other rank.
    Vectors whole() const { return Vectors(*backend_); }

    Matrix empty(Index rows, Index cols) const { return backend_->scratch_matrix(DType::float64, rows, cols); }
    Matrix filled(Index rows, Index cols, double value) const;
    /// `view` may have any type, and be on the host.
    Matrix copy_of(MatrixView view) const;
    /// Some rows of a view, of which there is one at least.
    Matrix rows_of(MatrixView view, std::span<const Index> rows) const;
    Matrix column_of(std::span<const double> values) const;
    /// The elements, row by row, on the host.
    std::vector<double> values_of(MatrixView view) const;

    /// Σ_i a(i, r) b(i, r) over all ranks, for each r.
    std::vector<double> dots(MatrixView a, MatrixView b) const;
    /// The sum of those.
    double dot(MatrixView a, MatrixView b) const;
    /// Σ_i a(i, r) over all ranks.
    std::vector<double> sums(MatrixView a) const { return dots(a, {}); }
    /// Replaces each rank's part of a sum over rows by the total.
    void add_across_ranks(std::span<double> parts) const;
    void add_across_ranks(MutableMatrixView parts) const;

    /// out = factor × x + keep × out.
    void combine(double factor, MatrixView x, double keep, MutableMatrixView out) const;
    /// out(:, r) = factors[r] x(:, r) + keeps[r] out(:, r).
    void combine_columns(std::span<const double> factors, MatrixView x, std::span<const double> keeps,
                         MutableMatrixView out) const;
    /// out = rule(a, b) + keep × out, where an input of one row or column is repeated.
    void apply(Rule rule, MatrixView a, MatrixView b, MutableMatrixView out, double keep = 0) const;
    Matrix product(MatrixView a, MatrixView b) const;

private:
    const Backend* backend_;
    const Communicator* rows_;
    const Communicator* copies_ = nullptr;
};

}  // namespace mercer
