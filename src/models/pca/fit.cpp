#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/finite_rows.hpp"
#include "models/float32_copy.hpp"
#include "models/input_checks.hpp"
#include "models/pca/centred_kernel.hpp"
#include "models/pca/kernel_pca.hpp"
#include "models/regression/fit.hpp"
#include "models/results.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "solvers/eigen/block_lanczos.hpp"
#include "solvers/linear/kernel_system.hpp"

namespace mercer {
namespace {

/// The largest eigenpairs of the centred kernel matrix.
struct Spectrum {
    LanczosResult found;
    std::vector<double> means;
    double rounding = 0;  ///< An eigenvalue within this of 0 is 0.
};

class Eigenproblem {
public:
    Eigenproblem(const Context::Impl& context, const KernelPcaOptions& options, MatrixView x)
        : context_(context),
          options_(options),
          kernel_(options.input == KernelPcaInput::precomputed ? std::nullopt : std::optional(options.kernel)),
          rows_(x.rows()),
          count_(std::min(options.components.value_or(rows_), rows_)),
          pair_cost_(kernel_ && !linear_multiple(*kernel_) ? operations_per_pair(*kernel_, x.cols(), 0) : 0),
          backend_(context.backend_for(
              {.operations = operations(), .space = x.space(), .float64_fraction = float64_fraction(x)})),
          vectors_(*backend_) {}

    const Backend& backend() const { return *backend_; }
    Index count() const { return count_; }

    /// For finite rows. The result has `count` pairs or more.
    Spectrum solve(MatrixView x) const { return is_direct() ? diagonalise(x) : iterate(x); }

private:
    /// The columns beyond those wanted widen the gap to the rest of the spectrum, on which convergence depends.
    Index least_width() const { return round_up(std::max<Index>({count_ + count_ / 8, count_ + 4, 16}), 8); }

    /// Where computing the values costs more than using them, a wider block saves products for little.
    Index width() const {
        constexpr double values_per_column = 6;
        const auto by_cost = static_cast<Index>(options_.stores_matrix ? 0 : pair_cost_ / values_per_column);
        const Index by_memory = backend_->memory_budget() / 2 / lanczos_bytes(1);
        const Index by_size = rows_ / (4 * lanczos_basis_size(1));
        return std::max(least_width(), std::min({by_cost, by_memory, by_size, 4 * least_width()}) / 8 * 8);
    }

    /// The basis, its products, and the blocks in hand.
    Index lanczos_bytes(Index width) const {
        return rows_ * (2 * lanczos_basis_size(width) + 6 * width) * Index{sizeof(double)};
    }

    /// Whether the matrix is no larger than the basis and its products would be.
    bool is_direct() const { return rows_ <= 2 * lanczos_basis_size(least_width()); }

    double operations() const {
        constexpr double usual_products = 6;
        const auto n = static_cast<double>(rows_);
        if (is_direct()) return n * n * (pair_cost_ + 4 * n);
        const bool visits_pairs = pair_cost_ > 0 || !kernel_;
        const auto columns = static_cast<double>(least_width());
        // Loading the GPU's libraries takes several times as long as starting it.
        return usual_products * n * (visits_pairs ? n * (pair_cost_ + columns) : 50 * columns * columns) / 4;
    }

    /// The values of a kernel that grows with the points could overflow float32.
    bool may_use_float32() const { return kernel_ && kernel_->impl().falls_from_one(); }

    /// The basis is float64, as are the last products for float64 rows.
    double float64_fraction(MatrixView x) const {
        if (is_direct() || !may_use_float32()) return 1;
        return x.dtype() == DType::float32 ? 0.1 : 0.5;
    }

    /// A precomputed matrix brings the rounding of its own type.
    DType given_precision(MatrixView x) const { return kernel_ ? DType::float64 : x.dtype(); }

    Spectrum diagonalise(MatrixView x) const {
        require_room(*backend_, 3 * rows_ * rows_ * Index{sizeof(double)},
                     fmt::format("finding {} components of {} rows, unlike a few,", count_, rows_));
        CentredKernel matrix(*backend_, kernel_, x, {});
        Matrix stored = matrix.stored([&](double fraction) { context_.report("computing the kernel", fraction); });
        context_.report("diagonalising", 0);
        Eigenpairs pairs = largest_eigenpairs(vectors_, std::move(stored), count_);
        const double rounding = matrix.rounding(given_precision(x), pairs.values.front());
        return {{.pairs = std::move(pairs), .converged = true}, matrix.means(), rounding};
    }

    /// Float32 rows get float32 kernel values. Where those prove too coarse for the least eigenvalue that is wanted,
    /// float64 goes on from their result. Where float64 is slow, float64 rows start likewise, and always go on.
    Spectrum iterate(MatrixView x) const {
        require_room(*backend_, lanczos_bytes(least_width()), fmt::format("finding {} components", count_));
        const double tol = options_.tol > 0 ? options_.tol : x.dtype() == DType::float32 ? 1e-4 : 1e-6;
        const Index most = options_.max_iterations.value_or(300);
        const Matrix start = random_signs(vectors_, rows_, width(), options_.seed);
        const auto finish = [&](const Spectrum& first) {
            Spectrum second = iterate_in(DType::float64, x, first.found.pairs.vectors, tol,
                                         std::max<Index>(most - first.found.products, 1));
            second.found.products += first.found.products;
            return second;
        };
        if (x.dtype() == DType::float32 && may_use_float32()) {
            Spectrum first = iterate_in(DType::float32, x, start, tol, most);
            const bool is_fine_enough = first.rounding <= tol * std::abs(first.found.pairs.values[count_ - 1]);
            return is_fine_enough || !first.found.converged ? first : finish(first);
        }
        // A stored matrix is computed once whatever the steps.
        if (kernel_ && may_use_float32() && backend_->has_slow_float64() && !options_.stores_matrix && most > 1) {
            if (const std::optional<Matrix> rounded = float32_copy(*backend_, *context_.communicator, *kernel_, x))
                return finish(iterate_in(DType::float32, *rounded, start, tol / 2, most - 1));
        }
        return iterate_in(DType::float64, x, start, tol, most);
    }

    Spectrum iterate_in(DType dtype, MatrixView x, MatrixView start, double tol, Index most) const {
        CentredKernel matrix(*backend_, kernel_, x, {dtype, start.cols(), options_.stores_matrix});
        double done = 0;
        const auto product = [&](MatrixView in, MutableMatrixView out) {
            matrix.apply(in, out, [&](double) { context_.report("finding components", done); });
        };
        const DType precision = dtype == DType::float32 ? dtype : given_precision(x);
        const LanczosOptions settings{
            .count = count_,
            .tol = tol,
            .max_products = most,
            .noise = [&](double largest) { return matrix.rounding(precision, largest); },
            .on_step = [&](double residual) { done = std::max(done, fraction_done({&residual, 1}, tol)); }};
        LanczosResult found = block_lanczos(vectors_, product, start, settings);
        const double rounding = settings.noise(found.pairs.values.front());
        return {std::move(found), matrix.means(), rounding};
    }

    const Context::Impl& context_;
    const KernelPcaOptions& options_;
    std::optional<Kernel> kernel_;
    Index rows_;
    Index count_;
    double pair_cost_;  ///< Of computing a value, or 0 if products compute none.
    std::shared_ptr<const Backend> backend_;
    Vectors vectors_;
};

/// Sets those that are lost in rounding to 0, by scikit-learn's bounds, and refuses one that is clearly negative.
std::vector<double> cleaned(std::vector<double> eigenvalues, double rounding, bool converged) {
    const double largest = std::max(eigenvalues.front(), 0.0);
    const double allowed = std::max(1e-5 * largest, 100 * rounding);
    const auto negative = std::ranges::find_if(eigenvalues, [&](double value) { return value < -allowed; });
    if (negative != eigenvalues.end() && converged) {
        throw InvalidArgument(fmt::format(
            "the kernel is not positive semidefinite: eigenvalue {} of its centred matrix is {:.3g}, beside a largest "
            "of {:.3g}; ask for fewer components, or choose another kernel",
            negative - eigenvalues.begin() + 1, *negative, eigenvalues.front()));
    }
    for (double& value : eigenvalues) value = value > std::max(1e-12 * largest, rounding) ? value : 0;
    return eigenvalues;
}

/// Makes the largest entry of each column positive.
void fix_signs(MutableMatrixView columns) {
    std::vector<double> extremes(columns.cols());
    for (Index i = 0; i < columns.rows(); ++i) {
        for (Index r = 0; r < columns.cols(); ++r) {
            if (std::abs(columns(i, r)) > std::abs(extremes[r])) extremes[r] = columns(i, r);
        }
    }
    for (Index i = 0; i < columns.rows(); ++i) {
        for (Index r = 0; r < columns.cols(); ++r) columns.at<double>(i, r) *= extremes[r] < 0 ? -1 : 1;
    }
}

void learn_inverse(const Context& context, double alpha, KernelPcaParts& parts) {
    require(!parts.eigenvalues.empty(), "every eigenvalue is 0, so there is no component to learn an inverse from");
    Matrix components = training_components(parts);
    if (parts.input == KernelPcaInput::directions) components = directions_of(context.impl(), components, "X");
    const KernelRidgeModel ridge =
        train(context, components, parts.points, {.kernel = parts.kernel, .alpha = {alpha}, .tol = 1e-6}, {}).model;
    parts.inverse_weights = ridge.parts().expansion.weights;
    parts.inverse_converged = ridge.parts().summary.converged;
}

KernelPcaParts decompose(const Context::Impl& context, MatrixView x, const KernelPcaOptions& options) {
    const bool is_precomputed = options.input == KernelPcaInput::precomputed;
    require_rows_and_features(x.rows(), x.cols());
    const Eigenproblem problem(context, options, x);
    const Backend& backend = problem.backend();
    KernelPcaParts parts;
    parts.kernel = options.kernel;
    parts.input = options.input;
    parts.device = backend.name();
    parts.points = is_precomputed ? Matrix(x.dtype(), 0, x.cols()) : checked_host_copy(backend, x, x.dtype(), "X");
    if (is_precomputed) require_finite(backend, x, "X");
    require(!is_precomputed || x.rows() == x.cols(), "a precomputed kernel must be a square matrix, not {} × {}",
            x.rows(), x.cols());

    Spectrum spectrum = options.input == KernelPcaInput::directions
                            ? problem.solve(directions_of(context, parts.points, "X"))
                            : problem.solve(x);
    LanczosResult& found = spectrum.found;
    found.pairs.values.resize(problem.count());
    parts.eigenvalues = cleaned(found.pairs.values, spectrum.rounding, found.converged);
    if (options.remove_zero_eigenvalues || !options.components) std::erase(parts.eigenvalues, 0.0);
    parts.eigenvectors =
        as_result(backend, found.pairs.vectors.view().col_range(0, std::ssize(parts.eigenvalues)), DType::float64, {});
    fix_signs(parts.eigenvectors.mutable_view());
    parts.kernel_means = std::move(spectrum.means);
    parts.iterations = found.products;
    parts.residual = found.residual;
    parts.converged = found.converged;
    return parts;
}

}  // namespace

KernelPcaModel train(const Context& context, MatrixView x, const KernelPcaOptions& options) {
    context.impl().communicator->require_alone("kernel PCA");
    return with_retries(context, [&](const Context& attempt) {
        KernelPcaParts parts = decompose(attempt.impl(), x, options);
        if (options.fit_inverse_transform) learn_inverse(attempt, options.alpha, parts);
        return KernelPcaModel(std::move(parts));
    });
}

}  // namespace mercer
