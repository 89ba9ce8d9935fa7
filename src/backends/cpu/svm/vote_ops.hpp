#pragma once

#include "core/parallel.hpp"
#include "ops/svm/vote_ops.hpp"

namespace mercer::cpu {

class CpuVoteOps final : public VoteOps {
public:
    explicit CpuVoteOps(int threads) : threads_(threads) {}

    void run(const Task& task) const override {
        std::visit(
            [&](const auto& own) {
                parallel_ranges(threads_, own.count(), 2048, [&](Range range) {
                    for (Index i = range.first; i < range.end(); ++i) own(i);
                });
            },
            task);
    }

private:
    int threads_;
};

}  // namespace mercer::cpu
