#include "solvers/smo/active_set.hpp"

#include <algorithm>

namespace mercer {

ActiveSet::ActiveSet(const DualState& state) {
    const DualBatch& batch = state.batch();
    const DualLayout& layout = state.layouts().front();
    const DualStatus& status = state.status().front();
    Matrix all(DType::float64, 3 * state.variables(), 1);
    for (Index i = 0; double* array : {batch.bounds, batch.gradient, batch.coefficients}) {
        state.backend().copy(state.column(array),
                             all.mutable_view().row_range(i++ * state.variables(), state.variables()));
    }
    const MatrixView arrays(&all.view().at<double>(0, 0), 3, state.variables());

    const double per_violation = 1 / status.violation();
    for (int v = 0; v < layout.variables(); ++v) {
        const smo::Extremes group = status.extremes[batch.groups == 2 ? layout.side(v) : 0];
        const smo::Depth depth(arrays(1, v), arrays(2, v), arrays(0, v), group, per_violation);
        if (depth.value >= smo::Depth::settled) continue;
        variables.push_back(v);
        rows.push_back(layout.row(v));
        ++segments[layout.side(v)].count;
    }
    segments[1].first = segments[0].count;
    terms = Matrix(DType::float64, 3, std::ssize(variables));
    for (Index i = 0; i < 3 * terms.cols(); ++i) {
        terms.mutable_view().at<double>(i / terms.cols(), i % terms.cols()) =
            arrays(i / terms.cols(), variables[i % terms.cols()]);
    }
    coefficients.assign(&arrays.at<double>(2, 0), &arrays.at<double>(2, 0) + arrays.cols());
}

DualStatus ActiveSet::status_within(const DualStatus& whole) {
    // What is set aside drifts meanwhile, so a shrunk problem only brings its violation down to this fraction.
    constexpr double reduction = 0.05;
    return {whole.extremes, std::max(whole.goal, reduction * whole.violation()), whole.steps, whole.most_steps};
}

}  // namespace mercer
