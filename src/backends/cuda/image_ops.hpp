#pragma once

#include "backends/cuda/card.hpp"
#include "ops/image_ops.hpp"

namespace mercer::cuda {

class CudaImageOps final : public ImageOps {
public:
    explicit CudaImageOps(const Card& card) : card_(card) {}

    void to_luv(MatrixView pixels, double white, const LuvImage& image, Index first) const override;
    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override;
    void to_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) const override;

private:
    const Card& card_;
};

}  // namespace mercer::cuda
