#include "estimators/kinds/kernel_learning.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/communicator.hpp"
#include "estimators/kernel_choice.hpp"
#include "estimators/learnable_kernel.hpp"
#include "io/table/schema.hpp"
#include "io/text/text.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer::estimators {
namespace {

using Role = FreeParameter::Role;

constexpr Names kernel_roles = Names(role_names).first(role_names.size() - 1);

/// The kernel with a scale and a period for each feature, and each length multiplied by that feature's factor.
Kernel stretched(const Kernel& kernel, const std::vector<double>& factors) {
    operations_per_pair(kernel, std::ssize(factors), 1);  // Checks the number of scales.
    std::vector<KernelTerm> terms = kernel.impl().terms;
    for (KernelTerm& term : terms) {
        for (BasicKernel& part : term.parts) {
            if (std::ranges::count(roles_of(part), Role::scale) == 0) continue;
            part.scale.resize(factors.size(), double{part.scale.front()});
            if (part.family == Family::periodic) part.period.resize(factors.size(), double{part.period.front()});
            std::vector<double>& lengths = part.family == Family::periodic ? part.period : part.scale;
            for (std::size_t k = 0; k < factors.size(); ++k) lengths[k] *= factors[k];
        }
    }
    return kernel_of(terms);
}

/// For each feature, whether it belongs to the same column of the table as the feature before it.
std::vector<bool> further_categories(const Fit& fit) {
    std::vector<bool> is_further;
    for (const io::InputColumn& column : encoding_of(fit).impl().columns) {
        is_further.push_back(false);
        is_further.insert(is_further.end(), io::feature_count(column) - 1, true);
    }
    is_further.resize(fit.data.x.cols());
    return is_further;
}

/// For standardised columns.
std::vector<double> starting_scales(double rows, double columns) {
    // Rows are about √(2d) apart. From a much shorter scale K is I, and the likelihood is flat.
    std::vector<double> scales = {std::max(1.0, std::sqrt(columns) / 2)};
    // A long scale may settle on a trend, and take a season for noise. This one spans a few rows of the first stage.
    const double short_scale = 10 * std::pow(std::min(rows, 1000.0), -1 / columns);
    if (short_scale < 0.5) scales.push_back(short_scale);
    return scales;
}

}  // namespace

KernelLearning::KernelLearning(OptionTable& table, GaussianProcessOptions& options, Value kernel)
    : options_(options), kernel_(std::move(kernel)) {
    static constexpr std::array<std::string_view, 2> optimizers = {"none", "fmin_l_bfgs_b"};
    table
        .custom(
            "kernel", "KERNEL",
            "gaussian, matern, or where to start in the rows' units, such as 'gaussian(50) + "
            "0.1*periodic(period=365.25)'",
            [this] { return kernel_; }, [this](const Value& value) { set_kernel(value); })
        .written(Syntax::text);
    const auto set_ard = [this](const Value& value) {
        if (!value.is<bool>() && value != "auto") refuse("ard", "yes, no or auto", value);
        ard_ = value;
    };
    table.custom(
        "ard", "auto|yes|no", "Give each column a scale of its own. auto does so from ten rows for each column",
        [this] { return ard_; }, set_ard);
    table
        .custom(
            "fixed", "NAME,...", "What not to learn, of factor, scale, period, alpha and gamma",
            [this] { return options_.fixed; }, [this](const Value& value) { set_fixed(value); })
        .written(Syntax::items);
    table
        .custom(
            "bounds", "NAME:LOWER:UPPER,...", "Confines some of those, in the units of the scaled features",
            [this] { return bounds(); }, [this](const Value& value) { set_bounds(value); })
        .written(Syntax::items);
    table
        .custom(
            "optimizer", {}, "none keeps the kernel as it is",
            [this] { return options_.learn_kernel ? Value(optimizers[1]) : Value(); },
            [this](const Value& value) { options_.learn_kernel = to_choice("optimizer", value, optimizers) == 1; })
        .written(Syntax::value, optimizers);
    table.integer("n_restarts_optimizer", options_.restarts, 0, "More searches, from random parameters");
}

GaussianProcessOptions KernelLearning::options_for(const Fit& fit) const {
    GaussianProcessOptions options = options_;
    const Encoding& encoding = encoding_of(fit);
    if (has_lengths() && !encoding.impl().factors.empty()) {
        options.kernel = stretched(options.kernel, encoding.impl().factors);
    } else if (ard_ != false) {
        options.kernel = stretched(options.kernel, std::vector(fit.data.x.cols(), 1.0));
    }
    return options;
}

std::vector<FreeParameter> KernelLearning::parameters_for(const Fit& fit, const GaussianProcessOptions& options) const {
    const auto* given = std::any_cast<LearnableKernel>(&fit.extra);
    if (given != nullptr && options.learn_kernel) return given->parameters;

    const std::vector<bool> is_further = further_categories(fit);
    const auto columns = static_cast<double>(std::ranges::count(is_further, false));
    const double rows = fit.context.impl().communicator->sum_of(static_cast<double>(fit.data.x.rows()));
    // With fewer rows the scales fit the noise, and the error bars are too narrow.
    constexpr double rows_per_scale = 10;
    const bool shares_one = ard_ == false || (ard_ == "auto" && rows < rows_per_scale * columns);

    std::vector<FreeParameter> parameters = free_parameters(options);
    for (FreeParameter& parameter : parameters) {
        if (parameter.role != Role::scale) continue;
        if (!has_lengths()) parameter.starts = starting_scales(rows, columns);
        const auto [term, part] = parameter.places.front();
        const bool was_one_scale = options_.kernel.impl().terms[term].parts[part].scale.size() == 1;
        parameter.is_tied = was_one_scale && parameter.feature > 0 && (shares_one || is_further[parameter.feature]);
    }
    return parameters;
}

bool KernelLearning::has_lengths() const {
    const std::string text = kernel_.is_null() ? "" : kernel_.text();
    return text.find('(') != std::string::npos || text.find("periodic") != std::string::npos;
}

void KernelLearning::set_kernel(const Value& value) {
    options_.kernel = value.is_null() ? GaussianProcessOptions().kernel : to_kernel(value);
    kernel_ = value.is_null() || value.text().find('(') == std::string::npos ? value : options_.kernel;
}

void KernelLearning::set_fixed(const Value& value) {
    options_.fixed.clear();
    for (const Value& name : items_of(value))
        options_.fixed.emplace_back(kernel_roles[to_choice("fixed", name, kernel_roles)]);
}

Value KernelLearning::bounds() const {
    Value::List list;
    for (const auto& [name, range] : options_.bounds) list.emplace_back(Value::List{name, range.lower, range.upper});
    return list;
}

void KernelLearning::set_bounds(const Value& value) {
    options_.bounds.clear();
    for (const Value& item : items_of(value)) {
        const Value::List triple = items_of(item, ":");
        if (triple.size() != 3) refuse("bounds", "a list of a name, a lower and an upper bound", item);
        const double lower = to_number("bounds", triple[1], not_negative);
        options_.bounds[std::string(kernel_roles[to_choice("bounds", triple[0], kernel_roles)])] = {
            lower, to_number("bounds", triple[2], {lower, infinity, lower > 0, true})};
    }
}

bool has_kernel_object(const Fit& fit) { return std::any_cast<LearnableKernel>(&fit.extra) != nullptr; }

// A scale that grows to its upper bound is left alone: that is how a feature is found not to matter. So is a factor
// that no user chose to learn, and that shrinks to nothing.
void warn_at_bounds(Fit& fit, std::span<const FreeParameter> parameters, std::span<const double> values) {
    for (std::size_t p = 0; p < parameters.size(); ++p) {
        const FreeParameter& parameter = parameters[p];
        const bool is_low =
            values[p] < 1.0001 * parameter.lower && (has_kernel_object(fit) || parameter.role != Role::factor);
        const bool is_high = values[p] > 0.9999 * parameter.upper && parameter.role != Role::scale;
        if (parameter.lower == parameter.upper || (!is_low && !is_high)) continue;
        fit.warn(Warning::Cause::not_converged, "{} ended at its bound, {:.3g}: scale the data, or widen the bounds",
                 parameter.name, values[p]);
    }
}

std::string kernel_in_raw_units(const Kernel& kernel, const Encoding& encoding) {
    std::vector<double> inverses = scaling_factors(encoding);
    for (double& factor : inverses) factor = 1 / factor;
    return readable_text(stretched(kernel, inverses));
}

}  // namespace mercer::estimators
