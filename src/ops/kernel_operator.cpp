#include "ops/kernel_operator.hpp"

#include <algorithm>

#include "core/checks.hpp"

namespace mercer {
namespace {

/// The sources of one group within one chunk.
struct Part {
    Index group = 0;
    Range rows;  ///< Within the chunk.
    PackedPoints packed;
};

/// The most rows, at `bytes` and `operations` each, that fit half the budget and one slice of time.
Index rows_per_chunk(const Backend& backend, Index bytes, double operations) {
    const Index by_memory = backend.memory_budget() / 2 / bytes;
    if (by_memory == 0) {
        throw OutOfMemory(fmt::format("max_memory is {}, and this job needs at least {}",
                                      readable_size(backend.memory_budget()), readable_size(2 * bytes)));
    }
    constexpr Index tile_multiple = 384;
    const double by_time = std::min(backend.operations_per_slice() / operations, 1e15);
    return std::min(by_memory, round_up(static_cast<Index>(by_time) + 1, tile_multiple));
}

/// Runs `work` on a device view of `out`, through a copy if `out` lives elsewhere.
void on_device(const Backend& backend, MutableMatrixView out, bool keep_contents,
               const std::function<void(MutableMatrixView)>& work) {
    if (out.space() == backend.space()) {
        work(out);
        return;
    }
    Matrix staged = backend.scratch_matrix(out.dtype(), out.rows(), out.cols());
    if (keep_contents) backend.copy(out, staged.mutable_view());
    work(staged.mutable_view());
    backend.copy(staged, out);
}

bool same_points(MatrixView a, MatrixView b) {
    return a.data() == b.data() && a.dtype() == b.dtype() && a.rows() == b.rows() && a.row_stride() == b.row_stride() &&
           a.col_stride() == b.col_stride();
}

}  // namespace

/// Consecutive sources on the device, packed on demand for each method that some targets call for.
class KernelOperator::Chunk {
public:
    Chunk(const Backend& backend, const KernelOperator& owner, Range rows)
        : set_(backend, owner.kernel_, backend.resident(owner.sources_.row_range(rows.first, rows.count), owner.dtype_),
               {owner.name_, rows.first}) {
        Index group_first = 0;
        for (Index group = 0; group < std::ssize(owner.group_sizes_); ++group) {
            const Index first = std::max(group_first, rows.first);
            group_first += owner.group_sizes_[group];
            const Index end = std::min(group_first, rows.end());
            if (first < end) unpacked_.push_back({group, {first - rows.first, end - first}, {}});
        }
    }

    const PointSet& set() const { return set_; }

    const std::vector<Part>& parts(const Backend& backend, const KernelPlan& plan) const {
        const std::scoped_lock lock(mutex_);
        if (const auto found = packed_.find(plan.method); found != packed_.end()) return found->second;
        std::vector<Part> parts = unpacked_;
        for (Part& part : parts) {
            const MatrixView points = set_.points().row_range(part.rows.first, part.rows.count);
            part.packed = backend.kernels().pack(plan, points, {points.rows()});
        }
        backend.finish();  // Another thread's queue may read them next.
        return packed_[plan.method] = std::move(parts);
    }

private:
    PointSet set_;
    std::vector<Part> unpacked_;
    mutable std::mutex mutex_;
    mutable std::map<Method, std::vector<Part>> packed_;
};

/// A chunk of targets against a chunk of sources.
struct KernelOperator::Slice {
    Range targets;
    Range sources;
    const KernelPlan& plan;
    const PackedPoints& packed_targets;
    const std::vector<Part>& parts;
};

KernelOperator::KernelOperator(Kernel kernel, MatrixView sources, std::string_view name, DType dtype,
                               std::vector<Index> group_sizes)
    : kernel_(std::move(kernel)), sources_(sources), name_(name), dtype_(dtype), group_sizes_(std::move(group_sizes)) {
    if (group_sizes_.empty()) group_sizes_.push_back(sources.rows());
}

void KernelOperator::sum(const Backend& backend, MatrixView targets, MatrixView weights, MutableMatrixView out,
                         const Origin& origin, const ProgressCallback& progress) const {
    const Index columns = weights.cols();
    Matrix chunk_weights;
    for_each_slice(backend, targets, columns, false, origin, progress, [&](const Slice& slice) {
        if (slice.targets.first == 0) {
            chunk_weights =
                backend.resident(weights.row_range(slice.sources.first, slice.sources.count), weights.dtype());
            checked_spread(backend, chunk_weights, nullptr, {"weights", slice.sources.first});
        }
        const bool has_sums = slice.sources.first > 0;
        on_device(backend, out.row_range(slice.targets.first, slice.targets.count), has_sums, [&](auto sums) {
            if (!has_sums) backend.zero(sums.data(), sums.rows() * sums.cols() * size_of(sums.dtype()));
            for (const Part& part : slice.parts) {
                backend.kernels().add_sums(slice.plan, slice.packed_targets, part.packed,
                                           chunk_weights.view().row_range(part.rows.first, part.rows.count),
                                           sums.col_range(part.group * columns, columns));
            }
        });
    });
}

void KernelOperator::matrix(const Backend& backend, MatrixView targets, MutableMatrixView out, const Origin& origin,
                            const ProgressCallback& progress) const {
    for_each_slice(backend, targets, 0, out.space() != backend.space(), origin, progress, [&](const Slice& slice) {
        const MutableMatrixView block =
            out.row_range(slice.targets.first, slice.targets.count).col_range(slice.sources.first, slice.sources.count);
        for (const Part& part : slice.parts) {
            on_device(backend, block, false, [&](auto values) {
                backend.kernels().block(slice.plan, slice.packed_targets, part.packed, values);
            });
        }
    });
}

void KernelOperator::for_each_slice(const Backend& backend, MatrixView targets, Index weight_columns, bool stores_pairs,
                                    const Origin& origin, const ProgressCallback& progress,
                                    const std::function<void(const Slice&)>& work) const {
    const Index dims = sources_.cols();
    const Index source_count = sources_.rows();
    const double pair_cost = operations_per_pair(dims, weight_columns);
    const Index point_bytes = dims * size_of(dtype_) + backend.kernels().bytes_per_point(dtype_, dims, weight_columns);

    constexpr double fewest_targets = 384;
    const Index source_step = rows_per_chunk(backend, point_bytes, fewest_targets * pair_cost);
    const bool keep = source_count <= backend.memory_budget() / 2 / point_bytes;

    // With no sources there is still one round, which checks the targets and writes their zeros.
    for (Index first_source = 0; first_source < std::max<Index>(source_count, 1); first_source += source_step) {
        const Range sources = piece_at(first_source, source_step, source_count);
        const std::shared_ptr<const Chunk> prepared = chunk(backend, sources, keep);
        const Index outputs = stores_pairs ? sources.count : weight_columns * std::ssize(group_sizes_);
        const Index target_step = rows_per_chunk(backend, point_bytes + outputs * Index{sizeof(double)},
                                                 static_cast<double>(sources.count + 1) * pair_cost);

        for (Index first_target = 0; first_target < targets.rows(); first_target += target_step) {
            const Range rows = piece_at(first_target, target_step, targets.rows());
            const MatrixView view = targets.row_range(rows.first, rows.count);
            if (group_sizes_.size() == 1 && same_points(view, sources_.row_range(sources.first, sources.count))) {
                const KernelPlan plan = prepared->set().plan(backend);
                const std::vector<Part>& parts = prepared->parts(backend, plan);
                work({rows, sources, plan, parts.front().packed, parts});
            } else {
                const Matrix points = backend.resident(view, dtype_);
                const KernelPlan plan =
                    prepared->set().plan(backend, points, {origin.name, origin.first_row + rows.first});
                const std::vector<Part>& parts = prepared->parts(backend, plan);
                work({rows, sources, plan, backend.kernels().pack(plan, points, {rows.count}), parts});
            }
            backend.finish();
            const double share = static_cast<double>(rows.end()) / static_cast<double>(targets.rows());
            progress(source_count == 0 ? share : (sources.first + share * sources.count) / source_count);
        }
    }
}

std::shared_ptr<const KernelOperator::Chunk> KernelOperator::chunk(const Backend& backend, Range rows,
                                                                   bool keep) const {
    if (!keep) return std::make_shared<const Chunk>(backend, *this, rows);
    const std::scoped_lock lock(mutex_);
    const std::pair key(rows.first, rows.count);
    if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
    if (rows.first == 0) kept_.clear();  // Another budget has cut the sources differently.
    return kept_[key] = std::make_shared<const Chunk>(backend, *this, rows);
}

}  // namespace mercer
