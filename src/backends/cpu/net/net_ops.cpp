#include "ops/net/net_ops.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/net/net_loops.hpp"
#include "core/parallel.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer::cpu {
namespace {

constexpr Index values_per_task = 1 << 14;

template <class Void>
BasicMatrixView<Void> rows_of(BasicMatrixView<Void> view, Range rows) {
    return view.row_range(rows.first, rows.count);
}

/// Calls `use(in the image, in its patches, length)` for each line of each window, as far as it lies in the image.
template <class Use>
void for_each_window_line(const Windows& w, const Use& use) {
    Index patch_line = 0;
    for (int top = 0; top < w.lines * w.stride; top += w.stride) {
        for (int left = 0; left < w.columns * w.stride; left += w.stride) {
            const int length = std::clamp(w.width - left, 0, w.size) * w.channels;
            for (int line = top; line < top + w.size; ++line, patch_line += Index{w.size} * w.channels) {
                const bool inside = line < w.height && length > 0;
                use(inside ? (Index{line} * w.width + left) * w.channels : 0, patch_line, inside ? length : 0);
            }
        }
    }
}

class CpuNetOps final : public NetOps {
public:
    explicit CpuNetOps(int threads) : threads_(threads), dense_(make_dense_ops(threads)) {}

    Index group_bytes() const override { return Index{4} * threads_ << 20; }

    double sum_of_squares(MatrixView values) const override {
        const Index count = values.rows() * values.cols();
        std::vector<double> sums(divide_up(count, values_per_task));
        in_pieces(count, 1, [&](Range piece) {
            sums[piece.first / values_per_task] = add_squares(rows_of(reshaped(values, count, 1), piece));
        });
        return std::accumulate(sums.begin(), sums.end(), 0.0);
    }

    void forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const override {
        dense_->multiply(1, in, layer.weights, 0, out);
        in_pieces(out.rows(), out.cols(), [&](Range rows) { activate(layer.biases, activation, rows_of(out, rows)); });
    }

    void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                  MutableMatrixView in_deltas) const override {
        dense_->multiply(1, deltas, transposed(layer.weights), 0, in_deltas);
        if (activation == Activation::identity) return;
        in_pieces(in.rows(), in.cols(),
                  [&](Range rows) { scale_by_derivatives(activation, rows_of(in, rows), rows_of(in_deltas, rows)); });
    }

    void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const override {
        dense_->multiply(blend.factor, transposed(in), deltas, blend.keep, out.weights);
        add_rows(deltas, blend, out.biases);
    }

    void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                MutableMatrixView moments) const override {
        in_pieces(penalised, 1,
                  [&](Range piece) { update_weights(rule, rule.penalty, gradient, piece, weights, moments); });
        update_weights(rule, 0, gradient, {penalised, weights.cols() - penalised}, weights, moments);
    }

    void score(const Scoring& scoring, MutableMatrixView sums) const override {
        with_type(sums.dtype(), [&]<class T>(T) {
            in_pieces(sums.rows(), 4 * sums.cols(), [&](Range rows) {
                for (Index i = rows.first; i < rows.end(); ++i) {
                    scoring.losses[i] =
                        score_row(scoring.head, Outputs<>{static_cast<int>(sums.cols())}, &scoring.labels.at<T>(i, 0),
                                  static_cast<T>(scoring.factor), &sums.at<T>(i, 0));
                }
            });
        });
    }

    bool can_run_patterns(Index /*hidden*/, Index /*outputs*/) const override { return true; }

    void run_patterns(const PatternRun& run) const override {
        const MutableMatrixView weights = run.layers.hidden.weights;
        Matrix hidden(weights.dtype(), most_deferred_patterns, weights.cols());
        Matrix gram(weights.dtype(), most_deferred_patterns, most_deferred_patterns);
        PatternGroup group{.run = run, .keeps = {1}};
        for (int t = 0; t < most_deferred_patterns; ++t) group.keeps[t + 1] = group.keeps[t] * (1 - run.shrink);

        for (; group.first < run.x.rows(); group.first += most_deferred_patterns) {
            const MatrixView x = rows_of(run.x, piece_at(group.first, most_deferred_patterns, run.x.rows()));
            group.hidden = hidden.mutable_view().row_range(0, x.rows());
            group.gram = reshaped(gram.mutable_view(), x.rows(), x.rows());
            dense_->multiply(1, x, weights, 0, group.hidden);
            dense_->multiply(1, x, transposed(x), 0, group.gram);
            train_patterns(group);
            dense_->multiply(1, transposed(x), group.hidden, group.keeps[x.rows()], weights);
        }
    }

    void im2col(const Windows& windows, MatrixView images, MutableMatrixView patches) const override {
        const Index per_image = Index{windows.lines} * windows.columns;
        const int full = windows.size * windows.channels;
        with_type(images.dtype(), [&]<class T>(T) {
            in_pieces(images.rows(), per_image * patches.cols(), [&](Range rows) {
                for (Index i = rows.first; i < rows.end(); ++i) {
                    const T* image = &images.at<T>(i, 0);
                    T* out = &patches.at<T>(i * per_image, 0);
                    for_each_window_line(windows, [=](Index from, Index to, int length) {
                        for (int k = 0; k < full; ++k) out[to + k] = k < length ? image[from + k] : 0;
                    });
                }
            });
        });
    }

    void col2im(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
                MutableMatrixView deltas) const override {
        const Index per_image = Index{windows.lines} * windows.columns;
        with_type(images.dtype(), [&]<class T>(T) {
            in_pieces(images.rows(), per_image * patch_deltas.cols(), [&](Range rows) {
                for (Index i = rows.first; i < rows.end(); ++i) {
                    const T* parts = &patch_deltas.at<T>(i * per_image, 0);
                    T* sums = &deltas.at<T>(i, 0);
                    std::fill_n(sums, deltas.cols(), 0);
                    for_each_window_line(windows, [=](Index to, Index from, int length) {
                        for (int k = 0; k < length; ++k) sums[to + k] += parts[from + k];
                    });
                }
                scale_by_derivatives(activation, rows_of(images, rows), rows_of(deltas, rows));
            });
        });
    }

    void fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const override {
        in_pieces(fields.cols() / (2 * shape.width), 2 * shape.height * shape.width,
                  [&](Range images) { draw_noise(shape, first, images, fields); });
    }

    void fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                     MutableMatrixView fields) const override {
        in_pieces(fields.cols() / (2 * shape.width), 2 * shape.height * shape.width,
                  [&](Range images) { draw_affine(shape, first, limits, images, fields); });
    }

    void displace(const ImageShape& shape, MatrixView images, MatrixView fields, MutableMatrixView out) const override {
        in_pieces(images.rows(), 4 * images.cols(), [&](Range rows) { resample(shape, images, fields, rows, out); });
    }

private:
    /// Shares out `rows` rows, each of which costs about as much as `width` activations.
    void in_pieces(Index rows, Index width, const std::function<void(Range)>& task) const {
        parallel_ranges(threads_, rows, divide_up(values_per_task, width), task);
    }

    int threads_;
    std::shared_ptr<const DenseOps> dense_;
};

}  // namespace

std::shared_ptr<const NetOps> make_net_ops(int threads) { return std::make_shared<const CpuNetOps>(threads); }

}  // namespace mercer::cpu
