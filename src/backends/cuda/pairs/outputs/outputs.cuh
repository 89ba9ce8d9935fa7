#pragma once

#include "backends/cuda/pairs/outputs/block_output.cuh"
#include "backends/cuda/pairs/outputs/log_output.cuh"
#include "backends/cuda/pairs/outputs/sum_outputs.cuh"

namespace mercer::cuda {

/// Calls `use` with the `std::type_identity` of the job's output, among those that every engine has.
template <class Tile, class Use>
PairKernel with_output(const PairJob& job, Use use) {
    if (job.output == Output::many_sums) return use(std::type_identity<ManySums<Tile>>{});
    if (job.output == Output::block) return use(std::type_identity<StoredBlock<Tile>>{});
    if constexpr (Tile::kind != Kind::dot_product) {
        if (job.output == Output::mutual_sum) return use(std::type_identity<MutualSum<Tile>>{});
    }
    if constexpr (Tile::kind == Kind::distance || Tile::kind == Kind::guarded) {
        if (job.output == Output::log_sum) return use(std::type_identity<LogSum<Tile>>{});
    }
    return use(std::type_identity<OneSum<Tile>>{});
}

}  // namespace mercer::cuda
