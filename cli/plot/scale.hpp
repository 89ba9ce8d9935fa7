#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace mercer::cli {

/// Places values along one axis of a picture.
class Scale {
public:
    /// Dates are days since 1970-01-01, and times are fractions of a day.
    enum class Kind : std::uint8_t { linear, logarithmic, dates, times };

    struct Tick {
        double fraction;
        std::string text;
    };

    explicit Scale(Kind kind = Kind::linear) : kind_(kind) {}

    /// Whether the value has a place: it is finite, and positive on a logarithmic scale.
    bool shows(double value) const;
    /// Widens the scale to hold those of the values that it shows, with `margin` of their range to spare at each end.
    void include(std::span<const double> values, double margin = 0);

    /// From 0 at the low end to 1 at the high end.
    double fraction(double value) const;
    /// A few round values.
    std::vector<Tick> ticks() const;

    /// The n + 1 edges of the cells around n ascending centres.
    std::vector<double> cell_edges(std::span<const double> centres) const;

private:
    struct Ends {
        double low = std::numeric_limits<double>::infinity();
        double high = -std::numeric_limits<double>::infinity();
    };

    bool is_logarithmic() const { return kind_ == Kind::logarithmic; }
    double position(double value) const;
    double value_at(double position) const;
    /// Never empty, even if no value or only one was included.
    Ends ends() const;

    Kind kind_;
    Ends positions_;
};

}  // namespace mercer::cli
