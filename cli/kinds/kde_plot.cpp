#include <algorithm>
#include <cmath>

#include "io/table/statistics.hpp"
#include "kinds/file_units.hpp"
#include "kinds/kde.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/density_model.hpp"
#include "plot/plot.hpp"

namespace mercer::cli {
namespace {

/// One row for each place of a regular grid that holds the points and their kernels. The first feature runs fastest.
Matrix grid_around(const KernelDensityParts& parts, Index side) {
    const Index dims = parts.points.cols();
    const double reach = is_compact(parts.kernel) ? 1.1 : 3 * axis_deviation(parts.kernel, dims);
    const std::vector<io::Statistics> columns = io::column_statistics(parts.points);
    Matrix grid(DType::float64, dims == 1 ? side : side * side, dims);
    for (Index k = 0; k < dims; ++k) {
        const double margin = reach * parts.bandwidth[k];
        for (Index row = 0; row < grid.rows(); ++row) {
            const double share = static_cast<double>(k == 0 ? row % side : row / side) / static_cast<double>(side - 1);
            grid.mutable_view().at<double>(row, k) =
                std::lerp(columns[k].low - margin, columns[k].high + margin, share);
        }
    }
    return grid;
}

}  // namespace

std::string plot_density(const Context& context, const io::StoredModel& stored, const Table& training) {
    const io::Schema& schema = stored.schema;
    const Index dims = std::min<Index>(training.features(), 2);
    const KernelDensityModel model = leading_features(std::any_cast<const KernelDensityModel&>(stored.model), dims);
    const Index side = dims == 1 ? 600 : 100;
    const Matrix grid = grid_around(model.parts(), side);
    const Matrix logs = predict(context, model, grid);
    const double factor = scaling_factor(schema, 0) * (dims == 2 ? scaling_factor(schema, 1) : 1);
    Plot::Values density(grid.rows());
    for (Index row = 0; row < grid.rows(); ++row) density[row] = factor * std::exp(logs(row, 0));

    const std::vector<std::string>& names = training.feature_names;
    const Plot::Values x = in_file_units(schema, grid.view().row_range(0, side), 0);
    const Plot::Values rows_x = in_file_units(schema, model.parts().points, 0);
    if (dims == 1) {
        Plot plot("Density", {names[0]}, {"density"});
        plot.add_band(x, Plot::Values(side), density);
        plot.add_line(x, density);
        plot.add_points(rows_x, Plot::Values(rows_x.size()), {}, 1);
        return plot.to_svg();
    }
    const MatrixView first_of_each_line(grid.view().data(), DType::float64, side, dims, side * dims, 1);
    Plot plot(training.features() == 2 ? "Density" : "Density of the first two features", {names[0]}, {names[1]});
    plot.add_heat_map(x, in_file_units(schema, first_of_each_line, 1), density, "density");
    // More dots than this would hide the map.
    constexpr std::size_t most_dots = 2000;
    if (rows_x.size() <= most_dots)
        plot.add_points(rows_x, in_file_units(schema, model.parts().points, 1), "training rows", 1);
    return plot.to_svg();
}

}  // namespace mercer::cli
