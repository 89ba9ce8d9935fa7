#include "models/mean_shift/mean_shift.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "console.hpp"
#include "datasets.hpp"
#include "io/table/readers.hpp"
#include "kinds/file_units.hpp"
#include "kinds/kde.hpp"
#include "kinds/kind.hpp"
#include "option_values.hpp"
#include "plot/plot.hpp"

namespace mercer::cli {
namespace {

struct MeanShiftArguments {
    MeanShiftOptions options;
    std::string seeds;
};

Fitted fit_mean_shift(const MeanShiftArguments& arguments, const Context& context, const Training& training) {
    MeanShiftOptions options = arguments.options;
    Matrix seeds;
    if (!arguments.seeds.empty()) {
        ReadOptions like = training.like;
        like.has_target = false;
        io::Frame frame = io::read_frame(arguments.seeds, like);
        const Table read = tabulate_for_model(frame, like);
        warn_all(read.warnings);
        seeds = read.x;
        options.seeds = seeds;
    }
    const Json parameters = {{"bandwidth", options.bandwidth ? Json(*options.bandwidth) : Json()},
                             {"kernel", name_of(options.kernel)},
                             {"bin_seeding", options.bin_seeding},
                             {"min_bin_freq", options.min_bin_freq},
                             {"cluster_all", options.cluster_all},
                             {"max_iter", options.max_iter}};
    return {fit(context, training.table.x, options), parameters};
}

/// The first two features, or for one feature its clusters on separate lines.
std::string plot_clusters(const Context& /*context*/, const io::StoredModel& stored, const Table& training) {
    const MeanShiftParts& parts = std::any_cast<const MeanShiftModel&>(stored.model).parts();
    const Index clusters = parts.centres.rows();
    std::vector<std::string> names(clusters);
    for (Index c = 0; c < clusters; ++c) names[c] = fmt::format("cluster {}", c);

    const bool on_a_line = training.features() == 1;
    const Plot::Values x = in_file_units(stored.schema, training.x, 0);
    const Plot::Values y = on_a_line ? Plot::Values(parts.labels.begin(), parts.labels.end())
                                     : in_file_units(stored.schema, training.x, 1);
    Plot::Values strays_x;
    Plot::Values strays_y;
    for (std::size_t i = 0; i < x.size(); ++i) {
        if (parts.labels[i] >= 0) continue;
        strays_x.push_back(x[i]);
        strays_y.push_back(y[i]);
    }
    Plot::Values numbers(clusters);
    std::iota(numbers.begin(), numbers.end(), 0);

    Plot plot(training.features() > 2 ? "Clusters, in the first two features" : "Clusters", {training.feature_names[0]},
              {on_a_line ? "cluster" : training.feature_names[1]});
    if (!strays_x.empty()) plot.add_points(strays_x, strays_y, "in no cluster", Plot::grey);
    plot.add_groups(x, y, std::vector<std::size_t>(parts.labels.begin(), parts.labels.end()), names);
    plot.add_marks(in_file_units(stored.schema, parts.centres, 0),
                   on_a_line ? numbers : in_file_units(stored.schema, parts.centres, 1), "centres");
    return plot.to_svg();
}

Trainer mean_shift_trainer(Command& command) {
    const auto arguments = std::make_shared<MeanShiftArguments>();
    MeanShiftOptions& options = arguments->options;
    command.add_option("--bandwidth", "NUMBER",
                       "The kernel's size (default: the mean radius that holds 30% of the rows)",
                       [&](const std::string& text) { options.bandwidth = to_positive(text); });
    command.add_option("--kernel", "tophat|gaussian", "The kernel (default: tophat)", [&](const std::string& text) {
        options.kernel = static_cast<MeanShiftKernel>(to_choice(text, {"tophat", "gaussian"}));
    });
    command.add_option("--seeds", "DATA", "Start from the rows of this file (default: every training row)",
                       [&own = *arguments](const std::string& text) { own.seeds = text; });
    command.add_flag("--bin-seeding", "Start from a grid one bandwidth wide, which is faster", options.bin_seeding);
    command.add_option("--min-bin-freq", "N", "The rows that a cell of that grid must hold (default: 1)",
                       [&](const std::string& text) { options.min_bin_freq = to_integer(text, 1); });
    command.add_option("--cluster-all", "yes|no", "Whether training rows far from every centre join one (default: yes)",
                       [&](const std::string& text) { options.cluster_all = to_boolean(text); });
    command.add_option("--max-iter", "N", "The most steps for a seed (default: 300)",
                       [&](const std::string& text) { options.max_iter = to_integer(text, 0); });
    return {.target = Target::none,
            .own_input = [arguments] { return arguments->seeds; },
            .fit = [arguments](const Context& context,
                               const Training& training) { return fit_mean_shift(*arguments, context, training); },
            .plot = plot_clusters};
}

class MeanShiftPredictor : public Predictor {
public:
    MeanShiftPredictor(const MeanShiftModel& model, io::Schema schema) : model_(model), schema_(std::move(schema)) {}

    bool needs_target() const override { return false; }
    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, table.x);
    }

    void describe(Report& report) const override {
        const MeanShiftParts& parts = model_.parts();
        report.add("kernel", name_of(parts.kernel));
        report.add("bandwidth", one_or_all(lengths_in_file_units(schema_, {parts.bandwidth})));
        report.add("clusters", parts.centres.rows());
        if (const Index left_out = std::ranges::count(parts.labels, -1); left_out > 0)
            report.add("unclustered", left_out);
        report.add("iterations", parts.iterations);
        report.add("converged", parts.unconverged == 0);
        report.add("device", parts.device);

        const std::vector<Index> sizes = cluster_sizes(parts.labels);
        Json rows = Json::array();
        for (Index c = 0; c < parts.centres.rows(); ++c) {
            std::vector<double> centre(parts.centres.cols());
            for (Index k = 0; k < std::ssize(centre); ++k)
                centre[k] = in_file_units(schema_, parts.centres.view().row_range(c, 1), k).front();
            rows.push_back({{"cluster", c}, {"rows", sizes[c]}, {"center", centre}});
        }
        report.add_table("cluster_centers", rows);
    }

    void warn_of_poor_fit(const Context& /*context*/, const Table& /*training*/) const override {
        const MeanShiftParts& parts = model_.parts();
        if (parts.unconverged > 0)
            warn(fmt::format("{} of the seeds were still moving at the end; raise --max-iter", parts.unconverged));
        if (parts.centres.rows() == 1)
            warn("there is only one cluster; try a lower --bandwidth, or --normalize standard");
    }

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override {
        TextColumn column{"prediction", {}};
        for (const Index label : predict(context, model_, table.x)) column.cells.push_back(std::to_string(label));
        return {column};
    }

    void add_scores(Report& report, const Context& context, const Table& table) const override {
        const std::vector<Index> labels = predict(context, model_, table.x);
        report.add("mean_distance", mean_distance(model_, table.x, labels));
        report.add("cluster_sizes", cluster_sizes(labels));
    }

private:
    std::vector<Index> cluster_sizes(std::span<const Index> labels) const {
        std::vector<Index> sizes(model_.parts().centres.rows());
        for (const Index label : labels) {
            if (label >= 0) ++sizes[label];
        }
        return sizes;
    }

    MeanShiftModel model_;
    io::Schema schema_;
};

}  // namespace

Kind mean_shift_kind() {
    return {"mean-shift", "Clusters around the modes of the density", mean_shift_trainer,
            make_predictor<MeanShiftPredictor, MeanShiftModel>};
}

}  // namespace mercer::cli
