#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/grid_points.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

// Least squares on a sparse grid. Features are mapped to [0, 1] by their training range, and clipped there. With
// B_ij = φ_i(x_j) and the sample weights W scaled to sum to 1, a fit solves (B W Bᵀ + alpha Λ) v = B W (y - m).
// Its answer is m + Σ v_i φ_i(x), where m is a regressor's weighted mean target, or else 0.

namespace mercer {

enum class GridPenalty : std::uint8_t {
    identity,  ///< Λ = 1
    level,     ///< Λ = 4^Σ(l - 1), which favours coarse points.
};

struct SparseGridOptions {
    /// The fit starts from all points with Σ(l - 1) < level, where level 0 counts as 1.
    Index level = 3;
    GridBasis basis = GridBasis::modified;
    double alpha = 1e-5;
    GridPenalty penalty = GridPenalty::identity;
    /// Each refinement adds the children of the `refine_points` points of largest |v| that lack one, and solves again.
    Index refinements = 0;
    Index refine_points = 10;
    /// At the end, childless points with |v| under this go, until none is left, and the rest are solved for again.
    double coarsen_threshold = 0;
    /// Holds out `validation_fraction` of the rows, which `seed` chooses, and keeps the grid that does best on them.
    /// Refinement stops after `n_iter_no_change` grids that do no better.
    bool early_stopping = false;
    double validation_fraction = 0.1;
    Index n_iter_no_change = 3;
    std::uint64_t seed = 0;
    /// Each solve ends at this residual, relative to the right-hand side, or after `max_iter` steps.
    double tol = 1e-6;
    Index max_iter = 10000;
    /// For a regressor. Without it m is 0, as in SG++, and the penalty then pulls the answers toward 0.
    bool center_y = true;
};

struct SparseGridRegressorOptions : SparseGridOptions {};
struct SparseGridClassifierOptions : SparseGridOptions {};

/// All that a model holds, as host arrays.
struct SparseGridParts {
    SparseGrid grid;
    std::vector<double> low;  ///< Each feature's training range.
    std::vector<double> high;
    /// A row for each point, in the precision of the training rows. There is one column, or from three classes one for
    /// each class.
    Matrix coefficients;
    std::vector<Label> classes;  ///< Ascending. A regressor has none.

    Index iterations = 0;  ///< Of all the solves.
    double residual = 0;   ///< The largest relative residual of these coefficients' columns.
    bool converged = true;
    /// With early stopping, the mean squared error on the held-out rows for each grid that was tried.
    std::vector<double> validation_errors;
    std::string device;                    ///< Where the fit ran, such as "cuda:0".
    std::optional<double> intercept = {};  ///< m, if the target was centred.
};

/// What the two models share. They are immutable, cheap to copy and safe to share between threads.
class SparseGridModel : public Parameterized {
public:
    const SparseGridParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

protected:
    SparseGridModel(SparseGridParts parts, bool classifies);

private:
    std::shared_ptr<const Impl> impl_;
};

class SparseGridRegressorModel : public SparseGridModel {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit SparseGridRegressorModel(SparseGridParts parts) : SparseGridModel(std::move(parts), false) {}
};

class SparseGridClassifierModel : public SparseGridModel {
public:
    explicit SparseGridClassifierModel(SparseGridParts parts) : SparseGridModel(std::move(parts), true) {}
};

SparseGridRegressorModel fit(const Context& context, MatrixView x, std::span<const double> targets,
                             const SparseGridRegressorOptions& options, std::span<const double> sample_weight = {});

/// Fits +1 for a class and -1 for the rest, for all classes in one solve. Of two classes, the second is +1.
SparseGridClassifierModel fit(const Context& context, MatrixView x, std::span<const Label> labels,
                              const SparseGridClassifierOptions& options, std::span<const double> sample_weight = {});

/// One column. It is float32 if `x` and the model both are, and lives where `x` does.
Matrix predict(const Context& context, const SparseGridRegressorModel& model, MatrixView x);

/// Likewise, with the columns of the coefficients.
Matrix decision_function(const Context& context, const SparseGridClassifierModel& model, MatrixView x);
std::vector<Label> predict(const Context& context, const SparseGridClassifierModel& model, MatrixView x);

}  // namespace mercer
