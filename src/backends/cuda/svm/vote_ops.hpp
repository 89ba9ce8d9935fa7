#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/svm/vote_ops.hpp"

namespace mercer::cuda {

class CudaVoteOps final : public VoteOps {
public:
    explicit CudaVoteOps(const Gpu& gpu) : gpu_(gpu) {}

    void run(const Task& task) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
