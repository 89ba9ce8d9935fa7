#pragma once

#include <optional>
#include <vector>

#include "models/gp/profile_derivatives.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// The derivatives of Σ_ij W_ij K_ij by the logarithms of one term's parameters, for a W that comes in strips.
/// By the product rule, each factor's are those for W times the values of the others.
class TermDerivatives {
public:
    /// For term `index` of a kernel with these parameters. `points` are float64 on the device, and must outlive this.
    TermDerivatives(const Vectors& vectors, const Kernel& kernel, Index index,
                    std::span<const FreeParameter> parameters, MatrixView points);

    /// `weights` is W(rows, rows.first onwards), and `scratch` has its shape.
    void add_strip(Range rows, MatrixView weights, MutableMatrixView scratch, const ProgressCallback& progress);
    void finish();

    double by(FreeParameter::Role role, Index part, Index feature) const;

private:
    /// A parameter whose derivative has no closed form here, and is taken by central differences.
    struct Differenced {
        FreeParameter::Role role;
        Index feature;
        double derivative = 0;
    };

    struct Factor {
        std::vector<Index> parts;  ///< Of the term.
        KernelTerm term;           ///< With the term's multiple.
        std::optional<ProfileDerivatives> closed = {};
        std::vector<Differenced> differenced = {};
    };

    const Vectors& vectors_;
    MatrixView points_;
    std::vector<Factor> factors_;
    double by_factor_ = 0;  ///< Unless a closed form gives it.
};

}  // namespace mercer
