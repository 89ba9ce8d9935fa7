#include "models/gp/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/checks.hpp"
#include "models/gp/term_derivatives.hpp"
#include "models/host_rows.hpp"
#include "solvers/linear/cholesky.hpp"

namespace mercer {

// With each strip's own square halved, the strips and their transposes add up to W. The ranks take them in turn.
std::vector<double> weighted_derivatives(const KernelSystem& system, double noise,
                                         std::span<const FreeParameter> parameters, const StripSource& fill_strip,
                                         const ProgressCallback& progress) {
    const Vectors vectors = system.vectors().whole();
    const Communicator& ranks = system.ranks();
    const Index n = system.size();
    std::vector<TermDerivatives> terms;
    terms.reserve(system.kernel().impl().terms.size());
    for (Index t = 0; t < std::ssize(system.kernel().impl().terms); ++t) {
        terms.emplace_back(vectors, system.kernel(), t, parameters, system.points());
    }
    // A product of profiles holds a third strip.
    const Index bytes_per_value = Factors(system.kernel()).has_products() ? 24 : 16;

    constexpr Index strip_values = Index{1} << 25;
    const Index local_step =
        std::min({std::max(divide_up(n, 8), Index{256}), vectors.dense().panel_width(),
                  std::max(strip_values / n, Index{64}), rows_at_once(vectors.backend(), bytes_per_value * n), n});
    const Index step = std::ranges::min(ranks.each(local_step));
    Matrix storage = vectors.empty(2 * step, n);
    double trace = 0;
    for (Index first = ranks.rank() * step; first < n; first += ranks.size() * step) {
        const Range rows = piece_at(first, step, n);
        const auto block = [&](Index row) {
            return MutableMatrixView(&storage.mutable_view().at<double>(row, 0), rows.count, n - first,
                                     storage.space());
        };
        const MutableMatrixView strip = block(0);
        const MutableMatrixView square = strip.col_range(0, rows.count);
        fill_strip(rows, strip);
        vectors.combine(0.5, square, 0, square);
        trace += vectors.sums(diagonal_of(square)).front();
        for (TermDerivatives& term : terms) term.add_strip(rows, strip, block(step), progress);
        progress(0);
    }
    for (TermDerivatives& term : terms) term.finish();

    std::vector<double> gradient;
    for (const FreeParameter& parameter : parameters) {
        double sum = parameter.role == FreeParameter::Role::noise ? noise * trace : 0;
        for (const FreeParameter::Place place : parameter.places)
            sum += terms.at(place.term).by(parameter.role, place.part, parameter.feature);
        gradient.push_back(parameter.power * sum);
    }
    ranks.sum(gradient);
    return gradient;
}

std::shared_ptr<const KernelSystem> Observations::system(const Covariance& covariance) const {
    std::vector<double> noise = alpha;
    for (double& variance : noise) variance += covariance.noise;
    return std::make_shared<const KernelSystem>(backend, ranks, covariance.kernel, x, noise);
}

Observations Observations::subset(std::span<const Index> rows) const {
    const Vectors vectors(*backend);
    Observations part{backend, ranks, vectors.rows_of(x, rows), vectors.rows_of(y, rows), alpha};
    if (alpha.size() > 1) {
        part.alpha.resize(rows.size());
        std::ranges::transform(rows, part.alpha.begin(), [&](Index row) { return alpha[row]; });
    }
    return part;
}

Likelihood likelihood_of(const Observations& data, const Covariance& covariance, const LikelihoodRequest& request,
                         const ProgressCallback& progress) {
    const std::shared_ptr<const KernelSystem> system = data.system(covariance);
    const Index n = data.y.rows();
    const Index targets = data.y.cols();
    Likelihood found;
    with_inverse(system, {request.solver, targets, true, more_noise}, progress, [&](const auto& inverse) {
        Matrix a = system->vectors().empty(n, targets);
        const Determinant determinant =
            inverse->determinant(data.y, a.mutable_view(), request.wanted_error(n), progress);
        found.log = {gaussian_log_density(system->vectors().dot(data.y, a), determinant.logarithm, n, targets),
                     static_cast<double>(targets) * determinant.standard_error / 2};
        if (request.parameters.empty()) return true;
        // W = Σ_r a_r a_rᵀ - R A⁻¹, for a = A⁻¹ y and R targets.
        const auto fill_strip = [&](Range rows, MutableMatrixView strip) {
            determinant.inverse_strip(rows, -static_cast<double>(targets), strip, progress);
            system->vectors().dense().multiply(1, a.view().row_range(rows.first, rows.count),
                                               transposed(a.view().row_range(rows.first, strip.cols())), 1, strip);
        };
        found.gradient = weighted_derivatives(*system, covariance.noise, request.parameters, fill_strip, progress);
        return true;
    });
    return found;
}

double gaussian_log_density(double quadratic_form, double log_determinant, Index rows, Index targets) {
    const double constant = static_cast<double>(rows) * std::log(2 * std::numbers::pi);
    return -(quadratic_form + static_cast<double>(targets) * (log_determinant + constant)) / 2;
}

}  // namespace mercer
