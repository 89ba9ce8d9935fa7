// The scalar rules of math/, in loops that the compiler vectorises for each instruction set.

#include "backends/cpu/net/net_loops.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>
#include <vector>

#include "backends/cpu/device/simd_targets.hpp"
#include "core/host_copy.hpp"
#include "math/element_rules.hpp"
#include "ops/pairs/block_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/net/net_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

/// Calls `use` with the activation as a constant, which takes its branches out of the loop.
template <class Use>
HWY_INLINE void with_activation(Activation activation, const Use& use) {
    using enum Activation;
    if (activation == identity) use(std::integral_constant<Activation, identity>());
    if (activation == logistic) use(std::integral_constant<Activation, logistic>());
    if (activation == tanh) use(std::integral_constant<Activation, tanh>());
    if (activation == relu) use(std::integral_constant<Activation, relu>());
}

template <class T>
void add_scaled(T factor, const T* from, Index count, T* to) {
#pragma omp simd
    for (Index j = 0; j < count; ++j) to[j] += factor * from[j];
}

/// Partial sums side by side fill several vectors, which a compiler may not make of one sum.
template <class Sum, class T>
Sum dot(const T* a, const T* b, Index count) {
    constexpr int ways = 32;
    std::array<Sum, ways> sums{};
    Index at = 0;
    for (; at + ways <= count; at += ways) {
#pragma omp simd
        for (int j = 0; j < ways; ++j) sums[j] += static_cast<Sum>(a[at + j]) * b[at + j];
    }
    for (int j = 0; at + j < count; ++j) sums[j] += static_cast<Sum>(a[at + j]) * b[at + j];
    return std::reduce(sums.begin(), sums.end());
}

template <class T>
void activate_values(Activation activation, Index count, T* values) {
    with_activation(activation, [=](auto fixed) {
#pragma omp simd
        for (Index j = 0; j < count; ++j) values[j] = activated(fixed.value, values[j]);
    });
}

template <class T>
void scale_values(Activation activation, const T* values, Index count, T* deltas) {
    with_activation(activation, [=](auto fixed) {
#pragma omp simd
        for (Index j = 0; j < count; ++j) deltas[j] *= activation_derivative(fixed.value, values[j]);
    });
}

double add_squares_here(MatrixView values) {
    return with_type(values.dtype(), [&]<class T>(T) {
        return dot<double>(elements<T>(values), elements<T>(values), values.rows() * values.cols());
    });
}

void activate_here(MatrixView biases, Activation activation, MutableMatrixView sums) {
    with_type(sums.dtype(), [&]<class T>(T) {
        for (Index i = 0; i < sums.rows(); ++i) add_scaled<T>(1, elements<T>(biases), sums.cols(), &sums.at<T>(i, 0));
        activate_values(activation, sums.rows() * sums.cols(), elements<T>(sums));
    });
}

void scale_by_derivatives_here(Activation activation, MatrixView values, MutableMatrixView deltas) {
    with_type(values.dtype(), [&]<class T>(T) {
        scale_values(activation, elements<T>(values), values.rows() * values.cols(), elements<T>(deltas));
    });
}

void add_rows_here(MatrixView rows, Blend blend, MutableMatrixView out) {
    with_type(rows.dtype(), [&]<class T>(T) {
        // Narrow rows are added several at a time, side by side, which fills the vectors.
        const Index width = rows.cols() * divide_up(64, rows.cols());
        const Index count = rows.rows() * rows.cols();
        std::vector<T> sums(width);
        for (Index at = 0; at < count; at += width) {
            add_scaled<T>(1, elements<T>(rows) + at, std::min(width, count - at), sums.data());
        }
        for (Index j = width - 1; j >= rows.cols(); --j) sums[j - rows.cols()] += sums[j];
        for (Index j = 0; j < rows.cols(); ++j) {
            T& entry = out.at<T>(0, j);
            entry = static_cast<T>(added_to(blend.factor * sums[j], blend.keep, entry));
        }
    });
}

template <int Moments, class T>
void update_piece(const StepRule rule, T penalty, const T* gradient, Range piece, Index stride, T* weights,
                  T* moments) {
    const Index end = piece.end();
#pragma omp simd
    for (Index i = piece.first; i < end; ++i)
        update_weight<Moments>(rule, penalty, gradient, i, stride, weights, moments);
}

void update_weights_here(const StepRule& rule, double penalty, MatrixView gradient, Range piece,
                         MutableMatrixView weights, MutableMatrixView moments) {
    with_type(weights.dtype(), [&]<class T>(T) {
        const auto update = rule.moments == 0   ? update_piece<0, T>
                            : rule.moments == 1 ? update_piece<1, T>
                                                : update_piece<2, T>;
        update(rule, static_cast<T>(penalty), elements<T>(gradient), piece, weights.cols(), elements<T>(weights),
               static_cast<T*>(moments.data()));
    });
}

/// The output weights are held with a row for each output, so that every loop runs along the hidden units.
template <class T>
class PatternTrainer {
public:
    explicit PatternTrainer(const PatternGroup& group)
        : group_(group),
          layers_(group.run.layers),
          units_(group.hidden.cols()),
          outputs_(static_cast<int>(layers_.output.weights.cols())),
          weights_(outputs_ * units_),
          values_(units_),
          sums_(outputs_) {}

    void run() {
        const MutableMatrixView by_output(weights_.data(), outputs_, units_);
        copy_on_host(transposed(layers_.output.weights), {}, by_output, 1);
        const Index count = group_.hidden.rows();
        const Scoring& scoring = group_.run.scoring;
        for (Index t = 0; t < count; ++t) {
            forward(t);
            scoring.losses[group_.first + t] =
                score_row(scoring.head, Outputs<>{outputs_}, &scoring.labels.at<T>(group_.first + t, 0),
                          static_cast<T>(scoring.factor), sums_.data());
            backward(row(t));
        }
        for (Index t = 0; t < count && group_.run.shrink != 0; ++t) {
            std::transform(row(t), row(t) + units_, row(t), [k = keep(count - 1 - t)](T step) { return k * step; });
        }
        copy_on_host(transposed(by_output), {}, layers_.output.weights, 1);
    }

private:
    T* row(Index t) const { return &group_.hidden.at<T>(t, 0); }
    T keep(Index steps) const { return static_cast<T>(group_.keeps[steps]); }

    void forward(Index t) {
        T* values = values_.data();
        std::copy_n(elements<T>(layers_.hidden.biases), units_, values);
        add_scaled(keep(t), row(t), units_, values);
        for (Index s = 0; s < t; ++s) add_scaled(keep(t - 1 - s) * group_.gram.at<T>(t, s), row(s), units_, values);
        activate_values(layers_.activation, units_, values);
        for (int k = 0; k < outputs_; ++k) {
            sums_[k] = dot<T>(&weights_[k * units_], values, units_) + layers_.output.biases.at<T>(0, k);
        }
    }

    void backward(T* steps) {
        const T* values = values_.data();
        const auto shrink = static_cast<T>(group_.run.shrink);
        std::fill_n(steps, units_, 0);
        for (int k = 0; k < outputs_; ++k) {
            T* weights = &weights_[k * units_];
            const T step = flushed(sums_[k]);
#pragma omp simd
            for (Index j = 0; j < units_; ++j) {
                steps[j] += step * weights[j];
                weights[j] += step * values[j] - shrink * weights[j];
            }
            layers_.output.biases.at<T>(0, k) += step;
        }
        scale_values(layers_.activation, values, units_, steps);
        add_scaled<T>(1, steps, units_, elements<T>(layers_.hidden.biases));
    }

    const PatternGroup& group_;
    const TopLayers& layers_;
    const Index units_;
    const int outputs_;
    std::vector<T> weights_;
    std::vector<T> values_;
    std::vector<T> sums_;
};

void train_patterns_here(const PatternGroup& group) {
    with_type(group.hidden.dtype(), [&]<class T>(T) { PatternTrainer<T>(group).run(); });
}

void draw_noise_here(const ImageShape& shape, std::uint64_t first, Range images, MutableMatrixView fields) {
    const Index run = 2 * shape.width;
    with_type(fields.dtype(), [&]<class T>(T) {
        for (Index i = images.first; i < images.end(); ++i) {
            for (Index line = 0; line < shape.height; ++line) {
                T* out = &fields.at<T>(line, i * run);
#pragma omp simd
                for (Index k = 0; k < run; ++k) out[k] = image_noise(first + i, line * run + k);
            }
        }
    });
}

void draw_affine_here(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits, Range images,
                      MutableMatrixView fields) {
    const auto width = static_cast<int>(shape.width);
    with_type(fields.dtype(), [&]<class T>(T) {
        for (Index i = images.first; i < images.end(); ++i) {
            const AffineDisplacement<T> displacement(limits, shape, first + i);
            for (Index line = 0; line < shape.height; ++line) {
                T* out = &fields.at<T>(line, i * 2 * width);
#pragma omp simd
                for (int column = 0; column < width; ++column) {
                    out[column] = displacement.down(line, column);
                    out[width + column] = displacement.right(line, column);
                }
            }
        }
    });
}

void resample_here(const ImageShape& shape, MatrixView images, MatrixView fields, Range rows, MutableMatrixView out) {
    const auto height = static_cast<int>(shape.height);
    const auto width = static_cast<int>(shape.width);
    const auto channels = static_cast<int>(shape.channels);
    with_type(images.dtype(), [&]<class T>(T) {
        for (Index i = rows.first; i < rows.end(); ++i) {
            for (int channel = 0; channel < channels; ++channel) {
                const T* image = &images.at<T>(i, channel);
                for (int line = 0; line < height; ++line) {
                    const T* steps = &fields.at<T>(line, i * 2 * width);
                    T* to = &out.at<T>(i, line * width * channels + channel);
#pragma omp simd
                    for (int column = 0; column < width; ++column) {
                        to[column * channels] = sample_image<T>(image, height, width, channels, line + steps[column],
                                                                column + steps[width + column]);
                    }
                }
            }
        }
    });
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(add_squares_here);
HWY_EXPORT(activate_here);
HWY_EXPORT(scale_by_derivatives_here);
HWY_EXPORT(add_rows_here);
HWY_EXPORT(update_weights_here);
HWY_EXPORT(train_patterns_here);
HWY_EXPORT(draw_noise_here);
HWY_EXPORT(draw_affine_here);
HWY_EXPORT(resample_here);

double add_squares(MatrixView values) { return HWY_DYNAMIC_DISPATCH(add_squares_here)(values); }

void activate(MatrixView biases, Activation activation, MutableMatrixView sums) {
    HWY_DYNAMIC_DISPATCH(activate_here)(biases, activation, sums);
}

void scale_by_derivatives(Activation activation, MatrixView values, MutableMatrixView deltas) {
    HWY_DYNAMIC_DISPATCH(scale_by_derivatives_here)(activation, values, deltas);
}

void add_rows(MatrixView rows, Blend blend, MutableMatrixView out) {
    HWY_DYNAMIC_DISPATCH(add_rows_here)(rows, blend, out);
}

void update_weights(const StepRule& rule, double penalty, MatrixView gradient, Range piece, MutableMatrixView weights,
                    MutableMatrixView moments) {
    HWY_DYNAMIC_DISPATCH(update_weights_here)(rule, penalty, gradient, piece, weights, moments);
}

void train_patterns(const PatternGroup& group) { HWY_DYNAMIC_DISPATCH(train_patterns_here)(group); }

void draw_noise(const ImageShape& shape, std::uint64_t first, Range images, MutableMatrixView fields) {
    HWY_DYNAMIC_DISPATCH(draw_noise_here)(shape, first, images, fields);
}

void draw_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits, Range images,
                 MutableMatrixView fields) {
    HWY_DYNAMIC_DISPATCH(draw_affine_here)(shape, first, limits, images, fields);
}

void resample(const ImageShape& shape, MatrixView images, MatrixView fields, Range rows, MutableMatrixView out) {
    HWY_DYNAMIC_DISPATCH(resample_here)(shape, images, fields, rows, out);
}

}  // namespace mercer::cpu
#endif
