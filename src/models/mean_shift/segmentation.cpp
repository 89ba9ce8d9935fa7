#include "mercer/segmentation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "core/system/host_memory.hpp"
#include "models/host_rows.hpp"
#include "models/mean_shift/regions.hpp"
#include "models/results.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/density/shift_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {
namespace {

constexpr Index channels = 3;

void check(MatrixView pixels, Index width, const SegmentOptions& options) {
    require(pixels.cols() == channels, "a pixel must have 3 channels, not {}", pixels.cols());
    require(width > 0 && pixels.rows() > 0, "the image is empty");
    require(pixels.rows() % width == 0, "{} pixels do not make whole lines of {}", pixels.rows(), width);
    constexpr Index longest_side = Index{1} << 24;  // Float32 counts pixels exactly up to here.
    require(pixels.rows() <= std::numeric_limits<std::int32_t>::max() &&
                std::max(width, pixels.rows() / width) <= longest_side,
            "the image is {} × {}, and the limits are 2^31 pixels and 2^24 a side", width, pixels.rows() / width);
    for (const auto& [name, value] : {std::pair("spatial", options.spatial), std::pair("color", options.color),
                                      std::pair("white", options.white)}) {
        require(value > 0 && std::isfinite(value), "{} must be positive and finite, not {}", name, value);
    }
    require(options.min_region >= 0, "min_region must not be negative, not {}", options.min_region);
}

/// Within these limits a radius can be squared in float32, and beyond them it would select the same pixels.
float as_radius(double value) { return static_cast<float>(std::clamp(value, 1e-12, 1e12)); }

/// Of one pixel, in the multiply-adds of a kernel sum.
double operations_per_step(Index pixels, const PixelWindow& window) {
    constexpr double operations_per_neighbour = 30;
    return operations_per_neighbour * std::min<double>(std::pow(2 * window.spatial + 3, 2), pixels);
}

/// Checks the pixels, and fills `planes` with them.
LuvImage to_luv(const Backend& backend, MatrixView pixels, Index width, double white,
                const DeviceArray<float>& planes) {
    const Index plane = planes.size() / channels;
    const LuvImage image{static_cast<int>(pixels.rows() / width), static_cast<int>(width), planes.data(),
                         planes.data() + plane, planes.data() + 2 * plane};
    planes.zero(backend);
    const Index step = rows_at_once(backend, channels * size_of(pixels.dtype()));
    for (Index first = 0; first < pixels.rows(); first += step) {
        const Matrix batch =
            backend.resident(pixels.row_range(first, piece_at(first, step, pixels.rows()).count), pixels.dtype());
        constexpr Index run = 4096;
        const double slack = 1e-3 * white;  // Resampling overshoots a little.
        for (const Extent& extent : backend.spatial().extents(batch, run)) {
            require(std::isfinite(extent.mass), "the image contains NaN or infinity");
            require(extent.low >= -slack && extent.high <= white + slack,
                    "the image's values must lie between 0 and {}, but one is {}: scale them", white,
                    extent.low < -slack ? extent.low : extent.high);
        }
        backend.run(tasks::ToLuv{batch, white, image, first});
    }
    return image;
}

Matrix to_rgb(std::span<const Luv> colours, double white) {
    Matrix rows(DType::float32, std::ssize(colours), channels);
    auto* place = static_cast<float*>(rows.mutable_view().data());
    for (const Luv& colour : colours) {
        for (const float fraction : rgb_of(colour)) *place++ = static_cast<float>(white * fraction);
    }
    return rows;
}

Segmentation segment(const Context& context, MatrixView pixels, Index width, const SegmentOptions& options) {
    check(pixels, width, options);
    const Index count = pixels.rows();
    const PixelWindow window{as_radius(options.spatial), as_radius(options.color)};
    constexpr double usual_steps = 12;
    const double operations = operations_per_step(count, window);
    const auto device =
        context.impl().backend_for({usual_steps * operations * static_cast<double>(count), pixels.space()});
    const Backend& backend = *device;

    // A pixel may drift anywhere, so the whole image stays on the device. Its modes come back a strip at a time.
    const Index floats = channels * (count + LuvImage::padding);
    require_room(backend, floats * Index{sizeof(float)} * 4 / 3, "segmenting this image");
    const DeviceArray<float> planes(backend, floats);
    const LuvImage image = to_luv(backend, pixels, width, options.white, planes);

    Matrix filtered = new_result(backend, pixels.dtype(), count, channels, pixels.space());
    const auto modes = std::static_pointer_cast<PixelMode>(allocate_host(count * Index{sizeof(PixelMode)}));
    // A strip cannot be stopped, so it allows for pixels that take all their steps, as they do on a smooth slope.
    const Index bytes = Index{sizeof(PixelMode)} + channels * size_of(pixels.dtype());
    const Index step = std::max<Index>(rows_at_once(backend, bytes, most_pixel_steps * operations), backend.threads());
    for (Index first = 0; first < count; first += step) {
        const Range strip = piece_at(first, step, count);
        const DeviceArray<PixelMode> strip_modes(backend, strip.count);
        backend.shifts().find_modes(image, window, strip, strip_modes.data());
        on_device(backend, filtered.mutable_view().row_range(first, strip.count), false,
                  [&](MutableMatrixView rgb) { backend.run(tasks::ToRgb{strip_modes.data(), options.white, rgb}); });
        backend.download(strip_modes.data(), modes.get() + first, strip.count * Index{sizeof(PixelMode)});
        context.impl().report("shifting", static_cast<double>(strip.end()) / static_cast<double>(count));
    }

    Regions regions = find_regions(std::span(modes.get(), count), image.width, window, options.min_region,
                                   [&] { context.impl().poll(); });
    return {std::move(regions.labels), filtered, to_rgb(regions.colours, options.white), backend.name()};
}

}  // namespace

Segmentation segment_image(const Context& context, MatrixView pixels, Index width, const SegmentOptions& options) {
    return with_retries(context, [&](const Context& attempt) { return segment(attempt, pixels, width, options); });
}

}  // namespace mercer
