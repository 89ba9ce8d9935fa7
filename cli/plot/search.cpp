#include "plot/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "plot/plot.hpp"

namespace mercer::cli {
namespace {

/// The values of one parameter along an axis. Those that are no numbers are counted from 1, and named in the label.
struct Dimension {
    Dimension(const SearchResult& result, std::string parameter) : name(std::move(parameter)), axis{name} {
        for (const Parameters& point : result.points) {
            if (point.contains(name) && std::ranges::count(values, point[name]) == 0) values.push_back(point[name]);
        }
        const bool are_numbers = std::ranges::all_of(values, &Value::is_number);
        if (are_numbers) std::ranges::sort(values, {}, &Value::number);
        for (const Value& value : values) {
            places.push_back(are_numbers ? value.number() : static_cast<double>(places.size() + 1));
            if (!are_numbers)
                axis.label +=
                    fmt::format("{} {} is {}", places.size() == 1 ? ":" : ",", places.size(), to_string(value));
        }
        if (are_numbers && places.front() > 0 && places.back() >= 10 * places.front())
            axis.kind = Scale::Kind::logarithmic;
    }

    double place_in(const Parameters& point) const {
        return places[std::ranges::find(values, point[name]) - values.begin()];
    }

    std::string name;
    Axis axis;
    Value::List values;
    Plot::Values places;
};

}  // namespace

std::string plot_search(const SearchResult& result) {
    const Parameters& best = result.points[result.best];
    const auto score_at = [&](const Parameters& changes) {
        Parameters point = best;
        point.update(changes);
        const auto found = std::ranges::find(result.points, point);
        return found == result.points.end() ? std::numeric_limits<double>::quiet_NaN()
                                            : result.means[found - result.points.begin()][result.scoring].number();
    };
    std::vector<Dimension> dimensions;
    for (const Field& field : best) {
        if (Dimension dimension(result, field.name); dimension.values.size() > 1)
            dimensions.push_back(std::move(dimension));
    }
    Plot::Values scores;
    if (dimensions.empty()) {
        Plot::Values folds;
        for (Index fold = 0; fold < result.scores.cols(); ++fold) {
            folds.push_back(static_cast<double>(fold + 1));
            scores.push_back(result.scores(result.best, fold));
        }
        Plot plot("The score of each fold", {"fold"}, {result.scoring});
        plot.add_points(folds, scores);
        return plot.to_svg();
    }
    const Dimension& x = dimensions.front();
    const bool is_map = dimensions.size() > 1;
    const Dimension& y = dimensions[is_map ? 1 : 0];
    for (const Value& row : is_map ? y.values : Value::List(1)) {
        for (const Value& column : x.values) scores.push_back(score_at({{y.name, row}, {x.name, column}}));
    }
    Plot plot(fmt::format("Mean {} over {} folds", result.scoring, result.scores.cols()), x.axis,
              is_map ? y.axis : Axis{result.scoring});
    is_map ? plot.add_heat_map(x.places, y.places, scores, result.scoring) : plot.add_line(x.places, scores);
    plot.add_marks({x.place_in(best)}, {is_map ? y.place_in(best) : score_at({})}, "best");
    return plot.to_svg();
}

}  // namespace mercer::cli
