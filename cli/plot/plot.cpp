#include "plot/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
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
constexpr double digit_width = 8.3;
constexpr std::size_t heat_levels = 60;
constexpr std::string_view middle = "text-anchor='middle'";
constexpr std::string_view cross = "m-5 -5l10 10m0 -10l-10 10";

double across(double fraction) { return std::lerp(left, right, fraction); }
double up(double fraction) { return std::lerp(bottom, top, fraction); }

std::string stroke(std::string_view path, std::string_view colour, double width, double opacity = 1) {
    return fmt::format("<path d='{}' fill='none' stroke='{}' stroke-width='{:.3g}' stroke-opacity='{}'/>\n", path,
                       colour, width, opacity);
}

std::string shade(std::string_view path, std::string_view colour) {
    return fmt::format("<path d='{}' fill='{}' fill-opacity='0.22'/>\n", path, colour);
}

std::string level_colour(std::size_t level) {
    return svg::heat_colour((static_cast<double>(level) + 0.5) / heat_levels);
}

/// About that of the widest of its ticks' labels.
double label_width(const Scale& scale) {
    std::size_t digits = 0;
    for (const Scale::Tick& tick : scale.ticks()) digits = std::max(digits, tick.text.size());
    return std::ceil(static_cast<double>(digits) * digit_width);
}

std::string marks(std::string_view path) { return stroke(path, "white", 5) + stroke(path, "black", 2); }

std::string upright_text(double x, double y, std::string_view content, std::size_t most_characters) {
    return svg::text(-y, x, content, "text-anchor='middle' transform='rotate(-90)'", most_characters);
}

}  // namespace

Plot::Plot(std::string title, const Axis& x, const Axis& y)
    : title_(std::move(title)), x_label_(x.label), y_label_(y.label), x_(x.kind), y_(y.kind) {}

void Plot::add_line(Values x, Values y, const std::string& name, std::size_t colour) {
    x_.include(x);
    y_.include(y, margin);
    list(name, stroke("M-8 0h16", svg::group_colour(colour), 2));
    layers_.emplace_back([x = std::move(x), y = std::move(y), colour](const Plot& plot) {
        // "h0" makes a lone point a dot.
        return stroke(plot.path(x, y, "M", "L", x.size() == 1 ? "h0" : ""), svg::group_colour(colour), 1.5);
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
    x_.include(x, has_heat_ ? 0 : margin);
    y_.include(y, has_heat_ ? 0 : margin);
    dot_count_ += x.size();
    list(name, stroke("M0 0h0", svg::group_colour(colour), 8));
    layers_.emplace_back([x, y, colour](const Plot& plot) { return plot.dots(x, y, colour); });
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
    for (std::size_t g = 0; g < names.size(); ++g) add_points(members[g].first, members[g].second, names[g], g);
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
    layers_.emplace_back([x = std::move(x_edges), y = std::move(y_edges),
                          values = std::move(values)](const Plot& plot) { return plot.cells(x, y, values); });
}

std::string Plot::stacked(std::span<const Plot> plots) {
    constexpr double plot_height = bottom + 56;
    double shift = 0;
    std::string groups;
    for (const Plot& plot : plots) shift = std::max(shift, plot.overhang());
    double width = 0;
    double height = 0;
    for (const Plot& plot : plots) {
        groups += fmt::format("<g transform='translate({} {})'>\n", shift, height);
        groups += svg::text(across(0.5), top - 16, plot.title_, "text-anchor='middle' font-size='16'");
        for (const auto& layer : plot.layers_) groups += layer(plot);
        groups += plot.axes() + plot.legend() + (plot.has_heat_ ? plot.colour_bar() : "") + "</g>\n";
        width = std::max(width, shift + right + (plot.has_heat_ || !plot.legend_.empty() ? 190 : 80));
        height += plot_height;
    }
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif' font-size='13' stroke-linecap='round' stroke-linejoin='round'>\n{2}{3}</svg>\n",
        width, height, svg::rectangle(0, 0, width, height, "white"), groups);
}

std::string Plot::dots(const Values& x, const Values& y, std::size_t colour) const {
    // More would make the file large, or hide a map.
    const double most = has_heat_ ? 2000 : 10000;
    const auto count = static_cast<double>(dot_count_);
    const double fraction = most / count;
    Values kept_x;
    Values kept_y;
    for (std::size_t i = 0; i < x.size(); ++i) {
        // Multiples of the golden ratio spread evenly, and unlike a stride fall in step with no period of the rows.
        if (std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0) >= fraction) continue;
        kept_x.push_back(x[i]);
        kept_y.push_back(y[i]);
    }
    const double width = std::clamp(100 / std::sqrt(count), 2.0, has_heat_ ? 4.0 : 6.0);
    const std::string data = path(kept_x, kept_y, "M", "M", "h0");
    // A rim shows a few dots against the darkest cells.
    const std::string rims = has_heat_ && width > 3 ? stroke(data, "white", width + 1.5, 0.75) : "";
    return rims + stroke(data, svg::group_colour(colour), width, 0.75);
}

std::string Plot::cells(const Values& x_edges, const Values& y_edges, const Values& values) const {
    // There is one path for each level of the colour bar, and one rectangle for each run of cells at a level.
    const auto level_of = [&](double value) {
        if (!heat_.shows(value)) return heat_levels;
        return std::min(static_cast<std::size_t>(heat_.fraction(value) * heat_levels), heat_levels - 1);
    };
    // Edges on whole pixels leave no seams.
    const auto x_at = [&](std::size_t edge) { return std::lround(across(x_.fraction(x_edges[edge]))); };
    const auto y_at = [&](std::size_t edge) { return std::lround(up(y_.fraction(y_edges[edge]))); };
    const std::size_t columns = x_edges.size() - 1;
    std::array<std::string, heat_levels> paths;
    for (std::size_t cell = 0; cell < values.size();) {
        const std::size_t row = cell / columns;
        const std::size_t first = cell % columns;
        const std::size_t level = level_of(values[cell]);
        while (cell < (row + 1) * columns && level_of(values[cell]) == level) ++cell;
        if (level == heat_levels) continue;
        paths[level] +=
            fmt::format("M{0} {1}H{2}V{3}H{0}", x_at(first), y_at(row), x_at(cell - row * columns), y_at(row + 1));
    }
    std::string markup;
    for (std::size_t level = 0; level < heat_levels; ++level) {
        if (!paths[level].empty())
            markup += fmt::format("<path d='{}' fill='{}'/>\n", paths[level], level_colour(level));
    }
    return fmt::format("<g shape-rendering='crispEdges'>\n{}</g>\n", markup);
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
            data += fmt::format("{}{:.1f} {:.1f}{}", running ? next : first, across(x_.fraction(x[i])),
                                up(y_.fraction(y[i])), after);
        }
        running = shown;
    }
    return data;
}

double Plot::overhang() const { return std::max(label_width(y_) - 50, 0.0); }

std::string Plot::axes() const {
    std::string lines = fmt::format("M{0} {1}H{2}V{3}H{0}Z", left, top, right, bottom);
    std::string labels =
        svg::text(across(0.5), bottom + 42, x_label_, middle) + upright_text(20 - overhang(), up(0.5), y_label_, 50);
    for (const Scale::Tick& tick : x_.ticks()) {
        lines += fmt::format("M{:.1f} {}v5", across(tick.fraction), bottom);
        labels += svg::text(across(tick.fraction), bottom + 20, tick.text, middle);
    }
    for (const Scale::Tick& tick : y_.ticks()) {
        lines += fmt::format("M{} {:.1f}h-5", left, up(tick.fraction));
        labels += svg::text(left - 9, up(tick.fraction) + 4, tick.text, "text-anchor='end'");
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
        const LegendEntry& listed = line + 1 == room ? legend_.back() : legend_[line];
        const LegendEntry& entry = shortened && line + 2 == room ? more : listed;
        entries += fmt::format("<g transform='translate({} {})'>\n{}{}</g>\n", key_left + 8,
                               top + 8 + line_height * static_cast<double>(line), entry.symbol,
                               svg::text(16, 4, entry.name, {}, 19));
    }
    return entries;
}

std::string Plot::colour_bar() const {
    constexpr double width = 16;
    constexpr double step_height = 5;
    constexpr double height = heat_levels * step_height;
    std::string bar = "<g shape-rendering='crispEdges'>\n";
    for (std::size_t level = 0; level < heat_levels; ++level) {
        bar += svg::rectangle(key_left, bottom - static_cast<double>(level + 1) * step_height, width, step_height,
                              level_colour(level));
    }
    bar += "</g>\n";
    for (const Scale::Tick& tick : heat_.ticks()) {
        bar += svg::text(key_left + width + 6, bottom - tick.fraction * height + 4, tick.text);
    }
    return bar + upright_text(key_left + width + 28 + label_width(heat_), bottom - height / 2, heat_label_, 40);
}

}  // namespace mercer::cli
