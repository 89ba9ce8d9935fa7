#pragma once

#include "backends/cuda/card.hpp"
#include "ops/vote_ops.hpp"

namespace mercer::cuda {

class CudaVoteOps final : public VoteOps {
public:
    explicit CudaVoteOps(const Card& card) : card_(card) {}

    void run(const Task& task) const override;

private:
    const Card& card_;
};

}  // namespace mercer::cuda
