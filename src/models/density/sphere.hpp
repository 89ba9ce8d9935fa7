#pragma once

#include <array>
#include <random>
#include <span>

#include "core/context_impl.hpp"
#include "mercer/density.hpp"

// The haversine metric. A place is a latitude and a longitude in radians, and becomes a unit vector. The angle between
// two places is then θ = 2 asin(chord / 2), so a kernel of θ is a radial kernel in three dimensions.

namespace mercer {

/// Float64, for finite places on the host.
Matrix unit_vectors(MatrixView places);

/// k(θ / bandwidth), with a peak of 1.
class SphereKernel {
public:
    SphereKernel(DensityKernel kernel, double bandwidth);

    /// As a function of the chord. θ is singular at the antipode, where no table can follow it, so in a cap around the
    /// antipode this keeps the value that it has at the cap's rim.
    const Kernel& of_chord() const { return of_chord_; }

    /// Turns `logs`, which are log Σ_i weights_i of_chord(target, source_i), into those of the true kernel. `left_out`
    /// is empty, or has for each target the source that its sum omits. All are on the host, and float64.
    void correct_antipodes(const Context::Impl& context, MatrixView targets, MatrixView sources,
                           std::span<const double> weights, std::span<const Index> left_out,
                           std::span<double> logs) const;

    /// A draw from the kernel around a place.
    std::array<double, 2> random_place(double latitude, double longitude, std::mt19937_64& random) const;

private:
    double log_value(double angle) const;
    double random_angle(std::mt19937_64& random) const;

    DensityKernel kernel_;
    double bandwidth_;
    Kernel of_chord_;
};

}  // namespace mercer
