#include "models/float32_copy.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/kernel_impl.hpp"
#include "models/host_rows.hpp"
#include "ops/device/vectors.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {
namespace {

/// The mean of each rank's first rows. Any point among the rows would remove their offset.
std::vector<double> centre_of(const Vectors& vectors, const Communicator& ranks, MatrixView first_rows) {
    std::vector<double> centre(first_rows.cols());
    if (!first_rows.empty()) centre = vectors.sums(vectors.copy_of(first_rows));
    ranks.sum(centre);
    const auto count = static_cast<double>(ranks.total(first_rows.rows()));
    for (double& value : centre) value /= count;
    return centre;
}

/// Whether float32 has the range for the rows' squares and the kernel's multiples, and rounding moves no row by over a
/// thousandth of a length scale.
bool float32_serves(const Kernel& kernel, double largest_square) {
    const auto in_range = [](double value) { return value > 1e-20 && value < 1e20; };
    const double least_scale = 1e3 * 0x1p-24 * std::sqrt(largest_square);
    const auto is_too_fine = [&](const BasicKernel& part) {
        if (part.is_dot_product() || part.is_for_histograms() || part.family == Family::constant) return false;
        return std::ranges::min(part.scale) < least_scale ||
               (part.family == Family::periodic && std::ranges::min(part.period) < least_scale);
    };
    return in_range(largest_square) && std::ranges::all_of(kernel.impl().terms, in_range, &KernelTerm::factor) &&
           !kernel.impl().has_part(is_too_fine);
}

}  // namespace

std::optional<Matrix> float32_copy(const Backend& backend, const Communicator& ranks, const Kernel& kernel,
                                   MatrixView x) {
    const Vectors vectors(backend);
    constexpr Index most_values_at_once = 1 << 22;
    const Index step =
        std::min(rows_at_once(backend, x.cols() * Index{sizeof(double)}), divide_up(most_values_at_once, x.cols()));
    std::vector<double> centre(x.cols());
    if (!kernel.impl().has_part(
            [](const BasicKernel& part) { return part.is_dot_product() || part.is_for_histograms(); }))
        centre = centre_of(vectors, ranks, x.row_range(0, std::min({x.rows(), step, Index{1024}})));
    const Matrix offset = vectors.copy_of(MatrixView(centre.data(), 1, x.cols()));

    const bool fits = x.rows() * x.cols() * size_of(DType::float32) <= backend.memory_budget() / 8;
    Matrix copy =
        fits ? backend.scratch_matrix(DType::float32, x.rows(), x.cols()) : Matrix(DType::float32, x.rows(), x.cols());
    double largest_square = 0;
    for (Index first = 0; first < x.rows() && std::isfinite(largest_square); first += step) {
        const Index count = piece_at(first, step, x.rows()).count;
        Matrix rows = vectors.copy_of(x.row_range(first, count));
        vectors.combine(-1, offset, 1, rows.mutable_view());
        const Spread spread = backend.kernels().spread(rows, nullptr);
        largest_square = spread.first_bad_row == Spread::no_row ? std::max(largest_square, spread.largest) : infinity;
        backend.copy(rows, copy.mutable_view().row_range(first, count));
    }
    if (!float32_serves(kernel, ranks.max_of(largest_square))) return std::nullopt;
    return copy;
}

}  // namespace mercer
