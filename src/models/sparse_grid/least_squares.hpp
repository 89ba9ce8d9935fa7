#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/context_impl.hpp"
#include "mercer/sparse_grid.hpp"
#include "ops/sparse_grid/basis_matrix.hpp"

namespace mercer {

/// What is to be fitted.
struct GridTargets {
    Index columns = 1;
    /// At a row of X, scaled to at most 1 in size.
    std::function<double(Index row, Index column)> at;
    /// What 1 stands for.
    double unit = 1;
};

/// Rows that take part in a fit.
struct WeightedRows {
    std::vector<Index> list;     ///< Empty for all.
    std::vector<double> scales;  ///< The roots of their weights, at most 1. Empty if there are no weights.
    bool none = false;           ///< Whether this rank has no such row, whatever `list` says.

    SelectedRows of(MatrixView x) const { return {none ? x.row_range(0, 0) : x, list, scales}; }
};

/// A grid and its coefficients, points × columns, for the scaled targets.
struct GridSolution {
    SparseGrid grid;
    std::vector<double> coefficients = {};  ///< Points beyond its end have the coefficient 0.
    Index steps = 0;
    double residual = 0;
    bool converged = false;
};

/// The weighted squared error on fixed rows, of which each rank holds some, for any grid.
class GridLeastSquares {
public:
    GridLeastSquares(const Context::Impl& context, const Backends& devices, MatrixView x, WeightedRows rows,
                     std::span<const FeatureRange> ranges, const GridTargets& targets, bool recurring);

    /// Starts from the coefficients that `solution` has. `report` takes the fraction that is done.
    void solve(const SparseGridOptions& options, GridSolution& solution, const BasisMatrix::Report& report) const;
    double mean_squared_error(const GridSolution& solution) const;

private:
    double scale_of(Index chosen) const { return rows_.scales.empty() ? 1 : rows_.scales[chosen]; }

    const Context::Impl& context_;
    const Backend& backend_;
    const GridTargets& targets_;
    WeightedRows rows_;
    SelectedRows chosen_;
    BasisMatrix matrix_;
    double total_weight_ = 0;
};

/// Throws `OutOfMemory` unless each device has room to solve for this many points beside its rows.
void require_room_for_grid(const Backends& devices, double points, Index features, Index columns);

}  // namespace mercer
