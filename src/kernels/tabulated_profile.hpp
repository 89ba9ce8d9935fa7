#pragma once

#include <functional>
#include <span>
#include <vector>

#include "math/kernel_profile.hpp"

namespace mercer {

/// A function of r, as the pieces of math/profile_table.hpp in t = r². They follow it from r = 2^-63 to 2^63.
///
/// A function that stays positive until it underflows is held as its logarithm, so each value keeps its own digits. Any
/// other is followed to the digits of its largest value in each octave of t.
class TabulatedProfile {
public:
    /// Fills `values` with the function at each r.
    using Function = std::function<void(std::span<const double> r, std::span<double> values)>;

    // These throw `InvalidArgument` if the pieces cannot keep the accuracy promise.
    static TabulatedProfile of(const Function& function);
    /// For a smooth profile that falls from 1, given by its log₂ as a function of t.
    static TabulatedProfile of_logarithm(const std::function<double(double)>& logarithm);
    /// From what `numbers` gave.
    static TabulatedProfile from_numbers(std::span<const double> numbers);

    std::vector<double> numbers() const;

    /// For the host, as a profile of s = r². It is valid while this lives.
    Profile profile() const;
    std::span<const Piece<float>> single() const { return single_.pieces; }
    std::span<const Piece<double>> fine() const { return fine_.pieces; }

    double operator()(double r) const { return decaying_value(profile(), r * r); }
    bool falls_from_one() const { return falls_from_one_; }
    bool is_negative_somewhere() const { return is_negative_somewhere_; }
    /// The largest magnitude up to this t.
    double largest_up_to(double t) const;
    /// The t from which it is 0.
    double support() const;

    template <class T>
    struct Table {
        int first_octave = 0;
        int piece_bits = 0;
        std::vector<Piece<T>> pieces;

        /// The t at which a piece begins.
        double start(std::size_t piece) const;
        Pieces<T> view() const;
    };

private:
    TabulatedProfile(bool logarithmic, Table<double> fine);

    bool logarithmic_;
    Table<double> fine_;
    Table<float> single_;
    bool falls_from_one_ = true;
    bool is_negative_somewhere_ = false;
};

}  // namespace mercer
