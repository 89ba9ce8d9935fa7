#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plot/scale.hpp"
#include "plot/svg.hpp"

namespace mercer::cli {

struct Axis {
    std::string label;
    Scale::Kind kind = Scale::Kind::linear;
};

/// A chart for --plot. Layers are drawn in the order that they are added, and the axes grow to hold them all.
///
/// A layer with a name is listed in the legend, and `colour` counts through a palette. A value that its axis cannot
/// show, such as NaN, is left out. Any text is safe to pass.
class Plot {
public:
    using Values = std::vector<double>;
    /// Colours outside the palette.
    static constexpr std::size_t grey = svg::no_group;
    static constexpr std::size_t black = svg::black;

    Plot(std::string title, const Axis& x, const Axis& y);

    void add_line(Values x, Values y, const std::string& name = {}, std::size_t colour = 0);
    /// Shades between two curves.
    void add_band(Values x, Values low, Values high, const std::string& name = {}, std::size_t colour = 0);
    /// Dots of one colour. Of very many, a sample is drawn, and the same fraction of every layer.
    void add_points(const Values& x, const Values& y, const std::string& name = {}, std::size_t colour = 0);
    /// Point i belongs to `names[groups[i]]`, and each group has its own colour. Any other point is left out.
    void add_groups(const Values& x, const Values& y, std::span<const std::size_t> groups,
                    std::span<const std::string> names);
    /// Crosses that stand out on any layer, for a best value or a centre.
    void add_marks(Values x, Values y, const std::string& name = {});
    /// values[row × x.size() + column] fills the cell around (x[column], y[row]), both ascending. A plot takes one.
    void add_heat_map(const Values& x, const Values& y, Values values, const std::string& name);

    std::string to_svg() const { return stacked({this, 1}); }
    /// Several plots as one picture, from the top down.
    static std::string stacked(std::span<const Plot> plots);

private:
    struct LegendEntry {
        std::string name;
        std::string symbol;  ///< Markup around the origin.
    };

    std::string dots(const Values& x, const Values& y, std::size_t colour) const;
    std::string cells(const Values& x_edges, const Values& y_edges, const Values& values) const;
    void list(const std::string& name, std::string symbol);
    /// Path data for the points that can be shown: `first` opens each unbroken run, and `next` continues it.
    std::string path(const Values& x, const Values& y, std::string_view first, std::string_view next,
                     std::string_view after = {}) const;
    /// By how many pixels the numbers on the y axis are wider than the usual margin allows.
    double overhang() const;
    std::string axes() const;
    std::string legend() const;
    std::string colour_bar() const;

    std::string title_;
    std::string x_label_;
    std::string y_label_;
    std::string heat_label_;
    Scale x_;
    Scale y_;
    Scale heat_;
    bool has_heat_ = false;
    std::size_t dot_count_ = 0;  ///< Of all the layers, before sampling.
    /// Each gives its markup, once the scales are final.
    std::vector<std::function<std::string(const Plot&)>> layers_;
    std::vector<LegendEntry> legend_;
};

}  // namespace mercer::cli
