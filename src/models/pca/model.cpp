#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/finite_rows.hpp"
#include "models/input_checks.hpp"
#include "models/pca/kernel_pca.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"
#include "ops/pairs/linear_sums.hpp"

namespace mercer {
namespace {

KernelPcaParts checked(KernelPcaParts parts) {
    const Index rows = parts.eigenvectors.rows();
    const bool is_precomputed = parts.input == KernelPcaInput::precomputed;
    for (const Matrix* matrix : {&parts.points, &parts.eigenvectors, &parts.inverse_weights}) {
        require_part_on_host(*matrix);
        if (!matrix->view().empty()) require_finite_rows(*matrix, "the model");
    }
    require(rows > 0 && parts.points.cols() > 0 &&
                rows == (is_precomputed ? parts.points.cols() : parts.points.rows()) &&
                rows == std::ssize(parts.kernel_means),
            "a kernel PCA needs a row of its eigenvectors, and a mean of its kernel, for each training row");
    require(parts.eigenvectors.cols() == std::ssize(parts.eigenvalues) && parts.eigenvectors.dtype() == DType::float64,
            "a kernel PCA needs a float64 eigenvector for each of its {} eigenvalues", parts.eigenvalues.size());
    require(std::ranges::all_of(parts.eigenvalues, [](double value) { return value >= 0 && value < infinity; }),
            "the model's eigenvalues must be finite and not negative");
    require_finite_rows({parts.kernel_means.data(), rows, 1}, "the model");
    require(parts.inverse_weights.view().empty() ||
                (!is_precomputed && parts.inverse_weights.cols() == parts.points.cols()),
            "the weights of a kernel PCA's inverse must have the shape of its points");
    return parts;
}

/// Each eigenvector times factor(its eigenvalue).
Matrix scaled_eigenvectors(const KernelPcaParts& parts, double (*factor)(double)) {
    std::vector<double> factors(parts.eigenvalues.size());
    std::ranges::transform(parts.eigenvalues, factors.begin(), factor);
    Matrix scaled(DType::float64, parts.eigenvectors.rows(), parts.eigenvectors.cols());
    for (Index i = 0; i < scaled.rows(); ++i) {
        for (Index r = 0; r < scaled.cols(); ++r)
            scaled.mutable_view().at<double>(i, r) = parts.eigenvectors(i, r) * factors[r];
    }
    return scaled;
}

/// In float64, so that the lengths are 1 to that precision.
Matrix unit_rows(MatrixView rows) {
    Matrix units(DType::float64, rows.rows(), rows.cols());
    for (Index i = 0; i < rows.rows(); ++i) {
        double largest = 0;
        double squares = 0;
        for (Index k = 0; k < rows.cols(); ++k) largest = std::max(largest, std::abs(rows(i, k)));
        for (Index k = 0; k < rows.cols() && largest > 0; ++k) squares += std::pow(rows(i, k) / largest, 2);
        for (Index k = 0; k < rows.cols(); ++k)
            units.mutable_view().at<double>(i, k) = largest > 0 ? rows(i, k) / largest / std::sqrt(squares) : 0;
    }
    return units;
}

}  // namespace

Matrix directions_of(const Context::Impl& context, MatrixView rows, std::string_view name) {
    if (rows.empty()) return {DType::float64, rows.rows(), rows.cols()};
    return unit_rows(checked_host_copy(*context.backend_for({0, rows.space()}), rows, rows.dtype(), name));
}

Matrix training_components(const KernelPcaParts& parts) {
    return scaled_eigenvectors(parts, [](double value) { return std::sqrt(value); });
}

/// A row's components are (k - means)ᵀ weights, where k holds its kernel values and the weights are v / √λ.
struct KernelPcaModel::Impl {
    explicit Impl(KernelPcaParts given)
        : parts(checked(std::move(given))),
          weights(scaled_eigenvectors(parts, [](double value) { return value > 0 ? 1 / std::sqrt(value) : 0; })),
          offsets(weights.cols()) {
        // Weights of mean 0 also centre the row's own image. Rounding leaves a mean in those of a tiny eigenvalue.
        std::vector<double> means(weights.cols());
        for (Index i = 0; i < weights.rows(); ++i) {
            for (Index r = 0; r < weights.cols(); ++r) means[r] += weights(i, r) / static_cast<double>(weights.rows());
        }
        for (Index i = 0; i < weights.rows(); ++i) {
            for (Index r = 0; r < weights.cols(); ++r)
                offsets[r] += parts.kernel_means[i] * (weights.mutable_view().at<double>(i, r) -= means[r]);
        }
        const auto seen = [&](const Matrix& rows) { return takes_directions() ? unit_rows(rows) : rows; };
        if (parts.input != KernelPcaInput::precomputed && weights.cols() > 0)
            forward.emplace(KernelExpansion{parts.kernel, seen(parts.points), weights});
        if (!parts.inverse_weights.view().empty())
            inverse.emplace(KernelExpansion{parts.kernel, seen(training_components(parts)), parts.inverse_weights});
    }

    bool takes_directions() const { return parts.input == KernelPcaInput::directions; }

    std::shared_ptr<const Backend> backend_for(const Context::Impl& context, MatrixView x) const {
        require_trained_features(x.cols(), parts.points.cols());
        if (forward) return forward->backend_for(context, x);
        return context.backend_for({static_cast<double>(x.rows() * x.cols() * weights.cols()), x.space()});
    }

    /// Float64, on the device.
    Matrix sums(const Context::Impl& context, const Backend& backend, const PreparedExpansion& expansion,
                MatrixView x) const {
        if (takes_directions()) return expansion.values(context, backend, directions_of(context, x, "X"));
        return expansion.values(context, backend, x);
    }

    Matrix result(const Backend& backend, MatrixView values, MatrixView x) const {
        return as_result(backend, values, common_dtype(x.dtype(), parts.points.dtype()), x.space());
    }

    KernelPcaParts parts;
    Matrix weights;
    std::vector<double> offsets;
    std::optional<PreparedExpansion> forward;
    std::optional<PreparedExpansion> inverse;
};

KernelPcaModel::KernelPcaModel(KernelPcaParts parts) : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const KernelPcaParts& KernelPcaModel::parts() const { return impl_->parts; }

Matrix predict(const Context& context, const KernelPcaModel& model, MatrixView x) {
    const KernelPcaModel::Impl& pca = model.impl();
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = pca.backend_for(attempt.impl(), x);
        if (x.rows() == 0 || pca.offsets.empty()) {
            require_finite(*backend, x, "X");
            return new_result(*backend, common_dtype(x.dtype(), pca.parts.points.dtype()), x.rows(), pca.weights.cols(),
                              x.space());
        }
        const Vectors vectors(*backend);
        Matrix sums = pca.forward ? pca.sums(attempt.impl(), *backend, *pca.forward, x)
                                  : vectors.empty(x.rows(), pca.weights.cols());
        if (!pca.forward)
            write_products(*backend, x, {"X"}, backend->resident(pca.weights, DType::float64), sums.mutable_view());
        vectors.combine(-1, transposed(vectors.column_of(pca.offsets).view()), 1, sums.mutable_view());
        return pca.result(*backend, sums, x);
    });
}

Matrix training_components(const KernelPcaModel& model) { return training_components(model.parts()); }

Matrix inverse_transform(const Context& context, const KernelPcaModel& model, MatrixView components) {
    const KernelPcaModel::Impl& pca = model.impl();
    if (!pca.inverse) throw ParameterError("the model has no inverse: fit it with `fit_inverse_transform`");
    const PreparedExpansion& inverse = *pca.inverse;
    require(components.cols() == pca.weights.cols(), "X has {} columns, but the model has {} components",
            components.cols(), pca.weights.cols());
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = inverse.backend_for(attempt.impl(), components);
        return pca.result(*backend, pca.sums(attempt.impl(), *backend, inverse, components), components);
    });
}

std::string prediction_device(const Context& context, const KernelPcaModel& model, MatrixView x) {
    return model.impl().backend_for(context.impl(), x)->name();
}

}  // namespace mercer
