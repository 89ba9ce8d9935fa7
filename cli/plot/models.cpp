#include "plot/models.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "io/table/schema.hpp"
#include "io/table/statistics.hpp"
#include "mercer/mercer.hpp"
#include "plot/plot.hpp"

namespace mercer::cli {
namespace {

/// One feature of some encoded rows, as the file has it.
Plot::Values raw_feature(const Estimator& estimator, MatrixView rows, Index feature) {
    const Matrix raw = unscaled(estimator.encoding(), rows.col_range(0, feature + 1));
    Plot::Values values(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) values[i] = raw(i, feature);
    return values;
}

Plot::Values counting(std::size_t count, double first) {
    Plot::Values numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

/// The band runs along the first feature, a tenth beyond the rows on each side, with any others at their means.
std::string plot_band(const Context& context, const Estimator& estimator, const Table& training) {
    constexpr Index places = 1000;
    constexpr double half_width_95 = 1.959964;
    const std::vector<io::Statistics> columns = io::column_statistics(training.x);
    const double margin = columns[0].high > columns[0].low ? (columns[0].high - columns[0].low) / 10 : 1;
    Table line = training;
    line.x = Matrix(DType::float64, places, training.features());
    for (Index i = 0; i < places; ++i) {
        for (Index k = 1; k < line.x.cols(); ++k) line.x.mutable_view().at<double>(i, k) = columns[k].mean;
        line.x.mutable_view().at<double>(i, 0) =
            std::lerp(columns[0].low - margin, columns[0].high + margin, static_cast<double>(i) / (places - 1));
    }
    const Predictions found = predict(context, estimator, line, {.deviations = true});
    const auto curve = [&](double shift) {
        Plot::Values values(places);
        for (Index i = 0; i < places; ++i) values[i] = found.values(i, 0) + shift * found.deviations(i, 0);
        return values;
    };
    const Plot::Values x = raw_feature(estimator, line.x, 0);
    Plot plot(line.x.cols() == 1 ? "Gaussian process" : "Gaussian process, other features at their means",
              {training.feature_names[0]}, {training.encoding.impl().target.name});
    plot.add_band(x, curve(-half_width_95), curve(half_width_95), "95% band");
    plot.add_points(raw_feature(estimator, training.x, 0), training.y, "training rows", Plot::grey);
    plot.add_line(x, curve(0), "mean");
    return plot.to_svg();
}

/// One row for each place of a regular grid that holds the points and their kernels. The first feature runs fastest.
Matrix grid_around(const KernelDensityParts& parts, Index side) {
    const Index dims = parts.points.cols();
    const std::vector<io::Statistics> columns = io::column_statistics(parts.points);
    Matrix grid(DType::float64, dims == 1 ? side : side * side, dims);
    for (Index k = 0; k < dims; ++k) {
        const double margin = 3 * axis_deviation(parts.kernel, dims) * parts.bandwidth[k];
        for (Index row = 0; row < grid.rows(); ++row) {
            const double fraction =
                static_cast<double>(k == 0 ? row % side : row / side) / static_cast<double>(side - 1);
            grid.mutable_view().at<double>(row, k) =
                std::lerp(columns[k].low - margin, columns[k].high + margin, fraction);
        }
    }
    return grid;
}

/// A curve for one feature, and else a map of the first two.
std::string plot_density(const Context& context, const Estimator& estimator, const Table& training) {
    const Index dims = std::min<Index>(training.features(), 2);
    const KernelDensityModel model = leading_features(estimator.model<KernelDensityModel>(), dims);
    const Index side = dims == 1 ? 600 : 100;
    const Matrix grid = grid_around(model.parts(), side);
    const Matrix logs = predict(context, model, grid);
    const std::vector<double> factors = scaling_factors(estimator.encoding());
    Plot::Values density(grid.rows());
    for (Index row = 0; row < grid.rows(); ++row)
        density[row] = factors[0] * (dims == 2 ? factors[1] : 1) * std::exp(logs(row, 0));

    const std::vector<std::string>& names = training.feature_names;
    const Plot::Values x = raw_feature(estimator, grid.view().row_range(0, side), 0);
    const Plot::Values rows_x = raw_feature(estimator, model.parts().points, 0);
    if (dims == 1) {
        Plot plot("Density", {names[0]}, {"density"});
        plot.add_band(x, Plot::Values(side), density);
        plot.add_line(x, density);
        plot.add_points(rows_x, Plot::Values(rows_x.size()), {}, 1);
        return plot.to_svg();
    }
    const MatrixView first_of_each_line(grid.view().data(), DType::float64, side, dims, side * dims, 1);
    Plot plot(training.features() == 2 ? "Density" : "Density of the first two features", {names[0]}, {names[1]});
    plot.add_heat_map(x, raw_feature(estimator, first_of_each_line, 1), density, "density");
    // More dots than this would hide the map.
    constexpr std::size_t most_dots = 2000;
    if (rows_x.size() <= most_dots)
        plot.add_points(rows_x, raw_feature(estimator, model.parts().points, 1), "training rows", 1);
    return plot.to_svg();
}

/// The first two features, or for one feature its clusters on separate lines.
std::string plot_clusters(const Context& /*context*/, const Estimator& estimator, const Table& training) {
    const auto model = estimator.model<MeanShiftModel>();
    const MeanShiftParts& parts = model.parts();
    std::vector<std::string> names(parts.centres.rows());
    for (std::size_t c = 0; c < names.size(); ++c) names[c] = fmt::format("cluster {}", c);
    const bool on_a_line = training.features() == 1;
    const Plot::Values x = raw_feature(estimator, training.x, 0);
    const Plot::Values y =
        on_a_line ? Plot::Values(parts.labels.begin(), parts.labels.end()) : raw_feature(estimator, training.x, 1);
    Plot::Values strays_x;
    Plot::Values strays_y;
    for (std::size_t i = 0; i < x.size(); ++i) {
        if (parts.labels[i] >= 0) continue;
        strays_x.push_back(x[i]);
        strays_y.push_back(y[i]);
    }
    Plot plot(training.features() > 2 ? "Clusters, in the first two features" : "Clusters", {training.feature_names[0]},
              {on_a_line ? "cluster" : training.feature_names[1]});
    if (!strays_x.empty()) plot.add_points(strays_x, strays_y, "in no cluster", Plot::grey);
    plot.add_groups(x, y, std::vector<std::size_t>(parts.labels.begin(), parts.labels.end()), names);
    plot.add_marks(raw_feature(estimator, parts.centres, 0),
                   on_a_line ? counting(names.size(), 0) : raw_feature(estimator, parts.centres, 1), "centres");
    return plot.to_svg();
}

template <class Model>
std::string plot_loss(const Context& /*context*/, const Estimator& estimator, const Table& /*training*/) {
    const auto model = estimator.model<Model>();
    const NetParts& parts = model.parts();
    const Plot::Values iterations = counting(parts.history.loss_curve.size(), 1);
    Plot plot("Loss curve", {parts.optimizer.epochs > 0 ? "epoch" : "step"}, {"loss", true});
    plot.add_line(iterations, parts.history.loss_curve, "training loss");
    if (Plot::Values errors = parts.history.validation_scores; !errors.empty()) {
        for (double& error : errors) error = 1 - error;
        plot.add_line(iterations, errors, parts.classes.empty() ? "held-out 1 - R²" : "held-out error rate", 1);
    }
    return plot.to_svg();
}

}  // namespace

Plotter plotter_of(const KindInfo& kind) {
    const std::map<std::string, Plotter> plotters = {{"gp", plot_band},
                                                     {"kde", plot_density},
                                                     {"mean-shift", plot_clusters},
                                                     {"mlp-classifier", plot_loss<NetClassifierModel>},
                                                     {"convnet", plot_loss<NetClassifierModel>},
                                                     {"mlp-regressor", plot_loss<NetRegressorModel>}};
    return plotters.contains(kind.name) ? plotters.at(kind.name) : nullptr;
}

}  // namespace mercer::cli
