#include "plot/models.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "io/table/statistics.hpp"
#include "mercer/mercer.hpp"
#include "plot/features.hpp"
#include "plot/gaussian_process.hpp"

namespace mercer::cli {
namespace {

Plot::Values counting(std::size_t count, double first) {
    Plot::Values numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

/// The places along each feature of a grid that holds the points and their kernels.
std::vector<Plot::Values> places_around(const KernelDensityParts& parts, Index side) {
    const Index dims = parts.points.cols();
    const std::vector<io::Statistics> columns = io::column_statistics(parts.points);
    std::vector<Plot::Values> places;
    for (Index k = 0; k < dims; ++k) {
        const double margin = 3 * axis_deviation(parts.kernel, dims) * parts.bandwidth[k];
        places.push_back(evenly_spaced(columns[k].low - margin, columns[k].high + margin, side));
    }
    return places;
}

/// A curve for one feature, and else a map of the first two.
std::string plot_density(const Context& context, const Estimator& estimator, const PlottedRows& rows) {
    const Table& training = rows.training;
    const Encoding& encoding = estimator.encoding();
    const Index dims = std::min<Index>(training.features(), 2);
    const KernelDensityModel model = leading_features(estimator.model<KernelDensityModel>(), dims);
    const std::vector<Plot::Values> places = places_around(model.parts(), dims == 1 ? 600 : 100);
    const Matrix grid = grid_of(places);
    const Matrix logs = predict(context, model, grid);
    const std::vector<double> factors = scaling_factors(encoding);
    Plot::Values density(grid.rows());
    for (Index row = 0; row < grid.rows(); ++row)
        density[row] = factors[0] * (dims == 2 ? factors[1] : 1) * std::exp(logs(row, 0));

    const Plot::Values x = raw_places(encoding, places, 0);
    const Plot::Values rows_x = raw_feature(encoding, model.parts().points, 0);
    if (dims == 1) {
        Plot plot("Density", axis_of(training, 0), {"density"});
        plot.add_band(x, Plot::Values(x.size()), density);
        plot.add_line(x, density);
        plot.add_points(rows_x, Plot::Values(rows_x.size()), {}, 1);
        return plot.to_svg();
    }
    Plot plot(training.features() == 2 ? "Density" : "Density of the first two features", axis_of(training, 0),
              axis_of(training, 1));
    plot.add_heat_map(x, raw_places(encoding, places, 1), density, "density");
    plot.add_points(rows_x, raw_feature(encoding, model.parts().points, 1), "training rows", 1);
    return plot.to_svg();
}

/// The first two features, or for one feature its clusters on separate lines.
std::string plot_clusters(const Context& /*context*/, const Estimator& estimator, const PlottedRows& rows) {
    const Table& training = rows.training;
    const Encoding& encoding = estimator.encoding();
    const auto model = estimator.model<MeanShiftModel>();
    const MeanShiftParts& parts = model.parts();
    std::vector<std::string> names(parts.centres.rows());
    for (std::size_t c = 0; c < names.size(); ++c) names[c] = fmt::format("cluster {}", c);
    const bool on_a_line = training.features() == 1;
    const Plot::Values x = raw_feature(encoding, training.x, 0);
    const Plot::Values y =
        on_a_line ? Plot::Values(parts.labels.begin(), parts.labels.end()) : raw_feature(encoding, training.x, 1);
    Plot::Values strays_x;
    Plot::Values strays_y;
    for (std::size_t i = 0; i < x.size(); ++i) {
        if (parts.labels[i] >= 0) continue;
        strays_x.push_back(x[i]);
        strays_y.push_back(y[i]);
    }
    Plot plot(training.features() > 2 ? "Clusters, in the first two features" : "Clusters", axis_of(training, 0),
              on_a_line ? Axis{"cluster"} : axis_of(training, 1));
    if (!strays_x.empty()) plot.add_points(strays_x, strays_y, "in no cluster", Plot::grey);
    plot.add_groups(x, y, std::vector<std::size_t>(parts.labels.begin(), parts.labels.end()), names);
    plot.add_marks(raw_feature(encoding, parts.centres, 0),
                   on_a_line ? counting(names.size(), 0) : raw_feature(encoding, parts.centres, 1), "centres");
    return plot.to_svg();
}

template <class Model>
std::string plot_loss(const Context& /*context*/, const Estimator& estimator, const PlottedRows& /*rows*/) {
    const auto model = estimator.model<Model>();
    const NetParts& parts = model.parts();
    const Plot::Values iterations = counting(parts.history.loss_curve.size(), 1);
    Plot plot("Loss curve", {parts.optimizer.epochs > 0 ? "epoch" : "step"}, {"loss", Scale::Kind::logarithmic});
    plot.add_line(iterations, parts.history.loss_curve, "training loss");
    if (Plot::Values errors = parts.history.validation_scores; !errors.empty()) {
        for (double& error : errors) error = 1 - error;
        plot.add_line(iterations, errors, parts.classes.empty() ? "held-out 1 - R²" : "held-out error rate", 1);
    }
    return plot.to_svg();
}

}  // namespace

Plotter plotter_of(const KindInfo& kind) {
    const std::map<std::string, Plotter> plotters = {{"gp", plot_gaussian_process},
                                                     {"kde", plot_density},
                                                     {"mean-shift", plot_clusters},
                                                     {"mlp-classifier", plot_loss<NetClassifierModel>},
                                                     {"convnet", plot_loss<NetClassifierModel>},
                                                     {"mlp-regressor", plot_loss<NetRegressorModel>}};
    return plotters.contains(kind.name) ? plotters.at(kind.name) : nullptr;
}

}  // namespace mercer::cli
