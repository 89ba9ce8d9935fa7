#include "ops/approximate/tile_sum.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace mercer {

/// `TileLists` on the host.
struct TileSum::Lists {
    std::vector<Index> starts = {0};
    std::vector<int> tiles;
};

double TileSum::cost_per_tile_pair() const {
    return TileLists::size * TileLists::size * operations_per_pair(sum_.plan.dims, sum_.weights.cols());
}

double TileSum::cost() const {
    constexpr Index most_samples = 32;
    const Index tiles = sum_.targets.tiles.runs();
    const Index samples = std::min(tiles, most_samples);
    double pairs = 0;
    for (Index s = 0; s < samples; ++s) pairs += std::ssize(near_.of((2 * s + 1) * tiles / (2 * samples)));
    return pairs / samples * tiles * cost_per_tile_pair();
}

TileSum::Lists TileSum::lists_for(const Backend& backend, Range target_tiles) const {
    constexpr Index tiles_per_task = 16;
    std::vector<std::vector<int>> near(target_tiles.count);
    parallel_ranges(backend.threads(), target_tiles.count, tiles_per_task, [&](Range piece) {
        for (Index t = piece.first; t < piece.end(); ++t) near[t] = near_.of(target_tiles.first + t);
    });
    Lists lists;
    for (const std::vector<int>& tiles : near) {
        lists.tiles.insert(lists.tiles.end(), tiles.begin(), tiles.end());
        lists.starts.push_back(std::ssize(lists.tiles));
    }
    return lists;
}

void TileSum::add_to(const Backend& backend, MutableMatrixView sums, const ProgressCallback& progress) const {
    const KernelOps& ops = backend.kernels();
    const MatrixView targets = sum_.targets.points;
    const PackedPoints sources = ops.pack(sum_.plan, sum_.sources.points, {sum_.sources.points.rows()});

    // A batch of target tiles is small enough that even full lists fit the memory and are soon found.
    constexpr Index bytes_per_pair = 4 * sizeof(int);
    const Index most_pairs = std::min(bytes_ / bytes_per_pair, (Index{1} << 25) / sum_.plan.dims * backend.threads());
    const Index batch_size = std::max<Index>(most_pairs / sum_.sources.tiles.runs(), 1);
    const Index pairs_per_slice =
        static_cast<Index>(backend.operations_per_slice(sum_.plan.dtype) / cost_per_tile_pair()) + 1;
    const Index target_tiles = sum_.targets.tiles.runs();

    for (Index first_tile = 0; first_tile < target_tiles; first_tile += batch_size) {
        const Range batch = piece_at(first_tile, batch_size, target_tiles);
        const Lists lists = lists_for(backend, batch);
        const DeviceArray<int> tiles(backend, lists.tiles);
        // A slice is a run of the lists laid end to end, so it may start and stop within one.
        for (Index first_pair = 0; first_pair < tiles.size(); first_pair += pairs_per_slice) {
            const Range pairs = piece_at(first_pair, pairs_per_slice, tiles.size());
            const auto first = std::ranges::upper_bound(lists.starts, pairs.first) - 1;
            std::vector<Index> starts(first, std::ranges::lower_bound(lists.starts, pairs.end()) + 1);
            starts.front() = pairs.first;
            starts.back() = pairs.end();
            const Range rows = piece_at((batch.first + (first - lists.starts.begin())) * TileLists::size,
                                        (std::ssize(starts) - 1) * TileLists::size, targets.rows());
            const DeviceArray<Index> device_starts(backend, starts);
            ops.add_sums(sum_.plan, ops.pack(sum_.plan, targets.row_range(rows.first, rows.count), {rows.count}),
                         sources, sum_.weights, sums.row_range(rows.first, rows.count),
                         {device_starts.data(), tiles.data()});
            backend.finish();
            progress((batch.first + static_cast<double>(batch.count * pairs.end()) / tiles.size()) / target_tiles);
        }
        progress(static_cast<double>(batch.end()) / target_tiles);
    }
}

}  // namespace mercer
