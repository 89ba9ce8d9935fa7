#include <algorithm>
#include <numbers>
#include <numeric>

#include "ops/device/tasks.hpp"
#include "ops/neighbours/source_index.hpp"

namespace mercer {
namespace {

constexpr Index first_pass = 16;
constexpr Index largest_pass = 64 * TileLists::size;
constexpr Index most_mask_bytes = Index{1} << 29;

/// Steps of about count / φ, modulo count. Any run of this order is spread evenly over sorted or periodic rows.
std::vector<Index> golden_order(Index count) {
    auto step = static_cast<Index>(static_cast<double>(count) / std::numbers::phi);
    while (std::gcd(step, count) != 1) ++step;
    std::vector<Index> order(count);
    for (Index i = 1; i < count; ++i) order[i] = order[i - 1] + step - (order[i - 1] + step >= count ? count : 0);
    return order;
}

/// The sources come in passes, each as large as all before it. About k of each pass beat a target's k nearest so far,
/// so it measures about k log₂(n / k) distances in all.
class ScreenIndex final : public SourceIndex {
public:
    ScreenIndex(const Backend& backend, const Matrix& sources, Index first_source, const PointFrame& frame)
        : sources_(sources),
          first_source_(first_source),
          order_(backend, golden_order(sources.rows())),
          centre_(backend, frame.centre),
          plan_{.profile = {.metric = Metric::product, .shape = ProfileShape::linear},
                .method = backend.kernels().can_split(DType::float32) ? Method::split_products : Method::products,
                .dtype = DType::float32,
                .dims = sources.cols(),
                .centre = centre_.data(),
                .stretch = frame.stretch} {
        for (Range run; run.end() < sources.rows();) {
            run = piece_at(run.end(), std::clamp(run.end(), first_pass, largest_pass), sources.rows());
            passes_.push_back(prepare(backend, sources, {run.count, order_.data() + run.first}));
            widest_pass_ = std::max(widest_pass_, run.count);
        }
    }

    void offer(const Backend& backend, const Matrix& targets, const NeighbourLists& lists,
               const ProgressCallback& progress) const override {
        const Index step = targets_at_once(backend, targets.rows());
        const DeviceArray<std::uint32_t> mask(backend, step * PairMask::words_for(widest_pass_));
        const DeviceArray<float> bounds(backend, step);
        bounds.zero(backend);
        const double all_pairs = static_cast<double>(targets.rows()) * static_cast<double>(sources_.rows());
        double pairs_done = 0;
        for (Range rows; rows.end() < targets.rows();) {
            rows = piece_at(rows.end(), step, targets.rows());
            const MatrixView points = targets.view().row_range(rows.first, rows.count);
            const Prepared prepared = prepare(backend, points, {rows.count});
            const NeighbourLists part = lists.part(rows);
            for (const Prepared& pass : passes_) {
                const PairMask passed{mask.data(), PairMask::words_for(pass.rows.count)};
                backend.run(
                    tasks::ScreenBounds{part, prepared.norms.data(), ScreenError::of(plan_.dims), bounds.data()});
                backend.kernels().screen(plan_, {prepared.packed, bounds.data()}, {pass.packed, pass.norms.data()},
                                         passed);
                backend.run(tasks::MeasurePassed{points, sources_, pass.rows.list, pass.rows.count, first_source_,
                                                 passed.words, passed.words_per_row, part});
                backend.finish();
                pairs_done += static_cast<double>(rows.count * pass.rows.count);
                progress(pairs_done / all_pairs);
            }
        }
    }

private:
    struct Prepared {
        RowChoice rows;
        PackedPoints packed;
        DeviceArray<float> norms;
    };

    Prepared prepare(const Backend& backend, MatrixView points, RowChoice rows) const {
        const DeviceArray<float> norms(backend, round_up(rows.count, TileLists::size));
        norms.zero(backend);
        backend.run(tasks::ScreenNorms{points, rows.list, rows.count, plan_.centre, plan_.stretch, norms.data()});
        return {rows, backend.kernels().pack(plan_, points, rows), norms};
    }

    /// Equal pieces of whole tiles, whose mask fits the budget and whose widest pass fits a slice of time.
    Index targets_at_once(const Backend& backend, Index targets) const {
        const Index row_bytes = PairMask::words_for(widest_pass_) * Index{sizeof(std::uint32_t)};
        const double row_operations = static_cast<double>(widest_pass_) * operations_per_pair(plan_.dims);
        const Index most = std::min(std::min(backend.memory_budget() / 4, most_mask_bytes) / row_bytes,
                                    static_cast<Index>(backend.operations_per_slice(plan_.dtype) / row_operations));
        return round_up(divide_up(targets, divide_up(targets, most + 1)), TileLists::size);
    }

    Matrix sources_;
    Index first_source_;
    DeviceArray<Index> order_;
    DeviceArray<double> centre_;
    KernelPlan plan_;
    std::vector<Prepared> passes_;
    Index widest_pass_ = 0;
};

}  // namespace

std::shared_ptr<const SourceIndex> make_screen_index(const Backend& backend, const Matrix& sources, Index first_source,
                                                     const PointFrame& frame) {
    return std::make_shared<const ScreenIndex>(backend, sources, first_source, frame);
}

}  // namespace mercer
