#pragma once

#include <vector>

#include "core/context_impl.hpp"
#include "mercer/mean_shift.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// Where the seeds came to rest, on the host.
struct Modes {
    Matrix positions;            ///< Float64.
    std::vector<double> masses;  ///< The sum of the kernel at each; 0 for a seed that had no point near it.
    Index iterations = 0;
    Index unconverged = 0;
};

/// Shifts the seeds over the points `x`. Both are finite, and on the host or the device.
Modes climb(const Context::Impl& context, const Backend& backend, MatrixView x, MatrixView seeds, double bandwidth,
            const MeanShiftOptions& options);

/// The modes that are not within `radius` of a denser one that is kept, densest first.
Matrix distinct_modes(const Context::Impl& context, const Modes& modes, double radius, DType dtype);

}  // namespace mercer
