#include "kernels/tabulated_profile.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {
namespace {

template <class T>
using Table = TabulatedProfile::Table<T>;

/// Gives what the table holds, at each t.
using Sampler = std::function<std::vector<double>(const std::vector<double>&)>;

constexpr int lowest_octave = -126;
constexpr int octaves = 252;
constexpr int most_piece_bits = 9;
/// Values under this have underflowed.
constexpr double tiny = 0x1p-1000;

/// What a table must cover. Below, it is constant. From `end` on it is `beyond`.
struct Extent {
    bool logarithmic = false;
    int first_octave = 0;
    double end = 0;
    double at_zero = 0;
    double beyond = 0;
};

/// A piece may err by `relative` of the values' size, and by `place` of what they change as t doubles, which is what
/// the rounding of t does to any way of computing them.
struct Tolerance {
    double relative;
    double place;
    double floor;
};

template <class T>
Piece<T> constant_piece(double value) {
    return {{static_cast<T>(value)}};
}

/// Interpolation at Chebyshev points. Between them lie the points at which it is checked.
template <int Terms>
class Chebyshev {
public:
    static constexpr int points = 2 * Terms + 1;

    Chebyshev() {
        for (int p = 0; p < points; ++p) places_[p] = -std::cos(std::numbers::pi * p / (points - 1));
        places_.back() = 1 - 0x1p-30;  // The end belongs to the next piece.
        places_.front() = -places_.back();
        powers_[0][0] = 1;
        powers_[1][1] = 1;
        for (int k = 2; k < Terms; ++k) {
            for (int i = 0; i <= k; ++i) powers_[k][i] = (i > 0 ? 2 * powers_[k - 1][i - 1] : 0) - powers_[k - 2][i];
        }
        for (int k = 0; k < Terms; ++k) {
            for (int j = 0; j < Terms; ++j) {
                weights_[k][j] = (k == 0 ? 1.0 : 2.0) / Terms * std::cos(k * std::acos(places_[2 * j + 1]));
            }
        }
    }

    double place(int point) const { return places_[point]; }

    /// Terms under `noise` are dropped, since they would spoil the derivative.
    std::array<double, Terms> polynomial(std::span<const double> values, double noise) const {
        const double middle = values[Terms];
        std::array<double, Terms> sum = {middle};
        for (int k = 0; k < Terms; ++k) {
            double size = 0;
            for (int j = 0; j < Terms; ++j) size += weights_[k][j] * (values[2 * j + 1] - middle);
            if (std::abs(size) <= noise) continue;
            for (int i = 0; i <= k; ++i) sum[i] += size * powers_[k][i];
        }
        return sum;
    }

    double largest_error(const std::array<double, Terms>& polynomial, std::span<const double> values) const {
        double largest = 0;
        for (int p = 0; p < points; p += 2) {
            const double fitted = std::accumulate(polynomial.rbegin(), polynomial.rend(), 0.0,
                                                  [&](double sum, double term) { return sum * places_[p] + term; });
            if (const double error = std::abs(fitted - values[p]); !(error <= largest))
                largest = std::isnan(error) ? infinity : error;
        }
        return largest;
    }

private:
    std::array<double, points> places_ = {};
    std::array<std::array<double, Terms>, Terms> powers_ = {};  ///< Of x, in each Chebyshev polynomial.
    std::array<std::array<double, Terms>, Terms> weights_ = {};
};

/// Fills the pieces of `table`, and returns 0, or the t of the first that misses the tolerance.
template <class T>
double fit_pieces(const Sampler& sample, const Extent& extent, Tolerance tolerance, Table<T>& table) {
    using Rule = Chebyshev<Piece<T>::terms>;
    static const Rule rule;
    const std::size_t per_octave = std::size_t{1} << table.piece_bits;
    // A logarithm stops short of the underflow, and anything else goes on past its last value.
    const auto is_wanted = [&](std::size_t piece) {
        return extent.logarithmic ? table.start(piece + 1) <= extent.end : table.start(piece) < extent.end;
    };
    table.pieces = {constant_piece<T>(extent.at_zero)};
    while (is_wanted(table.pieces.size())) {
        std::vector<double> ts;
        for (std::size_t piece = table.pieces.size(); piece < table.pieces.size() + per_octave && is_wanted(piece);
             ++piece) {
            const double start = table.start(piece);
            const double width = table.start(piece + 1) - start;
            for (int p = 0; p < Rule::points; ++p) ts.push_back(start + width * (rule.place(p) + 1) / 2);
        }
        const std::vector<double> values = sample(ts);
        const auto [least, most] = std::ranges::minmax(values);
        const double size = extent.logarithmic ? 1 : std::max(-least, most);
        for (std::size_t first = 0; first < values.size(); first += Rule::points) {
            const auto piece_values = std::span(values).subspan(first, Rule::points);
            const auto polynomial = rule.polynomial(piece_values, 0x1p-53 * size);
            const auto [low, high] = std::ranges::minmax(piece_values);
            const double change = (high - low) * 2 * static_cast<double>(per_octave) + std::abs(high);
            const double allowed = tolerance.relative * size + tolerance.place * change + tolerance.floor;
            if (!(rule.largest_error(polynomial, piece_values) <= allowed && std::isfinite(allowed))) return ts[first];
            std::ranges::copy(polynomial, std::begin(table.pieces.emplace_back().coefficients));
        }
    }
    table.pieces.push_back(constant_piece<T>(extent.beyond));
    return 0;
}

/// With the fewest pieces that keep the tolerance.
template <class T>
Table<T> fitted(const Sampler& sample, const Extent& extent, int fewest_bits, int most_bits, Tolerance tolerance) {
    double missed = 0;
    for (int bits = fewest_bits; bits <= most_bits; ++bits) {
        Table<T> table{extent.first_octave, bits, {}};
        missed = fit_pieces(sample, extent, tolerance, table);
        if (missed == 0) return table;
    }
    throw InvalidArgument(fmt::format(
        "the radial function cannot be followed to the promised accuracy near r = {:.3g}. It must be computed in "
        "float64, and be smooth: a corner or a jump may only lie at r = 0 or 1, and waves must die out",
        std::sqrt(missed)));
}

Table<double> fine_table(const Sampler& sample, const Extent& extent) {
    return fitted<double>(sample, extent, 2, most_piece_bits, {2e-13, 2e-15, tiny});
}

/// 0, and then this many values of t in each octave.
std::vector<double> sample_places(int per_octave) {
    std::vector<double> ts = {0};
    for (int i = 0; i <= octaves * per_octave; ++i) {
        ts.push_back(std::ldexp(1 + static_cast<double>(i % per_octave) / per_octave, lowest_octave + i / per_octave));
    }
    return ts;
}

/// The octave before the first value that differs from that at 0 by more than `noise`.
int first_octave_of(std::span<const double> ts, std::span<const double> values, double noise) {
    const auto changed =
        std::ranges::find_if(values, [&](double value) { return std::abs(value - values[0]) > noise; });
    const double t = changed == values.end() ? ts.back() : ts[changed - values.begin()];
    return std::max(std::ilogb(t) - 1, lowest_octave);
}

/// The function at ascending t. Past its underflow it may be NaN, as ∞ × 0, which counts as 0.
std::vector<double> checked_values(const TabulatedProfile::Function& function, std::vector<double> ts) {
    for (double& t : ts) t = std::sqrt(t);
    std::vector<double> values(ts.size());
    function(ts, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (std::isnan(values[i]) && i > 1 && ts[i] > 1 && std::abs(values[i - 1]) < tiny) values[i] = 0;
        require(std::isfinite(values[i]), "the radial function is {} at r = {:.3g}, and must be finite", values[i],
                ts[i]);
    }
    return values;
}

}  // namespace

template <class T>
double TabulatedProfile::Table<T>::start(std::size_t piece) const {
    if (piece == 0) return 0;
    const std::size_t within = (piece - 1) % (std::size_t{1} << piece_bits);
    const int octave = first_octave + static_cast<int>((piece - 1) >> piece_bits);
    return std::ldexp(1 + std::ldexp(static_cast<double>(within), -piece_bits), octave);
}

template <class T>
Pieces<T> TabulatedProfile::Table<T>::view() const {
    Pieces<T> view{.on_host = pieces.data(), .piece_bits = piece_bits, .last = static_cast<int>(pieces.size()) - 1};
    view.first = view.leading_bits(static_cast<T>(start(1))) - 1;
    return view;
}

TabulatedProfile TabulatedProfile::of(const Function& function) {
    const std::vector<double> ts = sample_places(64);
    const std::vector<double> values = checked_values(function, ts);
    std::size_t last = values.size() - 1;
    while (last > 0 && std::abs(values[last]) < tiny) --last;
    require(last > 0, "the radial function is 0 wherever r is not");

    const bool ends = last + 1 < values.size();
    const auto is_positive = [](double value) { return value >= tiny; };
    Extent extent{.logarithmic = values[0] >= 0 && (!ends || values[last] < std::sqrt(tiny)) &&
                                 std::ranges::all_of(std::span(values).subspan(1, last), is_positive),
                  .first_octave = first_octave_of(ts, values, 0x1p-50 * std::abs(values[0]))};
    const auto held = [&](double value) { return extent.logarithmic ? std::log2(value) : value; };
    extent.end = ts[ends && !extent.logarithmic ? last + 1 : last];
    extent.at_zero = held(values[0]);
    extent.beyond = held(ends ? 0 : values.back());
    const auto sample = [&](const std::vector<double>& places) {
        std::vector<double> sampled = checked_values(function, places);
        std::ranges::transform(sampled, sampled.begin(), held);
        return sampled;
    };
    return {extent.logarithmic, fine_table(sample, extent)};
}

TabulatedProfile TabulatedProfile::of_logarithm(const std::function<double(double)>& logarithm) {
    const auto sample = [&](std::vector<double> ts) {
        for (double& t : ts) t = t > 0 ? logarithm(t) : 0;
        return ts;
    };
    const std::vector<double> ts = sample_places(1);
    const std::vector<double> values = sample(ts);
    return {true, fine_table(sample, {true, first_octave_of(ts, values, 0x1p-47), ts.back(), 0, values.back()})};
}

TabulatedProfile::TabulatedProfile(bool logarithmic, Table<double> fine)
    : logarithmic_(logarithmic), fine_(std::move(fine)) {
    const Pieces<double> exact = fine_.view();
    const auto sample = [&](std::vector<double> ts) {
        for (double& t : ts) t = exact.value(t);
        return ts;
    };
    const std::vector<double> ts = sample_places(1 << fine_.piece_bits);
    const double unnoticed = 0x1p-26 * (logarithmic ? 1 : std::abs(exact.value(0)));
    const Extent extent{logarithmic, first_octave_of(ts, sample(ts), unnoticed), fine_.start(fine_.pieces.size() - 1),
                        exact.value(0), exact.value(infinity)};
    single_ = fitted<float>(sample, extent, std::max(fine_.piece_bits, 3), most_piece_bits + 2, {7e-7, 1e-7, 0x1p-126});

    double before = logarithmic ? 0 : 1;
    falls_from_one_ = extent.at_zero == before;
    for (std::size_t piece = 0; piece < single_.pieces.size(); ++piece) {
        const double value = exact.value(single_.start(piece));
        constexpr double noise = 1e-12;
        falls_from_one_ = falls_from_one_ && value <= before + noise * (1 + std::abs(before));
        is_negative_somewhere_ = is_negative_somewhere_ || (!logarithmic && value < 0);
        before = value;
    }
    falls_from_one_ = falls_from_one_ && !is_negative_somewhere_;
}

// Whether it is a logarithm, the first octave, the bits of a piece's number, the two constants, and the other pieces.
std::vector<double> TabulatedProfile::numbers() const {
    std::vector<double> all = {logarithmic_ ? 1.0 : 0.0, static_cast<double>(fine_.first_octave),
                               static_cast<double>(fine_.piece_bits), fine().front().coefficients[0],
                               fine().back().coefficients[0]};
    for (const Piece<double>& piece : fine().subspan(1, fine().size() - 2)) {
        all.insert(all.end(), std::begin(piece.coefficients), std::end(piece.coefficients));
    }
    return all;
}

TabulatedProfile TabulatedProfile::from_numbers(std::span<const double> numbers) {
    constexpr std::size_t head = 5;
    constexpr std::size_t terms = Piece<double>::terms;
    const auto check = [](bool holds) { require(holds, "the table of a radial kernel is damaged"); };
    const auto whole = [&](double number, int low, int high) {
        check(number >= low && number <= high && number == std::floor(number));
        return static_cast<int>(number);
    };
    check(numbers.size() >= head && (numbers.size() - head) % terms == 0);
    const bool logarithmic = whole(numbers[0], 0, 1) == 1;
    const auto constant = [&](double value) {
        check(std::isfinite(value) || (logarithmic && value < 0));
        return constant_piece<double>(value);
    };
    Table<double> table{whole(numbers[1], lowest_octave, lowest_octave + octaves),
                        whole(numbers[2], 0, most_piece_bits),
                        {constant(numbers[3])}};
    for (std::size_t first = head; first < numbers.size(); first += terms) {
        std::ranges::copy(numbers.subspan(first, terms), std::begin(table.pieces.emplace_back().coefficients));
    }
    check(table.start(table.pieces.size()) <= std::ldexp(1.0, lowest_octave + octaves));
    table.pieces.push_back(constant(numbers[4]));
    return {logarithmic, std::move(table)};
}

Profile TabulatedProfile::profile() const {
    return {.shape = logarithmic_ ? ProfileShape::log_table : ProfileShape::table,
            .table = {single_.view(), fine_.view()}};
}

double TabulatedProfile::largest_up_to(double t) const {
    double largest = std::abs((*this)(std::sqrt(t)));
    for (std::size_t piece = 0; piece < fine_.pieces.size() && fine_.start(piece) < t; ++piece) {
        largest = std::max(largest, std::abs((*this)(std::sqrt(fine_.start(piece)))));
    }
    return largest;
}

double TabulatedProfile::support() const {
    return (*this)(infinity) == 0 ? fine_.start(fine_.pieces.size() - 1) : infinity;
}

}  // namespace mercer
