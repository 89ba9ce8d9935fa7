#include "backends/cpu/regression/local_solves.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/device/blas.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {

void solve_by_lapack(int threads, const tasks::SolveLocalMatrices& task) {
    const SerialBlas blas;
    const Index k = task.matrices.k;
    const Index side = task.matrices.side();
    parallel_for(std::min(threads, SerialBlas::most_callers), task.matrices.targets, [&](Index target) {
        double* const values = task.values + task.matrices.column(target, 0);
        double* const weights = &task.weights.at<double>(target, 0);
        for (Index c = 0; c < k; ++c) {
            values[c * side + c] += task.noise_at(target, c);
            weights[c] = values[c * side + k];
        }
        const MutableMatrixView matrix(values, DType::float64, k, k, 1, side);
        double& variance = task.variances.at<double>(target, 0);
        variance = std::numeric_limits<double>::quiet_NaN();
        if (!blas.factorise(matrix)) return;
        blas.solve_triangular(matrix, false, {weights, k, 1});
        variance = std::max(values[side * side - 1] - std::inner_product(weights, weights + k, weights, 0.0), 0.0);
        blas.solve_triangular(matrix, true, {weights, k, 1});
    });
}

}  // namespace mercer::cpu
