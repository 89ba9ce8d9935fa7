#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"
#include "mercer/network_shape.hpp"
#include "mercer/parameters.hpp"
#include "mercer/samples.hpp"

// Feed-forward networks. A step on b rows descends (Σ w_i loss_i + alpha |W|² / 2) / (b × mean(w)), where w are the
// sample weights and W leaves out the biases.

namespace mercer {

/// What the fits so far have seen.
struct NetHistory {
    std::vector<double> loss_curve;         ///< Of each epoch, or of each step of L-BFGS.
    std::vector<double> validation_scores;  ///< With early stopping: accuracy or R² after each epoch.
    double loss = 0;                        ///< The last.
    Index iterations = 0;                   ///< Of the last fit.
    Index rows_seen = 0;
    bool converged = true;   ///< False if `max_iter` or `max_fun` cut the fit short.
    bool collapsed = false;  ///< Whether rows with different targets all got one answer.
    std::string device;      ///< Where the last fit ran, such as "cuda:0".
};

/// What an incremental fit takes over.
struct OptimizerState {
    Matrix moments;  ///< No row for plain SGD, one for momentum and two for Adam, each as long as the weights.
    Index steps = 0;
    Index epochs = 0;
    Index stalls = 0;  ///< Epochs in a row that gained less than `tol`.
    Index cuts = 0;    ///< How often the adaptive schedule has lowered the rate.
};

/// All that a model holds, as host arrays.
struct NetParts {
    NetShape shape;
    /// One row: each layer's inputs × outputs matrix, then each layer's biases. A filter's inputs are an image.
    Matrix weights;
    /// Ascending. Two classes share one logistic output, and labels that may occur together have one each.
    std::vector<Label> classes;
    NetHistory history = {};
    OptimizerState optimizer = {};
};

/// What the two models share. They are immutable, cheap to copy and safe to share between threads.
class NetModel : public Parameterized {
public:
    const NetParts& parts() const { return *parts_; }

    /// The output layer counts.
    Index layers() const;
    MatrixView weights(Index layer) const;
    MatrixView biases(Index layer) const;

protected:
    NetModel(NetParts parts, bool classifies);

private:
    std::shared_ptr<const NetParts> parts_;
};

class NetClassifierModel : public NetModel {
public:
    /// Throws `InvalidArgument` unless the parts fit together and the weights are finite.
    explicit NetClassifierModel(NetParts parts) : NetModel(std::move(parts), true) {}

    bool is_multilabel() const { return parts().shape.link == OutputLink::logistic && parts().shape.outputs > 1; }
};

class NetRegressorModel : public NetModel {
public:
    explicit NetRegressorModel(NetParts parts) : NetModel(std::move(parts), false) {}
};

enum class NetSolver : std::uint8_t { adam, sgd, lbfgs };

/// How the learning rate changes from one epoch to the next. Adam treats `invscaling` and `adaptive` as `constant`.
/// `step` and `cosine` run all `max_iter` epochs, unless early stopping ends them.
enum class Schedule : std::uint8_t {
    constant,
    invscaling,  ///< Divided by (rows seen + 1)^power_t.
    adaptive,    ///< Divided by 5 where training would stop, until it is under 1e-6.
    step,        ///< Multiplied by `decay` every `decay_every` epochs.
    cosine,      ///< Multiplied by (1 + cos(π epoch / max_iter)) / 2.
};

enum class Augment : std::uint8_t { none, affine, elastic };

struct NetOptions {
    std::vector<Index> hidden_layer_sizes = {100};
    Activation activation = Activation::relu;
    NetSolver solver = NetSolver::adam;
    double alpha = 1e-4;
    /// 1 is per-pattern training. More than there are rows means all of them.
    Index batch_size = 200;
    Schedule learning_rate = Schedule::constant;
    double learning_rate_init = 1e-3;
    double power_t = 0.5;
    double decay = 0.3;
    Index decay_every = 100;
    /// Epochs, or steps of L-BFGS.
    Index max_iter = 200;
    Index max_fun = 15000;  ///< The most gradients that L-BFGS may take.
    bool shuffle = true;
    std::uint32_t seed = 0;
    /// Training stops after more than `n_iter_no_change` epochs in a row that gain less than this. L-BFGS stops at a
    /// gradient of this length.
    double tol = 1e-4;
    Index n_iter_no_change = 10;
    double momentum = 0.9;
    bool nesterovs_momentum = true;
    double beta_1 = 0.9;
    double beta_2 = 0.999;
    double epsilon = 1e-8;
    /// Holds out `validation_fraction` of the rows, judges the gains there, and keeps the best weights.
    bool early_stopping = false;
    double validation_fraction = 0.1;
    /// If positive, weights start normal with this deviation. Otherwise they start uniform, by Glorot's rule.
    double init_deviation = 0;

    /// For convolutions and `augment`. Unset: a square of one channel if the features make one, else one line.
    ImageShape image_shape = {};
    Augment augment = Augment::none;
    /// An affine distortion is uniform up to these pixels, degrees and fraction of the size.
    double max_shift = 2;
    double max_rotation = 10;
    double max_scaling = 0.1;
    /// An elastic one is noise in (-1, 1), smoothed by a Gaussian of this deviation and multiplied by this factor.
    double elastic_deviation = 4;
    double elastic_factor = 34;
    /// Changes each group of training rows in place, on the host. Calls come in order, from another thread.
    std::function<void(MutableMatrixView rows)> transform = {};

    /// The fit starts from this model's weights and history. Its shape must be the one that the options give.
    std::optional<NetModel> start = {};
    /// One epoch, with the optimiser as `start` left it.
    bool incremental = false;
};

struct NetClassifierOptions : NetOptions {
    std::vector<ConvLayer> conv_layers = {};
    /// Half the squared error of the probabilities, in place of cross-entropy.
    bool squared_error = false;
    std::map<Label, double> class_weight = {};  ///< Factors on the sample weights.
    /// Ascending. Empty: those of `start`, or else those that occur.
    std::vector<Label> classes = {};
};

struct NetRegressorOptions : NetOptions {
    /// Half the Poisson deviance under an exponential link, in place of half the squared error.
    bool poisson = false;
};

/// The net of Simard, Steinkraus and Platt (2003): 5 maps, 50 maps and 100 hidden units.
NetClassifierOptions simard_net();

/// `x` is dense or sparse. Each fit throws `InvalidArgument` if training diverges.
NetClassifierModel fit(const Context& context, const Samples& x, std::span<const Label> labels,
                       const NetClassifierOptions& options, std::span<const double> sample_weight = {});
/// For labels that may occur together. `indicators` is on the host, with a column of 0 and 1 for each of two or more.
NetClassifierModel fit(const Context& context, const Samples& x, MatrixView indicators,
                       const NetClassifierOptions& options, std::span<const double> sample_weight = {});
/// `targets` is on the host, with a column for each output.
NetRegressorModel fit(const Context& context, const Samples& x, MatrixView targets, const NetRegressorOptions& options,
                      std::span<const double> sample_weight = {});

/// A column for each output. It is float32 if `x` and the model both are, and lives where `x` does.
Matrix predict(const Context& context, const NetRegressorModel& model, const Samples& x);
/// Likewise, with a column for each class.
Matrix predict_proba(const Context& context, const NetClassifierModel& model, const Samples& x);
/// The likeliest class of each row.
std::vector<Label> predict(const Context& context, const NetClassifierModel& model, const Samples& x);

}  // namespace mercer
