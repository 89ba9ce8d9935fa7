#include "models/mean_shift/modes.hpp"

#include <algorithm>
#include <cmath>

#include "models/host_rows.hpp"
#include "ops/approximate/approximate_sum.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/density/shift_ops.hpp"
#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

/// The sums Σ_i k(x_i, y) (x_i, 1), of which the mean around y is the quotient.
class WeightedMeans {
public:
    WeightedMeans(const Backend& backend, MatrixView x, MeanShiftKernel kernel, double bandwidth)
        : backend_(backend),
          kernel_(kernel == MeanShiftKernel::tophat ? Kernel::tophat(bandwidth) : Kernel::gaussian(bandwidth)),
          weights_(with_ones(backend, x)),
          dtype_(precision_for(backend, x, bandwidth)) {}

    DType dtype() const { return dtype_; }

    /// With less weight than this around a place, about five Gaussian bandwidths from every point, it has no mean.
    static constexpr double least_mass = 1e-6;

    void sum(MatrixView places, MutableMatrixView sums, const ProgressCallback& progress) const {
        // No sum exceeds the number of points, so this skips far tiles at a cost that is far below the least mass.
        const double tol = 1e-8 * least_mass / static_cast<double>(weights_.rows());
        approximate_sum(backend_, kernel_, {places, {"seeds"}}, weights_.view().col_range(0, places.cols()), weights_,
                        sums, tol, progress);
    }

private:
    /// On the device if there is room.
    static Matrix with_ones(const Backend& backend, MatrixView x) {
        const Index cols = x.cols() + 1;
        const bool fits = x.rows() <= rows_at_once(backend, cols * size_of(x.dtype()));
        Matrix weights = fits ? backend.scratch_matrix(x.dtype(), x.rows(), cols) : Matrix(x.dtype(), x.rows(), cols);
        backend.copy(x, weights.mutable_view().col_range(0, x.cols()));
        backend.copy(column_of_ones(x.rows()), weights.mutable_view().col_range(x.cols(), 1));
        return weights;
    }

    /// A mean's rounding error grows with its distance from the origin, and must stay well under a resting step.
    static DType precision_for(const Backend& backend, MatrixView x, double bandwidth) {
        constexpr double furthest_in_float32 = 64;
        constexpr Index run = 4096;
        if (x.dtype() == DType::float64 || bandwidth < 1e-20 || bandwidth > 1e20) return DType::float64;
        const Index step = rows_at_once(backend, x.cols() * size_of(x.dtype()));
        for (Index first = 0; first < x.rows(); first += step) {
            const Matrix batch = backend.resident(x.row_range(first, piece_at(first, step, x.rows()).count), x.dtype());
            for (const Extent& extent : backend.spatial().extents(batch, run)) {
                if (std::max(-extent.low, extent.high) > furthest_in_float32 * bandwidth) return DType::float64;
            }
        }
        return DType::float32;
    }

    const Backend& backend_;
    Kernel kernel_;
    Matrix weights_;
    DType dtype_;
};

/// Shifts one batch of seeds, which stay on the device: only the number still moving comes back at each step.
void climb_batch(const Backend& backend, const WeightedMeans& means, MatrixView seeds, Range rows, double bandwidth,
                 Index max_iter, Modes& modes, const ProgressCallback& progress) {
    Matrix positions = backend.scratch_matrix(DType::float64, rows.count, seeds.cols());
    Matrix places = backend.scratch_matrix(means.dtype(), rows.count, seeds.cols());
    Matrix sums = backend.scratch_matrix(means.dtype(), rows.count, seeds.cols() + 1);
    backend.copy(seeds.row_range(rows.first, rows.count), positions.mutable_view());
    const DeviceArray<double> masses(backend, rows.count);
    const Climbers climbers{positions.mutable_view(), masses.data(), bandwidth, WeightedMeans::least_mass};

    DeviceArray<Index> active(backend, numbers_in({0, rows.count}));
    DeviceArray<Index> still_active(backend, rows.count);
    Index count = rows.count;
    for (Index iteration = 0; count > 0 && iteration <= max_iter; ++iteration) {
        backend.run(tasks::GatherRows{positions, active.data(), places.mutable_view().row_range(0, count)});
        means.sum(places.view().row_range(0, count), sums.mutable_view().row_range(0, count),
                  [&](double) { progress(1 - static_cast<double>(count) / static_cast<double>(rows.count)); });
        count = backend.shifts().advance(climbers, active.data(), sums.view().row_range(0, count), still_active.data());
        std::swap(active, still_active);
        modes.iterations = std::max(modes.iterations, iteration);
    }
    modes.unconverged += count;
    backend.copy(positions, modes.positions.mutable_view().row_range(rows.first, rows.count));
    backend.download(masses.data(), &modes.masses[rows.first], rows.count * Index{sizeof(double)});
}

}  // namespace

Modes climb(const Context::Impl& context, const Backend& backend, MatrixView x, MatrixView seeds, double bandwidth,
            const MeanShiftOptions& options) {
    const WeightedMeans means(backend, x, options.kernel, bandwidth);
    Modes modes{Matrix(DType::float64, seeds.rows(), x.cols()), std::vector<double>(seeds.rows())};
    const Index step = rows_at_once(backend, (3 * x.cols() + 5) * Index{sizeof(double)});
    for (Index first = 0; first < seeds.rows(); first += step) {
        const Range rows = piece_at(first, step, seeds.rows());
        climb_batch(backend, means, seeds, rows, bandwidth, options.max_iter, modes, [&](double fraction) {
            context.report("shifting", (first + fraction * rows.count) / seeds.rows());
        });
    }
    return modes;
}

}  // namespace mercer
