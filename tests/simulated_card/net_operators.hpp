#pragma once

#include "simulated_card/arguments.hpp"

// The GPU's operators for networks.

namespace mercer::simulated {

class GpuNetOps final : public Forwarder<NetOps> {
public:
    using Forwarder::Forwarder;

    Index group_bytes() const override { return cpu.group_bytes(); }
    double sum_of_squares(MatrixView values) const override {
        require_plain({values});
        return launch(cpu, &NetOps::sum_of_squares, values);
    }
    void forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const override {
        require_plain({in, layer.weights, layer.biases, out});
        launch(cpu, &NetOps::forward, in, layer, activation, out);
    }
    void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                  MutableMatrixView in_deltas) const override {
        require_plain({deltas, layer.weights, in, in_deltas});
        launch(cpu, &NetOps::backward, deltas, layer, activation, in, in_deltas);
    }
    void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const override {
        require_plain({in, deltas, out.weights, out.biases});
        use_each(out.weights, out.biases);
        launch(cpu, &NetOps::add_gradient, in, deltas, blend, out);
    }
    void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                MutableMatrixView moments) const override {
        require_plain({gradient, weights});
        launch(cpu, &NetOps::update, rule, gradient, penalised, weights, moments);
    }
    void score(const Scoring& scoring, MutableMatrixView sums) const override {
        require_plain({scoring.labels, sums});
        launch(cpu, &NetOps::score, scoring, sums);
    }
    bool can_run_patterns(Index hidden, Index outputs) const override { return cpu.can_run_patterns(hidden, outputs); }
    void run_patterns(const PatternRun& run) const override {
        require_plain({run.x, run.scoring.labels, run.layers.hidden.weights, run.layers.output.weights});
        launch(cpu, &NetOps::run_patterns, run);
    }
    void im2col(const Windows& windows, MatrixView images, MutableMatrixView patches) const override {
        require_plain({images, patches});
        launch(cpu, &NetOps::im2col, windows, images, patches);
    }
    void col2im(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
                MutableMatrixView deltas) const override {
        require_plain({patch_deltas, images, deltas});
        launch(cpu, &NetOps::col2im, windows, patch_deltas, activation, images, deltas);
    }
    void fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const override {
        require_plain({fields});
        launch(cpu, &NetOps::fill_noise, shape, first, fields);
    }
    void fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                     MutableMatrixView fields) const override {
        require_plain({fields});
        launch(cpu, &NetOps::fill_affine, shape, first, limits, fields);
    }
    void displace(const ImageShape& shape, MatrixView images, MatrixView fields, MutableMatrixView out) const override {
        require_plain({images, fields, out});
        launch(cpu, &NetOps::displace, shape, images, fields, out);
    }

private:
    static void require_plain(std::initializer_list<MatrixView> views) {
        for (const MatrixView& view : views) {
            if (view.empty() || !view.is_contiguous() || view.dtype() != views.begin()->dtype()) {
                fail("a network's views must be contiguous, not empty and of one type");
            }
        }
    }
};

}  // namespace mercer::simulated
