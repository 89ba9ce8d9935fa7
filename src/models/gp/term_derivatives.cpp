#include "models/gp/term_derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"

namespace mercer {

using Role = FreeParameter::Role;

TermDerivatives::TermDerivatives(const Vectors& vectors, const Kernel& kernel, Index index,
                                 std::span<const FreeParameter> parameters, MatrixView points)
    : vectors_(vectors), points_(points) {
    const KernelTerm& term = kernel.impl().terms.at(index);
    for (const std::vector<Index>& parts : fused_parts(term)) {
        Factor& factor = factors_.emplace_back(Factor{parts, {term.factor, {}}});
        for (const Index part : parts) factor.term.parts.push_back(term.parts[part]);
        if (ProfileDerivatives::suits(factor.term)) factor.closed.emplace(vectors, factor.term, points);
        for (const FreeParameter& parameter : parameters) {
            const auto is_here = [&](FreeParameter::Place place) {
                return place.term == index && place.part == parts[0];
            };
            const bool has_closed_form =
                parameter.role == Role::factor || (factor.closed && parameter.role != Role::alpha);
            if (!has_closed_form && std::ranges::any_of(parameter.places, is_here)) {
                factor.differenced.push_back({parameter.role, parameter.feature});
            }
        }
    }
}

void TermDerivatives::add_strip(Range rows, MatrixView weights, MutableMatrixView scratch,
                                const ProgressCallback& progress) {
    const auto values_in_scratch = [&](const KernelTerm& term) {
        PairOperator(kernel_of({&term, 1}), points_.row_range(rows.first, weights.cols()), {"X"}, DType::float64)
            .matrix(vectors_.backend(), {points_.row_range(rows.first, rows.count), {"X"}}, scratch, progress);
        return scratch;
    };
    for (Factor& factor : factors_) {
        const bool gives_multiple = &factor == &factors_.front() && !factor.closed;
        if (!factor.closed && factor.differenced.empty() && !gives_multiple) continue;
        Matrix product;
        for (const Factor& other : factors_) {
            if (&other == &factor) continue;
            if (product.view().empty()) product = vectors_.copy_of(weights);
            vectors_.apply(Rule::product, product, values_in_scratch({1, other.term.parts}), product.mutable_view());
        }
        const MatrixView factor_weights = factors_.size() > 1 ? product.view() : weights;

        if (auto& closed = factor.closed) closed->add_strip(rows, factor_weights, scratch);
        if (gives_multiple) by_factor_ += vectors_.dot(factor_weights, values_in_scratch(factor.term));
        for (Differenced& parameter : factor.differenced) {
            // Truncation and rounding are both about 1e-9 of the derivative.
            constexpr double step = 1e-4;
            for (const double sign : {1.0, -1.0}) {
                KernelTerm moved = factor.term;
                values_of(moved.parts.front(), parameter.role)[std::max<Index>(parameter.feature, 0)] *=
                    std::exp(sign * step);
                parameter.derivative += sign * vectors_.dot(factor_weights, values_in_scratch(moved)) / (2 * step);
            }
        }
    }
}

void TermDerivatives::finish() {
    for (Factor& factor : factors_) {
        if (factor.closed) factor.closed->finish();
    }
}

double TermDerivatives::by(Role role, Index part, Index feature) const {
    for (const Factor& factor : factors_) {
        if (role == Role::factor) return factor.closed ? factor.closed->by(role, 0, feature) : by_factor_;
        const auto place = std::ranges::find(factor.parts, part);
        if (place == factor.parts.end()) continue;
        for (const Differenced& parameter : factor.differenced) {
            if (parameter.role == role && parameter.feature == feature) return parameter.derivative;
        }
        if (const auto& closed = factor.closed) return closed->by(role, place - factor.parts.begin(), feature);
    }
    throw InvalidArgument("a parameter has no place in the kernel");
}

}  // namespace mercer
