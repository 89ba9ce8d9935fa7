#include "kinds/kde.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "console.hpp"
#include "io/table/statistics.hpp"
#include "io/text/text.hpp"
#include "kinds/file_units.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/density_model.hpp"
#include "models/density/outlier_threshold.hpp"
#include "option_values.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

using Bandwidth = decltype(KernelDensityOptions::bandwidth);

struct KdeArguments {
    std::optional<Bandwidth> bandwidth;
    KernelDensityOptions options;
};

Bandwidth to_bandwidth(const std::string& text) {
    if (text.empty() || text.front() < 'A') return to_positives(text);
    return static_cast<BandwidthRule>(to_choice(text, {"scott", "silverman", "sheather-jones", "cv"}));
}

bool is_one_number(const std::optional<Bandwidth>& bandwidth) {
    const auto* numbers = bandwidth ? std::get_if<PerFeature>(&*bandwidth) : nullptr;
    return numbers != nullptr && numbers->values().size() == 1;
}

DensityKernel to_kernel(const std::string& text) {
    if (text.find('(') == std::string::npos) {
        to_choice(text, {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "matern"});
    }
    try {
        return parse_density_kernel(text);
    } catch (const InvalidArgument& error) {
        throw UsageError(error.what());
    }
}

std::optional<Index> first_constant_feature(const Table& table, const Communicator& ranks) {
    const std::vector<io::Statistics> columns = io::column_statistics(table.x, ranks);
    const auto found = std::ranges::find_if(columns, [](const io::Statistics& own) { return own.low == own.high; });
    return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
}

/// Sheather-Jones looks at one feature at a time, which says less of their joint density the more there are.
BandwidthRule default_rule(const Training& training) {
    constexpr Index most_features = 3;
    const Table& table = training.table;
    const bool all_numbers = std::ssize(table.encoding.impl().columns) == table.features();
    return table.features() <= most_features && all_numbers && ranks().all(training.sample_weight.empty()) &&
                   !first_constant_feature(table, ranks())
               ? BandwidthRule::sheather_jones
               : BandwidthRule::scott;
}

Fitted fit_kde(const KdeArguments& arguments, const Context& context, const Training& training) {
    const Table& table = training.table;
    KernelDensityOptions options = arguments.options;
    options.bandwidth = arguments.bandwidth ? *arguments.bandwidth : default_rule(training);
    const auto* rule = std::get_if<BandwidthRule>(&options.bandwidth);
    if (rule != nullptr && *rule == BandwidthRule::sheather_jones) refuse_constant_features(table, ranks());

    KernelDensityParts parts = fit(context, table.x, options, training.sample_weight).parts();
    for (Index k = 0; k < table.features(); ++k) parts.log_offset += std::log(scaling_factor(table.encoding.impl(), k));
    if (parts.outlier_threshold) *parts.outlier_threshold += parts.log_offset;

    const Json chosen = rule != nullptr ? Json(name_of(*rule)) : Json();
    const Json parameters = {
        {"bandwidth", rule != nullptr ? chosen : one_or_all(parts.bandwidth)},
        {"kernel", parts.kernel == DensityKernel::matern52 ? "matern(scale=1, nu=2.5)" : name_of(parts.kernel)},
        {"atol", options.atol},
        {"rtol", options.rtol}};
    return {KernelDensityModel(std::move(parts)), parameters,
            [chosen](Report& report) { report.add("bandwidth_rule", chosen); }};
}

Trainer kde_trainer(Command& command) {
    const auto arguments = std::make_shared<KdeArguments>();
    KernelDensityOptions& options = arguments->options;
    command.add_option("--bandwidth", "NUMBERS|RULE",
                       "One number, one for each feature, or sheather-jones, scott, silverman or cv (default: "
                       "sheather-jones for up to three features, else scott)",
                       [&own = *arguments](const std::string& text) { own.bandwidth = to_bandwidth(text); });
    command.add_option(
        "--kernel", "NAME",
        "gaussian (the default), tophat, epanechnikov, exponential, linear, cosine, matern or 'matern(nu=2.5)'",
        [&](const std::string& text) { options.kernel = to_kernel(text); });
    command.add_option("--atol", "NUMBER", "The absolute error that a density may have (default: 0)",
                       [&](const std::string& text) { options.atol = to_not_negative(text); });
    command.add_option("--rtol", "NUMBER", "The relative error that a density may have (default: 0)",
                       [&](const std::string& text) { options.rtol = to_not_negative(text); });
    command.add_option("--contamination", "SHARE",
                       "Flag the rarest rows as outliers: this share of rows like the training rows",
                       [&](const std::string& text) {
                           options.contamination = to_positive(text);
                           if (options.contamination > 0.5)
                               throw UsageError("give a share of at most 0.5, such as 0.01");
                       });
    return {.target = Target::none,
            .takes_weights = true,
            .minds_scales = [arguments] { return is_one_number(arguments->bandwidth); },
            .fit = [arguments](const Context& context,
                               const Training& training) { return fit_kde(*arguments, context, training); },
            .shards = true,
            .plot = plot_density};
}

class KdePredictor : public Predictor {
public:
    KdePredictor(const KernelDensityModel& model, const io::Schema& schema)
        : model_(model), bandwidth_(lengths_in_file_units(schema, model.parts().bandwidth)) {}

    bool needs_target() const override { return false; }
    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, table.x);
    }

    void describe(Report& report) const override {
        const KernelDensityParts& parts = model_.parts();
        report.add("kernel", name_of(parts.kernel));
        report.add("bandwidth", one_or_all(bandwidth_));
        report.add("rows", parts.points.rows());
        if (parts.outlier_threshold) report.add("outlier_threshold", *parts.outlier_threshold);
        report.add("device", parts.device);
    }

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override {
        const Matrix logs = predict(context, model_, table.x);
        std::vector<TextColumn> columns = number_columns(std::array<std::string, 1>{"prediction"}, logs);
        if (model_.parts().outlier_threshold)
            columns.push_back(number_column("outlier", outlier_flags(context, table, logs)));
        return columns;
    }

    void add_scores(Report& report, const Context& context, const Table& table) const override {
        const Matrix logs = predict(context, model_, table.x);
        double mean = 0;
        for (Index row = 0; row < logs.rows(); ++row) mean += logs(row, 0) / static_cast<double>(logs.rows());
        if (std::isinf(mean)) warn("some rows have the density 0; try a wider --bandwidth, or --kernel gaussian");
        report.add("mean_log_density", mean);
        if (!model_.parts().outlier_threshold) return;
        report.add("outliers", std::ranges::count(outlier_flags(context, table, logs), 1.0));
    }

private:
    std::vector<double> outlier_flags(const Context& context, const Table& table, MatrixView logs) const {
        const std::vector<bool> flags = outliers_among(context, model_, table.x, logs);
        return {flags.begin(), flags.end()};
    }

    KernelDensityModel model_;
    std::vector<double> bandwidth_;
};

}  // namespace

Json one_or_all(const std::vector<double>& values) { return values.size() == 1 ? Json(values.front()) : Json(values); }

void refuse_constant_features(const Table& table, const Communicator& ranks) {
    if (const std::optional<Index> feature = first_constant_feature(table, ranks)) {
        throw InvalidArgument(fmt::format(
            "{}: the column {} is constant, so it has no Sheather-Jones bandwidth; leave it out with --ignore",
            table.source, io::quote(table.feature_names[*feature])));
    }
}

Kind kde_kind() {
    return {"kde", "Kernel density estimate, which predicts the log-density", kde_trainer,
            make_predictor<KdePredictor, KernelDensityModel>};
}

}  // namespace mercer::cli
