#pragma once

#include "ops/density/image_ops.hpp"

namespace mercer::cpu {

class CpuImageOps final : public ImageOps {
public:
    explicit CpuImageOps(int threads) : threads_(threads) {}

    void to_luv(MatrixView pixels, double white, const LuvImage& image, Index first) const override;
    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override;
    void to_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
