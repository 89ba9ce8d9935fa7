#include "plot/gaussian_process.hpp"

#include <algorithm>
#include <array>

#include "io/table/schema.hpp"
#include "io/table/statistics.hpp"
#include "plot/features.hpp"

namespace mercer::cli {
namespace {

constexpr std::size_t held_out_colour = 1;

/// Places along an encoded feature, which cover the training and held-out rows and `margin` of their range beyond.
Plot::Values places_along(const PlottedRows& rows, Index feature, double margin, Index count) {
    const auto range_of = [&](const Table& table) {
        return io::column_statistics(table.x.view().col_range(0, feature + 1))[feature];
    };
    const io::Statistics training = range_of(rows.training);
    const io::Statistics held_out = rows.held_out ? range_of(*rows.held_out) : training;
    const double low = std::min(training.low, held_out.low);
    const double high = std::max(training.high, held_out.high);
    const double spare = high > low ? margin * (high - low) : 1;
    return evenly_spaced(low - spare, high + spare, count);
}

struct Posterior {
    Plot::Values mean;
    Plot::Values deviation;
};

Posterior posterior_on(const Context& context, const Estimator& estimator, const Table& training,
                       std::span<const Plot::Values> places) {
    // The eye hardly sees an error of 3%, and it spares a large model a solve for each place.
    constexpr double deviation_tol = 0.03;
    Table grid = training;
    grid.x = grid_of(places);
    const Predictions found = predict(context, estimator, grid, {.deviations = true, .deviation_tol = deviation_tol});
    Posterior posterior;
    for (Index i = 0; i < grid.rows(); ++i) {
        posterior.mean.push_back(found.values(i, 0));
        posterior.deviation.push_back(found.deviations(i, 0));
    }
    return posterior;
}

std::string plot_band(const Context& context, const Estimator& estimator, const PlottedRows& rows) {
    constexpr double half_width_95 = 1.959964;
    const Table& training = rows.training;
    const Encoding& encoding = training.encoding;
    std::vector<Plot::Values> places;
    for (const io::Statistics& column : io::column_statistics(training.x)) places.push_back({column.mean});
    places[0] = places_along(rows, 0, 0.1, 1000);
    const Posterior posterior = posterior_on(context, estimator, training, places);
    const auto curve = [&](double shift) {
        Plot::Values values = posterior.mean;
        for (std::size_t i = 0; i < values.size(); ++i) values[i] += shift * posterior.deviation[i];
        return values;
    };
    const Plot::Values x = raw_places(encoding, places, 0);
    Plot plot(places.size() == 1 ? "Gaussian process" : "Gaussian process, other features at their means",
              axis_of(training, 0), {encoding.impl().target.name});
    plot.add_band(x, curve(-half_width_95), curve(half_width_95), "95% band");
    plot.add_points(raw_feature(encoding, training.x, 0), training.y, "training rows", Plot::grey);
    if (const auto& held_out = rows.held_out)
        plot.add_points(raw_feature(encoding, held_out->x, 0), held_out->y, "held-out rows", held_out_colour);
    plot.add_line(x, posterior.mean, "mean");
    return plot.to_svg();
}

std::string plot_maps(const Context& context, const Estimator& estimator, const PlottedRows& rows) {
    const Table& training = rows.training;
    const Encoding& encoding = training.encoding;
    // The cells are four pixels square.
    const std::array places = {places_along(rows, 0, 0.01, 150), places_along(rows, 1, 0.01, 105)};
    const Posterior posterior = posterior_on(context, estimator, training, places);
    const auto map = [&](const std::string& title, const Plot::Values& values, const std::string& name) {
        Plot plot(title, axis_of(training, 0), axis_of(training, 1));
        plot.add_heat_map(raw_places(encoding, places, 0), raw_places(encoding, places, 1), values, name);
        const auto add_rows = [&](const Table& table, const std::string& label, std::size_t colour) {
            plot.add_points(raw_feature(encoding, table.x, 0), raw_feature(encoding, table.x, 1), label, colour);
        };
        add_rows(training, "training rows", Plot::black);
        if (rows.held_out) add_rows(*rows.held_out, "held-out rows", held_out_colour);
        return plot;
    };
    const std::string& target = encoding.impl().target.name;
    return Plot::stacked(
        std::array{map("Gaussian process: mean", posterior.mean, target),
                   map("Standard deviation, noise included", posterior.deviation, "deviation of " + target)});
}

}  // namespace

std::string plot_gaussian_process(const Context& context, const Estimator& estimator, const PlottedRows& rows) {
    return rows.training.features() == 2 ? plot_maps(context, estimator, rows) : plot_band(context, estimator, rows);
}

}  // namespace mercer::cli
