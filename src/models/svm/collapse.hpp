#pragma once

#include <cstdint>
#include <span>

#include "mercer/svm.hpp"

// Finds a fit that met its tolerance and is still useless. The arguments are those of the fit, on every rank.

namespace mercer {

enum class Collapse : std::uint8_t {
    none,
    /// It gives nearly the same answer for every training row.
    constant,
    /// The kernel does not reach from one training row to the next, so any new row gets the intercept alone.
    narrow_kernel,
};

/// The margin of a nu-SVC may vanish. That of a C-SVC is 1.
Collapse find_collapse(const Context& context, const SvcModel& model, const Samples& x, std::span<const Label> labels,
                       std::span<const double> sample_weight, bool margin_may_vanish);
Collapse find_collapse(const Context& context, const SvrModel& model, const Samples& x, std::span<const double> targets,
                       std::span<const double> sample_weight);
Collapse find_collapse(const Context& context, const OneClassModel& model, const Samples& x,
                       std::span<const double> sample_weight);

}  // namespace mercer
