#include "ops/pairs/kernel_product.hpp"

#include <algorithm>

#include "ops/device/workers.hpp"

namespace mercer {
namespace {

/// Adds up the results of the sources' shares, in order.
void merge(const Backend& backend, Reduction reduction, std::vector<Matrix> partials, MutableMatrixView out) {
    const MutableMatrixView total = partials.front().mutable_view();
    for (const Matrix& partial : std::span(partials).subspan(1)) merge_sums(reduction, partial, total);
    backend.copy(total, out);
    backend.finish();
}

}  // namespace

void merge_sums(Reduction reduction, MatrixView part, MutableMatrixView total) {
    for (Index j = 0; j < total.rows(); ++j) {
        for (Index r = 0; r < total.cols(); ++r) {
            double& sum = total.at<double>(j, r);
            sum = is_logarithmic(reduction) ? log_add(sum, part(j, r)) : sum + part(j, r);
        }
    }
}

KernelProduct::KernelProduct(Kernel kernel, MatrixView targets, MatrixView sources, bool recurring)
    : kernel_(std::move(kernel)), targets_(targets), sources_(sources), recurring_(recurring) {}

void KernelProduct::reduce(const Backends& devices, Reduction reduction, MatrixView weights, MutableMatrixView out,
                           const ProgressCallback& progress) const {
    const DType dtype = out.dtype();
    if (const Backend& only = *devices.front(); devices.size() == 1 && reduction == Reduction::sum &&
                                                weights.cols() == 1 && same_points(targets_, sources_) &&
                                                SymmetricSum::suits(only, kernel_, sources_, dtype)) {
        symmetric_for(only, dtype).apply(only, weights, out, progress);
        return;
    }

    const Backends workers = workers_on(devices, dtype, out.cols());
    const int count = static_cast<int>(workers.size());
    // Shares of the sources each give a whole result, so they are for jobs whose result is the smaller part.
    const bool shares_sources = count > 1 && 4 * targets_.rows() < sources_.rows();
    std::vector<Matrix> partials(shares_sources ? count : 0);
    for (Matrix& partial : partials) partial = Matrix(DType::float64, out.rows(), out.cols());

    const auto work = [&](int worker, const ProgressCallback& worker_progress) {
        const Range targets = shares_sources ? Range{0, targets_.rows()} : share_of(targets_.rows(), count, worker);
        const Range sources = shares_sources ? share_of(sources_.rows(), count, worker) : Range{0, sources_.rows()};
        operator_for(*workers[worker], dtype, targets, sources)
            .reduce(*workers[worker], reduction,
                    {targets_.row_range(targets.first, targets.count), {"targets", targets.first}, recurring_},
                    weights.row_range(sources.first, sources.count),
                    shares_sources ? partials[worker].mutable_view() : out.row_range(targets.first, targets.count),
                    worker_progress);
    };
    run_workers(workers, work, progress);
    if (shares_sources) merge(*devices.front(), reduction, std::move(partials), out);
}

Backends KernelProduct::workers_on(const Backends& devices, DType dtype, Index columns) const {
    constexpr Index smallest_copy_worth_hiding = Index{256} << 20;
    Backends workers;
    for (const std::shared_ptr<const Backend>& device : devices) {
        const Index point_bytes = bytes_per_point(*device, kernel_, dtype, sources_.cols(), columns);
        const auto streams = [&](MatrixView points) {
            return points.space() != device->space() &&
                   (points.rows() > device->memory_budget() / 2 / point_bytes ||
                    points.rows() * points.cols() * size_of(dtype) >= smallest_copy_worth_hiding);
        };
        const bool roomy = device->memory_budget() / point_bytes >= 4 * device->streams();
        const int ways = roomy && (streams(targets_) || streams(sources_)) ? device->streams() : 1;
        add_workers(workers, device, ways);
    }
    return workers;
}

const PairOperator& KernelProduct::operator_for(const Backend& backend, DType dtype, Range targets,
                                                Range sources) const {
    const std::scoped_lock lock(mutex_);
    return operators_
        .try_emplace({backend.name(), dtype, targets, sources}, kernel_,
                     sources_.row_range(sources.first, sources.count), Origin{"sources", sources.first}, dtype)
        .first->second;
}

const SymmetricSum& KernelProduct::symmetric_for(const Backend& backend, DType dtype) const {
    const std::scoped_lock lock(mutex_);
    return symmetric_.try_emplace({backend.name(), dtype}, backend, kernel_, sources_, dtype).first->second;
}

}  // namespace mercer
