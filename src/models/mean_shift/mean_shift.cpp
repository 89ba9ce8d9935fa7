#include "models/mean_shift/mean_shift.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/mean_shift/binned_seeds.hpp"
#include "models/mean_shift/modes.hpp"
#include "ops/density/shift_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer {
namespace {

/// The cost of one distance outside a kernel sum, in that sum's multiply-adds.
double operations_per_distance(Index dims) { return 32 * static_cast<double>(dims + 4); }

void require_bandwidth(double bandwidth) {
    require(bandwidth > 0 && std::isfinite(bandwidth), "bandwidth must be positive and finite, not {}", bandwidth);
    require(bandwidth > 1e-150 && bandwidth < 1e150, "bandwidth={} is too extreme to square: scale the data",
            bandwidth);
}

/// Calls `use` with each run of rows, checked, as float64 on the device.
void for_each_batch(const Backend& backend, MatrixView x, double operations_per_row,
                    const std::function<void(Range, MatrixView)>& use) {
    const Index step = rows_at_once(backend, (x.cols() + 2) * Index{sizeof(double)}, operations_per_row);
    for (Index first = 0; first < x.rows(); first += step) {
        const Range rows = piece_at(first, step, x.rows());
        const Matrix points = backend.resident(x.row_range(first, rows.count), DType::float64);
        checked_spread(backend, points, nullptr, {"X", first});
        use(rows, points);
    }
}

/// The mean radius around a row that holds 30% of the rows.
double estimate_radius(const Context::Impl& context, const Backend& backend, MatrixView x) {
    const Index count = x.rows();
    require_room(backend, count * (x.cols() + 1) * Index{sizeof(double)}, "estimating the bandwidth");
    const DeviceArray<double> storage(backend, count * x.cols());
    const MutableMatrixView by_columns(storage.data(), DType::float64, count, x.cols(), 1, count, backend.space());
    backend.copy(x, by_columns);

    const Index neighbours = std::max<Index>(static_cast<Index>(static_cast<double>(count) * 0.3), 1);
    const Index step =
        rows_at_once(backend, sizeof(double), static_cast<double>(count) * operations_per_distance(x.cols()));
    double total = 0;
    for (Index first = 0; first < count; first += step) {
        const Range rows = piece_at(first, step, count);
        const DeviceArray<double> distances(backend, rows.count);
        backend.shifts().ranked_distances(by_columns, rows, neighbours - 1, distances.data());
        for (const double distance : distances.download(backend)) total += distance;
        context.report("choosing the bandwidth", static_cast<double>(rows.end()) / static_cast<double>(count));
    }
    require(total > 0,
            "the estimated bandwidth is zero, because each row equals the nearest 30% of the rows (n_samples={}): "
            "give a bandwidth",
            count);
    return total / static_cast<double>(count);
}

/// The nearest centre to each row, or -1 if that is further than `radius`.
std::vector<Index> assign(const Context::Impl& context, const Backend& backend, MatrixView host_centres, MatrixView x,
                          double radius) {
    const Matrix centres = backend.resident(host_centres, DType::float64);
    std::vector<Index> labels;
    labels.reserve(x.rows());
    const double operations = static_cast<double>(centres.rows()) * operations_per_distance(x.cols());
    for_each_batch(backend, x, operations, [&](Range rows, MatrixView points) {
        const DeviceArray<tasks::NearestCentres::Neighbour> neighbours(backend, rows.count);
        backend.run(tasks::NearestCentres{points, centres, neighbours.data()});
        for (const auto& nearest : neighbours.download(backend)) {
            labels.push_back(nearest.squared_distance <= radius * radius ? nearest.row : -1);
        }
        context.report("labelling", static_cast<double>(rows.end()) / static_cast<double>(x.rows()));
    });
    return labels;
}

MeanShiftParts checked(MeanShiftParts parts) {
    require_bandwidth(parts.bandwidth);
    require_part_on_host(parts.centres);
    require(!parts.centres.view().empty(), "a clustering needs at least one centre and one feature");
    require_finite_rows(parts.centres, "centres");
    require(std::ranges::all_of(parts.labels, [&](Index label) { return label >= -1 && label < parts.centres.rows(); }),
            "the labels must be -1, or name one of the {} centres", parts.centres.rows());
    return parts;
}

std::shared_ptr<const Backend> prediction_backend(const Context& context, const MeanShiftModel& model, MatrixView x) {
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(model.parts().centres.rows());
    return context.impl().backend_for({pairs * operations_per_distance(x.cols()), x.space()});
}

MeanShiftModel find_clusters(const Context& context, MatrixView x, const MeanShiftOptions& options) {
    context.impl().communicator->require_alone("mean shift");
    require_rows_and_features(x.rows(), x.cols());
    if (options.bandwidth) require_bandwidth(*options.bandwidth);
    const MatrixView given_seeds = options.seeds.value_or(x);
    require(given_seeds.cols() == x.cols(), "X has {} features, but the seeds have {}", x.cols(), given_seeds.cols());
    require(given_seeds.space().is_host() || given_seeds.space() == x.space(),
            "the seeds must be on the host, or where X is");

    constexpr double usual_steps = 10;
    const double pairs =
        static_cast<double>(x.rows()) * static_cast<double>(options.bandwidth ? given_seeds.rows() : x.rows());
    const auto backend = context.impl().backend_for(
        Workload{usual_steps * pairs * operations_per_pair(x.cols(), x.cols() + 1), x.space()}.in(x.dtype()));
    for_each_batch(*backend, x, 1, [](Range, MatrixView) {});

    MeanShiftParts parts;
    parts.kernel = options.kernel;
    parts.device = backend->name();
    // A ball of radius 1 has the standard deviation 1 / √(d + 2) along each axis.
    const double to_kernel = options.kernel == MeanShiftKernel::tophat ? 1 : 1 / std::sqrt(x.cols() + 2);
    parts.bandwidth = options.bandwidth ? *options.bandwidth : to_kernel * estimate_radius(context.impl(), *backend, x);
    require_bandwidth(parts.bandwidth);

    std::optional<Matrix> seeds;
    if (options.seeds) {
        seeds = checked_host_copy(*backend, given_seeds, DType::float64, "seeds");
    } else if (options.bin_seeding) {
        seeds = binned_seeds(context.impl(), checked_host_copy(*backend, x, x.dtype(), "X"), parts.bandwidth,
                             options.min_bin_freq);
    }
    const Modes modes = climb(context.impl(), *backend, x, seeds ? seeds->view() : x, parts.bandwidth, options);
    parts.iterations = modes.iterations;
    parts.unconverged = modes.unconverged;
    parts.centres = distinct_modes(context.impl(), modes, parts.bandwidth, x.dtype());
    parts.labels = assign(context.impl(), *backend, parts.centres, x, options.cluster_all ? infinity : parts.bandwidth);
    return MeanShiftModel(std::move(parts));
}

}  // namespace

MeanShiftModel::MeanShiftModel(MeanShiftParts parts)
    : parts_(std::make_shared<const MeanShiftParts>(checked(std::move(parts)))) {}

MeanShiftModel train(const Context& context, MatrixView x, const MeanShiftOptions& options) {
    return with_retries(context, [&](const Context& attempt) { return find_clusters(attempt, x, options); });
}

std::string prediction_device(const Context& context, const MeanShiftModel& model, MatrixView x) {
    return prediction_backend(context, model, x)->name();
}

std::vector<Index> predict(const Context& context, const MeanShiftModel& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        const Matrix& centres = model.parts().centres;
        require_trained_features(x.cols(), centres.cols());
        return assign(attempt.impl(), *prediction_backend(attempt, model, x), centres, x, infinity);
    });
}

}  // namespace mercer
