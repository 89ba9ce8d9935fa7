#pragma once

#include <functional>

#include "backends/cpu/device/dense_ops.hpp"
#include "core/numeric.hpp"
#include "ops/net/net_ops.hpp"

namespace mercer::cpu {

class CpuNetOps final : public NetOps {
public:
    explicit CpuNetOps(int threads) : threads_(threads), dense_(threads) {}

    Index group_bytes() const override { return Index{4} * threads_ << 20; }
    double sum_of_squares(MatrixView values) const override;

    void forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const override;
    void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                  MutableMatrixView in_deltas) const override;
    void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const override;
    void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                MutableMatrixView moments) const override;

    void score(const Scoring& scoring, MutableMatrixView sums) const override;
    void link(OutputLink link, MutableMatrixView sums) const override;
    void decide(MatrixView sums, std::int32_t* classes) const override;

    bool can_run_patterns(Index /*hidden*/, Index /*outputs*/) const override { return true; }
    void run_patterns(const PatternRun& run) const override;

    void unfold(const Windows& windows, MatrixView images, MutableMatrixView patches) const override;
    void fold(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
              MutableMatrixView deltas) const override;

    void fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const override;
    void fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                     MutableMatrixView fields) const override;
    void displace(const ImageShape& shape, MatrixView images, MatrixView fields, MutableMatrixView out) const override;

private:
    /// Shares out `rows` rows, each of which costs about as much as `width` activations.
    void in_pieces(Index rows, Index width, const std::function<void(Range)>& task) const;

    int threads_;
    CpuDenseOps dense_;
};

}  // namespace mercer::cpu
