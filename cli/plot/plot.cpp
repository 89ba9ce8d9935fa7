#include "plot/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "plot/svg.hpp"

namespace mercer::cli {
namespace {

// The frame around the data, in pixels. The legend and the colour bar stand to its right.
constexpr double left = 90;
constexpr double top = 44;
constexpr double right = 690;
constexpr double bottom = 464;
constexpr double key_left = right + 20;
constexpr double line_height = 20;

constexpr double margin = 0.03;
constexpr std::size_t most_dots = 10000;
constexpr std::string_view middle = "text-anchor='middle'";
constexpr std::string_view cross = "m-5 -5l10 10m0 -10l-10 10";

double across(double share) { return std::lerp(left, right, share); }
double up(double share) { return std::lerp(bottom, top, share); }

std::string stroke(std::string_view path, std::string_view colour, double width, double opacity = 1) {
    return fmt::format("<path d='{}' fill='none' stroke='{}' stroke-width='{:.3g}' stroke-opacity='{}'/>\n", path,
                       colour, width, opacity);
}

std::string shade(std::string_view path, std::string_view colour) {
    return fmt::format("<path d='{}' fill='{}' fill-opacity='0.22'/>\n", path, colour);
}

std::string marks(std::string_view path) { return stroke(path, "white", 5) + stroke(path, "black", 2); }

std::string upright_text(double x, double y, std::string_view content, std::size_t most_characters) {
    return svg::text(-y, x, content, "text-anchor='middle' transform='rotate(-90)'", most_characters);
}

}  // namespace

Plot::Plot(std::string title, const Axis& x, const Axis& y)
    : title_(std::move(title)), x_label_(x.label), y_label_(y.label), x_(x.logarithmic), y_(y.logarithmic) {}

void Plot::add_line(Values x, Values y, const std::string& name, std::size_t colour) {
    x_.include(x);
    y_.include(y, margin);
    list(name, stroke("M-8 0h16", svg::group_colour(colour), 2));
    layers_.emplace_back([x = std::move(x), y = std::move(y), colour](const Plot& plot) {
        // "h0" makes a lone point a dot.
        return stroke(plot.path(x, y, "M", "L", x.size() == 1 ? "h0" : ""), svg::group_colour(colour), 2);
    });
}

void Plot::add_band(Values x, Values low, Values high, const std::string& name, std::size_t colour) {
    // The outline goes out along one curve and back along the other.
    Values outline_x = x;
    outline_x.insert(outline_x.end(), x.rbegin(), x.rend());
    low.insert(low.end(), high.rbegin(), high.rend());
    x_.include(x);
    y_.include(low, margin);
    list(name, shade("M-8 -6h16v12h-16", svg::group_colour(colour)));
    layers_.emplace_back([x = std::move(outline_x), y = std::move(low), colour](const Plot& plot) {
        std::string outline = plot.path(x, y, "L", "L");
        if (!outline.empty()) outline.front() = 'M';
        return shade(outline, svg::group_colour(colour));
    });
}

void Plot::add_points(const Values& x, const Values& y, const std::string& name, std::size_t colour) {
    add_dots(x, y, name, colour, x.size());
}

void Plot::add_groups(const Values& x, const Values& y, std::span<const std::size_t> groups,
                      std::span<const std::string> names) {
    x_.include(x, margin);
    y_.include(y, margin);
    std::vector<std::pair<Values, Values>> members(names.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
        if (groups[i] >= names.size()) continue;
        members[groups[i]].first.push_back(x[i]);
        members[groups[i]].second.push_back(y[i]);
    }
    for (std::size_t g = 0; g < names.size(); ++g) add_dots(members[g].first, members[g].second, names[g], g, x.size());
}

void Plot::add_dots(const Values& x, const Values& y, const std::string& name, std::size_t colour, std::size_t of_all) {
    x_.include(x, has_heat_ ? 0 : margin);
    y_.include(y, has_heat_ ? 0 : margin);
    list(name, stroke("M0 0h0", svg::group_colour(colour), 8));
    Values kept_x;
    Values kept_y;
    for (std::size_t i = 0; i < x.size(); i += (of_all + most_dots - 1) / most_dots) {
        kept_x.push_back(x[i]);
        kept_y.push_back(y[i]);
    }
    const double width = std::clamp(100 / std::sqrt(static_cast<double>(of_all)), 2.0, has_heat_ ? 3.5 : 6.0);
    layers_.emplace_back([x = std::move(kept_x), y = std::move(kept_y), colour, width](const Plot& plot) {
        return stroke(plot.path(x, y, "M", "M", "h0"), svg::group_colour(colour), width, 0.75);
    });
}

void Plot::add_marks(Values x, Values y, const std::string& name) {
    x_.include(x);
    y_.include(y);
    list(name, marks(fmt::format("M0 0{}", cross)));
    layers_.emplace_back(
        [x = std::move(x), y = std::move(y)](const Plot& plot) { return marks(plot.path(x, y, "M", "M", cross)); });
}

void Plot::add_heat_map(const Values& x, const Values& y, Values values, const std::string& name) {
    Values x_edges = x_.cell_edges(x);
    Values y_edges = y_.cell_edges(y);
    x_.include(x_edges);
    y_.include(y_edges);
    heat_.include(values);
    heat_label_ = name;
    has_heat_ = true;
    layers_.emplace_back(
        [x = std::move(x_edges), y = std::move(y_edges), values = std::move(values)](const Plot& plot) {
            std::string cells;
            for (std::size_t cell = 0; cell < values.size(); ++cell) {
                if (!plot.heat_.shows(values[cell])) continue;
                const std::size_t row = cell / (x.size() - 1);
                const std::size_t column = cell % (x.size() - 1);
                // Edges on whole pixels leave no seams.
                const auto x_at = [&](std::size_t edge) { return std::round(across(plot.x_.share(x[edge]))); };
                const auto y_at = [&](std::size_t edge) { return std::round(up(plot.y_.share(y[edge]))); };
                cells += svg::rectangle(x_at(column), y_at(row + 1), x_at(column + 1) - x_at(column),
                                        y_at(row) - y_at(row + 1), svg::heat_colour(plot.heat_.share(values[cell])));
            }
            return fmt::format("<g shape-rendering='crispEdges'>\n{}</g>\n", cells);
        });
}

std::string Plot::to_svg() const {
    const double width = right + (has_heat_ || !legend_.empty() ? 190 : 40);
    const double height = bottom + 56;
    std::string picture = fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif' font-size='13' stroke-linecap='round' stroke-linejoin='round'>\n",
        width, height);
    picture += svg::rectangle(0, 0, width, height, "white");
    picture += svg::text(across(0.5), top - 16, title_, "text-anchor='middle' font-size='16'");
    for (const auto& layer : layers_) picture += layer(*this);
    return picture + axes() + legend() + (has_heat_ ? colour_bar() : "") + "</svg>\n";
}

void Plot::list(const std::string& name, std::string symbol) {
    if (!name.empty()) legend_.push_back({name, std::move(symbol)});
}

std::string Plot::path(const Values& x, const Values& y, std::string_view first, std::string_view next,
                       std::string_view after) const {
    std::string data;
    bool running = false;
    for (std::size_t i = 0; i < x.size(); ++i) {
        const bool shown = x_.shows(x[i]) && y_.shows(y[i]);
        if (shown) {
            data += fmt::format("{}{:.1f} {:.1f}{}", running ? next : first, across(x_.share(x[i])), up(y_.share(y[i])),
                                after);
        }
        running = shown;
    }
    return data;
}

std::string Plot::axes() const {
    std::string lines = fmt::format("M{0} {1}H{2}V{3}H{0}Z", left, top, right, bottom);
    std::string labels =
        svg::text(across(0.5), bottom + 42, x_label_, middle) + upright_text(20, up(0.5), y_label_, 50);
    for (const Scale::Tick& tick : x_.ticks()) {
        lines += fmt::format("M{:.1f} {}v5", across(tick.share), bottom);
        labels += svg::text(across(tick.share), bottom + 20, tick.text, middle);
    }
    for (const Scale::Tick& tick : y_.ticks()) {
        lines += fmt::format("M{} {:.1f}h-5", left, up(tick.share));
        labels += svg::text(left - 9, up(tick.share) + 4, tick.text, "text-anchor='end'");
    }
    return stroke(lines, "#444", 1) + labels;
}

std::string Plot::legend() const {
    // Of too many entries, the first few and the last are listed.
    const std::size_t room = has_heat_ ? 5 : 12;
    const bool shortened = legend_.size() > room;
    std::string entries;
    for (std::size_t line = 0; line < std::min(room, legend_.size()); ++line) {
        const LegendEntry more{fmt::format("{} more", legend_.size() - room + 1), ""};
        const LegendEntry& own = line + 1 == room ? legend_.back() : legend_[line];
        const LegendEntry& entry = shortened && line + 2 == room ? more : own;
        entries += fmt::format("<g transform='translate({} {})'>\n{}{}</g>\n", key_left + 8,
                               top + 8 + line_height * static_cast<double>(line), entry.symbol,
                               svg::text(16, 4, entry.name, {}, 19));
    }
    return entries;
}

std::string Plot::colour_bar() const {
    constexpr int steps = 60;
    constexpr double width = 16;
    constexpr double step_height = 5;
    constexpr double height = steps * step_height;
    std::string bar = "<g shape-rendering='crispEdges'>\n";
    for (int step = 0; step < steps; ++step) {
        bar += svg::rectangle(key_left, bottom - (step + 1) * step_height, width, step_height,
                              svg::heat_colour((step + 0.5) / steps));
    }
    bar += "</g>\n";
    for (const Scale::Tick& tick : heat_.ticks()) {
        bar += svg::text(key_left + width + 6, bottom - tick.share * height + 4, tick.text);
    }
    return bar + upright_text(key_left + 105, bottom - height / 2, heat_label_, 40);
}

}  // namespace mercer::cli
