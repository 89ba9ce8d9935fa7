#include "solvers/linear/kernel_system.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "kernels/tabulated_profile.hpp"
#include "ops/approximate/approximate_sum.hpp"
#include "ops/device/sharded_rows.hpp"
#include "solvers/linear/cholesky.hpp"

namespace mercer {
namespace {

/// What the far tiles may add up to, relative to the largest sum of magnitudes.
double far_tolerance(DType dtype) { return promised_accuracy(dtype) / 10; }

std::vector<Index> landmark_order(Index size) {
    RandomBits bits;
    return random_order(size, bits);
}

}  // namespace

KernelSystem::KernelSystem(std::shared_ptr<const Backend> backend, std::shared_ptr<const Communicator> ranks,
                           const Kernel& kernel, MatrixView points, std::span<const double> noise)
    : devices_{std::move(backend)},
      // With fewer points than ranks, each works alone.
      ranks_(points.rows() >= ranks->size() ? std::move(ranks) : std::make_shared<const Communicator>()),
      vectors_(Vectors::in_step(*devices_.front(), *ranks_)),
      kernel_(kernel),
      points_(vectors_.copy_of(points)),
      noise_(vectors_.column_of(noise)),
      least_noise_(std::ranges::min(noise)),
      rows_(kernel, points_, {"X"}, DType::float64),
      rows_of_share_(kernel, local_points(), {"X", local_rows().first}, DType::float64),
      product_(kernel, local_points(), points_, true) {
    require(!kernel.impl().has_family(Family::epanechnikov) && !kernel.impl().has_family(Family::tophat),
            "{} is not positive definite; choose a Gaussian or Matérn kernel", readable_text(kernel));
}

void KernelSystem::apply(DType dtype, MatrixView in, MutableMatrixView out, const ProgressCallback& progress,
                         std::optional<double> far_error) const {
    const auto multiply = [&](MutableMatrixView sums) {
        if (far_error) {
            approximate_sum(vectors_.backend(), kernel_, {local_points(), {"X", local_rows().first}}, points_, in, sums,
                            {far_tolerance(dtype), *far_error}, progress, SumMethod::tiles);
        } else {
            product_.reduce(devices_, Reduction::sum, in, sums, progress);
        }
    };
    const MutableMatrixView local_out = out.row_range(local_rows().first, local_rows().count);
    if (dtype == DType::float64) {
        multiply(local_out);
    } else {
        Matrix low_precision = vectors_.backend().scratch_matrix(dtype, local_out.rows(), local_out.cols());
        multiply(low_precision.mutable_view());
        vectors_.backend().copy(low_precision, local_out);
    }
    complete_shares(*ranks_, vectors_.backend(), out);
    vectors_.apply(Rule::product, noise_, in, out, 1);
}

bool KernelSystem::far_tiles_pay(DType dtype, double far_error, Index columns, const ProgressCallback& progress) const {
    // Lists of tiles balance the load less evenly than all pairs, which for one column on a CPU use each value twice.
    const bool is_symmetric = columns == 1 && ranks_->is_alone() && vectors_.backend().space().is_host();
    return near_fraction(dtype, far_error, progress) < (is_symmetric ? 0.5 : 0.8);
}

double KernelSystem::near_fraction(DType dtype, double far_error, const ProgressCallback& progress) const {
    return near_tile_fraction(vectors_.backend(), kernel_, points_, {far_tolerance(dtype), far_error},
                              [&] { progress(0); });
}

// With random signs for weights, the error of a sum is about the norm of that row of the matrix's error.
bool KernelSystem::suits_float32(const ProgressCallback& progress) const {
    constexpr double fraction_of_noise = 0.03;
    const Backend& backend = vectors_.backend();
    if (!(backend.kernels().spread(points_, nullptr).largest < 1e30)) return false;
    const MatrixView targets = points().row_range(0, std::min<Index>(size(), 128));
    const Matrix signs = random_signs(vectors_, size(), 1, 0);
    Matrix exact = vectors_.empty(targets.rows(), 1);
    Matrix error = vectors_.empty(targets.rows(), 1);
    rows_.reduce(backend, Reduction::sum, {targets, {"X"}}, signs, exact.mutable_view(), progress);
    PairOperator(kernel_, points_, {"X"}, DType::float32)
        .reduce(backend, Reduction::sum, {targets, {"X"}}, signs, error.mutable_view(), progress);
    vectors_.combine(-1, exact, 1, error.mutable_view());
    return std::sqrt(vectors_.dot(error, error) / static_cast<double>(targets.rows())) <=
           fraction_of_noise * least_noise_;
}

void KernelSystem::kernel_rows(MatrixView targets, MutableMatrixView out, const ProgressCallback& progress) const {
    rows_.matrix(vectors_.backend(), {targets, {"X"}}, out, progress);
}

void KernelSystem::local_kernel_rows(MatrixView targets, MutableMatrixView out,
                                     const ProgressCallback& progress) const {
    (ranks_->is_alone() ? rows_ : rows_of_share_).matrix(vectors_.backend(), {targets, {"X"}}, out, progress);
}

Matrix KernelSystem::stored(const ProgressCallback& progress) const {
    // A sum or a multiple of kernels passes through working memory, which strips keep small.
    const Index strip = divide_up(vectors_.dense().panel_width(), 8);
    Matrix matrix = vectors_.empty(size(), size());
    for (Index first = 0; first < size(); first += strip) {
        const Index count = piece_at(first, strip, size()).count;
        kernel_rows(points().row_range(first, count), matrix.mutable_view().row_range(first, count), progress);
    }
    vectors_.combine(1, noise_, 1, diagonal_of(matrix.mutable_view()));
    return matrix;
}

double KernelSystem::amplitude() const { return mean_variance(vectors_, kernel_, points_); }

Matrix KernelSystem::shuffled() const {
    std::vector<Index> order = landmark_order(size());
    std::ranges::reverse(order);
    return vectors_.rows_of(points_, order);
}

std::shared_ptr<const KernelSystem> KernelSystem::landmarks(Index count) const {
    const double jitter = 1e-10 * amplitude();
    const std::vector<Index> order = landmark_order(size());
    return std::make_shared<const KernelSystem>(devices_.front(), std::make_shared<const Communicator>(), kernel_,
                                                vectors_.rows_of(points_, std::span(order).first(count)),
                                                std::span(&jitter, 1));
}

Matrix KernelSystem::nystrom_features(MatrixView rows, Index rank, const ProgressCallback& progress) const {
    if (rank == 0) return {};
    const std::shared_ptr<const KernelSystem> chosen = landmarks(rank);
    const std::optional<Cholesky> factor = Cholesky::of(vectors_.whole(), chosen->stored(progress), progress);
    if (ranks_->any(!factor) || !factor) return {};
    Matrix features = vectors_.empty(rows.rows(), rank);
    chosen->kernel_rows(rows, features.mutable_view(), progress);
    factor->solve_half(false, transposed(features.mutable_view()), progress);
    return features;
}

Matrix kernel_diagonal(const Vectors& vectors, const Kernel& kernel, MatrixView points) {
    const std::vector<KernelTerm>& terms = kernel.impl().terms;
    const auto at = [&](double squared_norm) {
        double sum = 0;
        for (const KernelTerm& term : terms) {
            double product = term.factor;
            for (const BasicKernel& part : term.parts) {
                const double inner = part.gamma * squared_norm + part.coef0;
                if (part.family == Family::linear) product *= squared_norm;
                if (part.family == Family::polynomial) product *= integer_power(inner, part.degree);
                if (part.family == Family::sigmoid) product *= std::tanh(inner);
                if (part.family == Family::radial) product *= (*part.table)(0);
            }
            sum += product;
        }
        return sum;
    };
    if (!kernel.impl().has_part(&BasicKernel::is_dot_product)) return vectors.filled(points.rows(), 1, at(0));
    std::vector<double> values = vectors.whole().dots(transposed(points), transposed(points));
    std::ranges::transform(values, values.begin(), at);
    return vectors.column_of(values);
}

double mean_variance(const Vectors& vectors, const Kernel& kernel, MatrixView points) {
    if (points.rows() == 0) return 0;
    return vectors.sums(kernel_diagonal(vectors, kernel, points)).front() / static_cast<double>(points.rows());
}

Matrix random_signs(const Vectors& vectors, Index rows, Index cols, std::uint64_t seed) {
    RandomBits bits(seed);
    std::vector<double> signs(rows * cols);
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < signs.size(); ++i, word >>= 1) {
        if (i % 64 == 0) word = bits();
        signs[i] = 2 * static_cast<double>(word & 1) - 1;
    }
    return vectors.copy_of(MatrixView(signs.data(), rows, cols));
}

Matrix random_normals(const Vectors& vectors, Index rows, Index cols, RandomBits& bits) {
    std::vector<double> normals(rows * cols);
    for (double& value : normals) value = standard_normal(bits);
    return vectors.copy_of(transposed(MatrixView(normals.data(), cols, rows)));
}

}  // namespace mercer
