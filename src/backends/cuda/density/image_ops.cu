// A thread owns a pixel. The lanes of a warp walk their windows in step, so their loads fall in a few cache lines.
// Finding modes is bound by instruction issue, and by the lane that takes the most steps.

#include "backends/cuda/density/image_ops.hpp"

#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

/// Small blocks, since one slow pixel holds up all of its block's places.
constexpr int climbing_threads = 64;

__global__ void write_luv(MatrixView pixels, double white, LuvImage image, Index first) {
    for (Index p = grid_index(); p < pixels.rows(); p += grid_stride()) image.set(first + p, pixels, p, white);
}

__global__ void __launch_bounds__(climbing_threads)
    climb(LuvImage image, PixelWindow window, Range pixels, PixelMode* modes) {
    if (grid_index() >= pixels.count) return;
    const Index pixel = pixels.first + grid_index();
    modes[grid_index()] =
        climb_from(image, window, pixel, [&](const PixelMode& mode, PixelSpan rows, PixelSpan columns) {
            WindowSum sum;
            for (int row = rows.first; row <= rows.last; ++row) {
                const Index start = pixel + Index{row} * image.width;
                const float dy = static_cast<float>(row) - mode.down;
#pragma unroll 4
                for (int column = columns.first; column <= columns.last; ++column) {
                    const float dx = static_cast<float>(column) - mode.right;
                    const Luv own = image[start + column];
                    const bool inside = (dy * dy <= window.spatial * window.spatial - dx * dx) &
                                        (squared_distance(own, mode.colour) <= window.colour * window.colour);
                    const float weight = inside ? 1 : 0;
                    sum.count += weight;
                    sum.differences.down += weight * dy;
                    sum.differences.right += weight * dx;
                    sum.differences.colour.l += weight * (own.l - mode.colour.l);
                    sum.differences.colour.u += weight * (own.u - mode.colour.u);
                    sum.differences.colour.v += weight * (own.v - mode.colour.v);
                }
            }
            return sum;
        });
}

__global__ void write_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) {
    for (Index p = grid_index(); p < pixels.rows(); p += grid_stride()) {
        const Rgb rgb = rgb_of(modes[p].colour);
        for (int channel = 0; channel < 3; ++channel) write(pixels, p, channel, white * rgb[channel]);
    }
}

}  // namespace

void CudaImageOps::to_luv(MatrixView pixels, double white, const LuvImage& image, Index first) const {
    const OnGpu current(gpu_);
    write_luv<<<blocks_for(pixels.rows()), default_threads, 0, stream()>>>(pixels, white, image, first);
    check_launch("converting colours");
}

void CudaImageOps::find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const {
    const OnGpu current(gpu_);
    climb<<<divide_up(pixels.count, climbing_threads), climbing_threads, 0, stream()>>>(image, window, pixels, modes);
    check_launch("shifting pixels");
}

void CudaImageOps::to_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) const {
    const OnGpu current(gpu_);
    write_rgb<<<blocks_for(pixels.rows()), default_threads, 0, stream()>>>(modes, white, pixels);
    check_launch("converting colours");
}

}  // namespace mercer::cuda
