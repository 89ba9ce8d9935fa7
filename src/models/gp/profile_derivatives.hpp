#pragma once

#include <vector>

#include "models/gp/free_parameters.hpp"
#include "ops/device/vectors.hpp"
#include "ops/pairs/term_geometry.hpp"

namespace mercer {

/// The derivatives of Σ_ij W_ij K_ij by the logarithms of the factor, scales and periods of one of a kernel's
/// `Factors`, in closed form, for a W that comes in strips.
class ProfileDerivatives {
public:
    /// Whether it is a profile with a tail, of a Euclidean distance.
    static bool suits(const KernelTerm& term);

    /// `points` are float64 on the device, and must outlive this.
    ProfileDerivatives(const Vectors& vectors, const KernelTerm& term, MatrixView points);

    /// `weights` is W(rows, rows.first onwards), and `scratch` has its shape.
    void add_strip(Range rows, MatrixView weights, MutableMatrixView scratch);
    void finish();

    double by(FreeParameter::Role role, Index part, Index feature) const;

private:
    MatrixView features() const { return ones_and_features_.view().col_range(1, ones_and_features_.cols() - 1); }

    const Vectors& vectors_;
    KernelTerm term_;
    MatrixView points_;
    std::vector<double> means_;
    TermGeometry geometry_;
    std::vector<Feature> maps_;
    Matrix ones_and_features_;  ///< (1, φ), where the term is a profile of |φ_i - φ_j|².
    Matrix by_feature_;         ///< φᵀ.
    Matrix sums_;               ///< (M + Mᵀ) (1, φ), where M is W times the profile's derivative.

    double by_factor_ = 0;
    std::vector<std::vector<double>> by_scale_;  ///< For each part and feature.
    std::vector<std::vector<double>> by_period_;
};

}  // namespace mercer
