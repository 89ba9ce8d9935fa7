#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

// Principal components in a kernel's feature space (Schölkopf, Smola and Müller). A result is float32 if the rows and
// the training rows are, and lives on the GPU if the rows do.

namespace mercer {

/// What a row of x holds.
enum class KernelPcaInput : std::uint8_t {
    points,
    directions,   ///< Points that are scaled to length 1 first. With the linear kernel, that gives the cosine.
    precomputed,  ///< The kernel's values with each training row.
};

struct KernelPcaOptions {
    /// Unset: all whose eigenvalue is not 0, for which the matrix is stored.
    std::optional<Index> components = {};
    Kernel kernel = Kernel::linear();
    KernelPcaInput input = KernelPcaInput::points;
    /// Whether to learn `inverse_transform` too, by kernel ridge regression from the components to the rows.
    bool fit_inverse_transform = false;
    double alpha = 1;  ///< The penalty of that regression.
    /// Whether to keep half of the kernel matrix, and not compute it again for each product.
    bool stores_matrix = false;
    /// On |K v - λ v| / λ of each component. 0 takes 1e-4 for float32 rows, and 1e-6 for float64.
    double tol = 0;
    std::optional<Index> max_iterations = {};  ///< Products with the matrix. Unset: 300.
    bool remove_zero_eigenvalues = false;
    std::uint64_t seed = 0;
};

/// All that a kernel PCA holds, as host arrays.
struct KernelPcaParts {
    Kernel kernel = Kernel::linear();
    KernelPcaInput input = KernelPcaInput::points;
    Matrix points;                     ///< The training rows. For a precomputed kernel it has their type, and no row.
    std::vector<double> eigenvalues;   ///< Of the centred kernel matrix, descending.
    Matrix eigenvectors;               ///< Float64 columns of length 1, whose largest entry is positive.
    std::vector<double> kernel_means;  ///< Of each column of the kernel matrix, before it is centred.
    Matrix inverse_weights;            ///< Float64, in the shape of `points`. Empty unless the inverse was learnt.

    // How the fit went.
    Index iterations = 0;  ///< 0 if the whole matrix was diagonalised.
    double residual = 0;   ///< The largest |K v - λ v| / λ, of those that exceed rounding.
    bool converged = true;
    bool inverse_converged = true;
    std::string device;  ///< Where it ran, such as "cuda:0".
};

/// Immutable, cheap to copy and safe to share between threads.
class KernelPcaModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit KernelPcaModel(KernelPcaParts parts);
    const KernelPcaParts& parts() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

KernelPcaModel fit(const Context& context, MatrixView x, const KernelPcaOptions& options);

/// The components of each row.
Matrix predict(const Context& context, const KernelPcaModel& model, MatrixView x);
/// Those of the training rows, v √λ, in float64 on the host. It computes no kernel value.
Matrix training_components(const KernelPcaModel& model);
/// Rows whose components are about these (Bakır, Weston and Schölkopf). It needs `fit_inverse_transform`.
Matrix inverse_transform(const Context& context, const KernelPcaModel& model, MatrixView components);

}  // namespace mercer
