#include <algorithm>
#include <cmath>

#include "io/table/statistics.hpp"
#include "kinds/file_units.hpp"
#include "kinds/kernel_regression.hpp"
#include "mercer/gaussian_process.hpp"
#include "plot/plot.hpp"

namespace mercer::cli {

// The band runs along the first feature, a tenth beyond the rows on each side, with any others at their means.
std::string plot_band(const Context& context, const io::StoredModel& stored, const Table& training) {
    constexpr Index places = 1000;
    const auto& model = std::any_cast<const GaussianProcessModel&>(stored.model);
    const io::Schema& schema = stored.schema;
    const std::vector<io::Statistics> columns = io::column_statistics(training.x);
    const double margin = columns[0].high > columns[0].low ? (columns[0].high - columns[0].low) / 10 : 1;
    Matrix line(DType::float64, places, training.features());
    for (Index i = 0; i < places; ++i) {
        for (Index k = 1; k < line.cols(); ++k) line.mutable_view().at<double>(i, k) = columns[k].mean;
        line.mutable_view().at<double>(i, 0) =
            std::lerp(columns[0].low - margin, columns[0].high + margin, static_cast<double>(i) / (places - 1));
    }

    const Matrix means = predict(context, model, line);
    const Matrix deviations = predict_deviation(context, model, line);
    const auto curve = [&](double shift) {
        Plot::Values values(places);
        for (Index i = 0; i < places; ++i) {
            values[i] = schema.target.offset + schema.target.scale * (means(i, 0) + shift * deviations(i, 0));
        }
        return values;
    };
    const Plot::Values x = in_file_units(schema, line, 0);
    Plot plot(line.cols() == 1 ? "Gaussian process" : "Gaussian process, other features at their means",
              {training.feature_names[0]}, {schema.target.name});
    plot.add_band(x, curve(-half_width_95), curve(half_width_95), "95% band");
    plot.add_points(in_file_units(schema, training.x, 0), training.y, "training rows", Plot::grey);
    plot.add_line(x, curve(0), "mean");
    return plot.to_svg();
}

}  // namespace mercer::cli
