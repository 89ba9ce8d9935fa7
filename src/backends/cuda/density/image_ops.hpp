#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/density/image_ops.hpp"

namespace mercer::cuda {

class CudaImageOps final : public ImageOps {
public:
    explicit CudaImageOps(const Gpu& gpu) : gpu_(gpu) {}

    void to_luv(MatrixView pixels, double white, const LuvImage& image, Index first) const override;
    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override;
    void to_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
