// A thread per element of the result. Bound by memory and by the divisions that find its place.

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/net/net_ops.hpp"

namespace mercer::cuda {
namespace {

/// out(row, col) = value(row, col), for rows that `int` can count along.
template <class T, class Value>
__global__ void fill_rows(Value value, Index rows, int cols, T* out) {
    for (Index e = grid_index(); e < rows * cols; e += grid_stride()) {
        const Index row = e / cols;
        out[e] = value(row, static_cast<int>(e - row * cols));
    }
}

template <class T, class Value>
void fill_with(Value value, MutableMatrixView out) {
    fill_rows<T><<<blocks_for(out.rows() * out.cols()), default_threads, 0, stream()>>>(
        value, out.rows(), static_cast<int>(out.cols()), elements<T>(out));
    check_launch("working on images");
}

/// A row is all the patches of one image.
template <class T>
struct Im2col {
    Windows w;
    MatrixView images;

    __device__ T operator()(Index image, int at) const {
        const int run = w.size * w.channels;
        const int place = at / (w.size * run);
        const int line = place / w.columns * w.stride + at / run % w.size;
        const int column = place % w.columns * w.stride + at % run / w.channels;
        const bool inside = line < w.height && column < w.width;
        return inside ? images.at<T>(image, (line * w.width + column) * w.channels + at % w.channels) : 0;
    }
};

/// Each pixel gathers from the windows that cover it, in order.
template <class T>
struct Col2im {
    Windows w;
    MatrixView patches;
    Activation activation;
    MatrixView images;

    __device__ T operator()(Index image, int at) const {
        const int line = at / w.channels / w.width;
        const int column = at / w.channels % w.width;
        const auto first = [&](int pixel) { return pixel < w.size ? 0 : (pixel - w.size) / w.stride + 1; };
        T sum = 0;
        for (int i = first(line); i < w.lines && i * w.stride <= line; ++i) {
            for (int j = first(column); j < w.columns && j * w.stride <= column; ++j) {
                const int pixel = (line - i * w.stride) * w.size + column - j * w.stride;
                sum += patches.at<T>((image * w.lines + i) * w.columns + j, pixel * w.channels + at % w.channels);
            }
        }
        return sum * activation_derivative(activation, images.at<T>(image, at));
    }
};

/// For the fields, a row is one line of one image: line × images + image.
template <class T>
struct Noise {
    Index images;
    Index run;
    std::uint64_t first;

    __device__ T operator()(Index row, int at) const {
        return image_noise(first + row % images, row / images * run + at);
    }
};

template <class T>
struct Affine {
    Index images;
    ImageShape shape;
    std::uint64_t first;
    AffineLimits limits;

    __device__ T operator()(Index row, int at) const {
        const AffineDisplacement<T> displacement(limits, shape, first + row % images);
        const auto line = static_cast<T>(row / images);
        return at < shape.width ? displacement.down(line, at) : displacement.right(line, at - shape.width);
    }
};

template <class T>
struct Displaced {
    ImageShape shape;
    MatrixView images;
    MatrixView fields;

    __device__ T operator()(Index image, int at) const {
        const auto width = static_cast<int>(shape.width);
        const auto channels = static_cast<int>(shape.channels);
        const int line = at / channels / width;
        const int column = at / channels % width;
        const T* steps = &fields.at<T>(line, image * 2 * width + column);
        return sample_image<T>(&images.at<T>(image, at % channels), static_cast<int>(shape.height), width, channels,
                               line + steps[0], column + steps[width]);
    }
};

Index images_in(const ImageShape& shape, MatrixView fields) { return fields.cols() / (2 * shape.width); }

MutableMatrixView by_image_line(const ImageShape& shape, MutableMatrixView fields) {
    return reshaped(fields, shape.height * images_in(shape, fields), 2 * shape.width);
}

}  // namespace

void CudaNetOps::im2col(const Windows& windows, MatrixView images, MutableMatrixView patches) const {
    const OnGpu current(gpu_);
    const MutableMatrixView by_image =
        reshaped(patches, images.rows(), patches.rows() / images.rows() * patches.cols());
    with_type(images.dtype(), [&]<class T>(T) { fill_with<T>(Im2col<T>{windows, images}, by_image); });
}

void CudaNetOps::col2im(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
                        MutableMatrixView deltas) const {
    const OnGpu current(gpu_);
    with_type(images.dtype(),
              [&]<class T>(T) { fill_with<T>(Col2im<T>{windows, patch_deltas, activation, images}, deltas); });
}

void CudaNetOps::fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const {
    const OnGpu current(gpu_);
    with_type(fields.dtype(), [&]<class T>(T) {
        fill_with<T>(Noise<T>{images_in(shape, fields), 2 * shape.width, first}, by_image_line(shape, fields));
    });
}

void CudaNetOps::fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                             MutableMatrixView fields) const {
    const OnGpu current(gpu_);
    with_type(fields.dtype(), [&]<class T>(T) {
        fill_with<T>(Affine<T>{images_in(shape, fields), shape, first, limits}, by_image_line(shape, fields));
    });
}

void CudaNetOps::displace(const ImageShape& shape, MatrixView images, MatrixView fields, MutableMatrixView out) const {
    const OnGpu current(gpu_);
    with_type(images.dtype(), [&]<class T>(T) { fill_with<T>(Displaced<T>{shape, images, fields}, out); });
}

}  // namespace mercer::cuda
