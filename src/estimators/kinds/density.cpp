#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "estimators/tables.hpp"
#include "estimators/trainer.hpp"
#include "io/table/schema.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/density_model.hpp"
#include "models/density/outlier_threshold.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 2> metric_names = {"euclidean", "haversine"};

class Density final : public ModelOf<Density, KernelDensityModel> {
public:
    using ModelOf::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        if constexpr (Visitor::reads) {
            model.kernel = parse_density_kernel(part.scalar("kernel").text());
            if (!part.scalars["metric"].is_null()) part("metric", model.metric, metric_names);
        } else {
            part("kernel", name_of(model.kernel));
            part("outlier_threshold", Value());  // Null where it is unset.
            if (model.metric != DensityMetric::euclidean) {
                part("metric", model.metric, metric_names);
                part.format_version = 2;  // A reader of version 1 would take the distance for Euclidean.
            }
        }
        part("outlier_threshold", model.outlier_threshold);
        part("atol", model.atol);
        part("rtol", model.rtol);
        part("log_offset", model.log_offset);
        part("device", model.device);
        part("bandwidth", model.bandwidth);
        part("points", model.points);
        part("weights", model.weights);
    }

    Signature signature() const override {
        return {"kde", model().parts().points.cols(), model().parts().points.dtype()};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found{.values = mercer::predict(context, model(), dense(x))};
        if (wanted.labels && model().parts().outlier_threshold && dense(x).space().is_host()) {
            for (const bool is_outlier : outliers_among(context, model(), dense(x), found.values))
                found.labels.push_back(is_outlier ? -1 : 1);
        }
        return found;
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, model(), dense(x));
    }

    Record summary(const Encoding& encoding) const override {
        const Parts& fitted = model().parts();
        Record summary = {{"kernel", name_of(fitted.kernel)},
                          {"bandwidth", one_or_all(unscaled_lengths(encoding, fitted.bandwidth))},
                          {"rows", fitted.points.rows()}};
        if (fitted.metric == DensityMetric::haversine) summary.set("metric", metric_names.back());
        if (fitted.outlier_threshold) summary.set("outlier_threshold", *fitted.outlier_threshold);
        summary.set("device", fitted.device);
        return summary;
    }

    Parameters implied_parameters() const override {
        return {{"kernel", name_of(model().parts().kernel)},
                {"bandwidth", one_or_all(model().parts().bandwidth)},
                {"metric", metric_names.at(static_cast<std::size_t>(model().parts().metric))}};
    }
};

class DensityTrainer final : public Trainer {
public:
    explicit DensityTrainer(KernelDensityOptions options = {}) : options_(std::move(options)) {
        table.custom(
            "bandwidth", "NUMBERS|RULE",
            "One number, one for each feature, sheather-jones, scott, silverman or cv. auto is sheather-jones for up "
            "to three features, and else scott",
            [this] { return bandwidth(); }, [this](const Value& value) { set_bandwidth(value); });
        table
            .custom(
                "kernel", "NAME",
                "gaussian, tophat, epanechnikov, exponential, linear, cosine, matern or 'matern(nu=2.5)'",
                [this] { return name_of(options_.kernel); }, [this](const Value& value) { set_kernel(value); })
            .written(Syntax::text, kernel_names);
        table.number("atol", options_.atol, not_negative, "The absolute error that a density may have");
        table.number("rtol", options_.rtol, not_negative, "The relative error that a density may have");
        table.number("contamination", options_.contamination, above_and_up_to(0, 0.5),
                     "Flag the rarest rows as outliers: this fraction of rows like the training rows");
        table.choice("metric", options_.metric, metric_names,
                     "haversine takes latitude, longitude and bandwidth in radians");
    }

    bool minds_scales() const override { return bandwidth().is_number() && !is_on_sphere(); }

    ModelPointer fit(Fit& fit) override {
        const MatrixView x = dense(fit.data.x);
        if (std::exchange(is_automatic_, false))
            options_.bandwidth = is_on_sphere() ? BandwidthRule::scott : automatic_rule(fit);
        const Value rule = std::holds_alternative<BandwidthRule>(options_.bandwidth) ? bandwidth() : Value();
        const io::Schema& schema = encoding_of(fit).impl();
        if (is_on_sphere() && !schema.factors.empty())
            throw ParameterError("`metric=haversine` takes angles, which `normalize` would distort");
        if (rule == "sheather-jones" && schema.named && x.space().is_host())
            refuse_constant_features(fit.context, x, encoding_of(fit));
        const KernelDensityModel model = train(fit.context, x, options_, fit.data.sample_weight);
        fit.notes.set("bandwidth_rule", rule);
        if (is_on_sphere()) warn_unless_latitudes(fit, model.parts().points);
        if (schema.factors.empty()) return Density::wrap(model);
        // The density is that of the raw rows.
        KernelDensityParts parts = model.parts();
        for (const double factor : schema.factors) parts.log_offset += std::log(factor);
        if (parts.outlier_threshold) *parts.outlier_threshold += parts.log_offset;
        return Density::wrap(KernelDensityModel(std::move(parts)));
    }

private:
    static constexpr std::array<std::string_view, 7> kernel_names = {
        "gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "matern"};
    /// In the order of `BandwidthRule`, and then the one that chooses among them.
    static constexpr std::array<std::string_view, 5> rule_names = {"scott", "silverman", "sheather-jones", "cv",
                                                                   "auto"};

    bool is_on_sphere() const { return options_.metric == DensityMetric::haversine; }

    static void warn_unless_latitudes(Fit& fit, MatrixView places) {
        constexpr double pole = 1.000001 * std::numbers::pi / 2;
        for (Index i = 0; i < places.rows(); ++i) {
            if (std::abs(places(i, 0)) <= pole) continue;
            fit.warn(Warning::Cause::poor_fit,
                     "a latitude of {:.4g} lies beyond the pole: `metric=haversine` takes the latitude and then the "
                     "longitude, in radians",
                     places(i, 0));
            return;
        }
    }

    Value bandwidth() const {
        if (is_automatic_) return rule_names.back();
        if (const auto* rule = std::get_if<BandwidthRule>(&options_.bandwidth))
            return rule_names.at(static_cast<std::size_t>(*rule));
        return one_or_all(std::get<PerFeature>(options_.bandwidth).values());
    }

    void set_bandwidth(const Value& value) {
        is_automatic_ = value == rule_names.back();
        if (!value.is<std::string>()) {
            options_.bandwidth = PerFeature(to_numbers("bandwidth", value, above_zero));
        } else if (!is_automatic_) {
            options_.bandwidth = static_cast<BandwidthRule>(
                to_choice("bandwidth", value, rule_names, "a number, one for each feature,"));
        }
    }

    void set_kernel(const Value& value) try {
        if (!value.is<std::string>() || value.text().find('(') == std::string::npos)
            to_choice("kernel", value, kernel_names);
        options_.kernel = parse_density_kernel(value.text());
    } catch (const InvalidArgument& error) {
        throw ParameterError(error.what());
    }

    /// Sheather-Jones looks at one feature at a time, which says less of their joint density the more there are.
    static BandwidthRule automatic_rule(const Fit& fit) {
        constexpr Index most_features = 3;
        const MatrixView x = dense(fit.data.x);
        const bool are_numbers = std::ssize(encoding_of(fit).impl().columns) == x.cols();
        const bool suits = x.cols() <= most_features && are_numbers &&
                           fit.context.impl().communicator->all(fit.data.sample_weight.empty()) &&
                           !first_constant_feature(fit.context, x);
        return suits ? BandwidthRule::sheather_jones : BandwidthRule::scott;
    }

    KernelDensityOptions options_;
    bool is_automatic_ = false;
};

}  // namespace

std::vector<Kind> density_kinds() {
    return {make_kind<DensityTrainer, Density>({.name = "kde",
                                                .summary = "Kernel density estimate, which predicts the log-density",
                                                .task = Task::density,
                                                .takes_sample_weight = true,
                                                .shards = true,
                                                .first_try = {.parameters = {{"bandwidth", "auto"}}}})};
}

}  // namespace mercer::estimators

namespace mercer {

KernelDensityModel fit(const Context& context, MatrixView x, const KernelDensityOptions& options,
                       std::span<const double> sample_weight) {
    return fit_typed(context, "kde", estimators::DensityTrainer(options),
                     [&](const Context& bound) { return train(bound, x, options, sample_weight); });
}

}  // namespace mercer
