#pragma once

#include <any>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kinds.hpp"
#include "mercer/label.hpp"
#include "mercer/parameters.hpp"
#include "mercer/samples.hpp"
#include "mercer/table.hpp"

// A model of any kind, as the program and the Python package see it. mercer/evaluation.hpp scores and tunes it.

namespace mercer {

/// Rows to learn from. With a transport, each rank passes its own.
struct Dataset {
    Samples x;                       ///< The features, which are borrowed.
    std::vector<Label> labels = {};  ///< Of a classifier.
    Matrix y = {};                   ///< Of a regressor or a ranker: on the host, with a column for each target.
    std::vector<double> sample_weight = {};
    std::vector<std::int64_t> qid = {};
    /// Trains on one target scaled to mean 0 and deviation 1. The estimator still answers in the units of `y`.
    bool standardize_y = false;
    /// How raw rows became `x`, which the estimator then repeats. Unset: they are `x`.
    std::optional<Encoding> encoding = {};
    /// What `class_weight` and messages call each class. One without an entry goes by its number.
    std::map<Label, std::string> label_names = {};
};

/// Borrows the table's features. Throws `FormatError` unless its target suits the task.
Dataset dataset_of(const Table& table, Task task);

/// What is wrong with a fit that still gave a model.
struct Warning {
    enum class Cause : std::uint8_t {
        not_converged,
        poor_fit,  ///< Such as a model that gives every row the same answer.
        unusual,   ///< It may well be what was wanted.
    };
    Cause cause = Cause::poor_fit;
    std::string message;  ///< It names parameters in backticks, as `name` or `name=value`.
};

/// A fitted model with its parameters and its encoding. It takes raw rows, and answers in the labels and units of its
/// training data. Immutable, cheap to copy and safe to share between threads.
class Estimator {
public:
    /// From a typed model, such as an `SvcModel`, and the encoding of the table that it was trained on.
    template <std::derived_from<Parameterized> Model>
    explicit Estimator(const Model& model, const std::optional<Encoding>& encoding = {})
        : Estimator(from_typed(model, encoding)) {}

    const KindInfo& kind() const;
    const Parameters& parameters() const;
    const Encoding& encoding() const;
    /// A classifier's, ascending.
    std::span<const Label> classes() const;
    /// A class as the training data wrote it.
    std::string name_of(Label label) const;
    /// What `mercer inspect` shows of the model.
    Record summary() const;
    /// Of the fit. A loaded estimator has none.
    const std::vector<Warning>& warnings() const;

    /// The typed model, which works on encoded rows. Throws `FormatError` if it has another type.
    template <std::derived_from<Parameterized> Model>
    Model model() const {
        return std::any_cast<Model>(typed(typeid(Model)));
    }

    /// The options with which `read_table` encodes a file for this estimator.
    ReadOptions read_options(ReadOptions options = {}) const;

    struct Impl;
    explicit Estimator(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
    const Impl& impl() const { return *impl_; }

private:
    static std::shared_ptr<const Impl> from_typed(const std::any& model, const std::optional<Encoding>& encoding);
    std::any typed(const std::type_info& type) const;

    std::shared_ptr<const Impl> impl_;
};

/// Trains a model of a kind such as "svc". Parameters that are left out take their defaults.
Estimator fit(const Context& context, std::string_view kind, const Dataset& data, const Parameters& parameters = {});
Estimator fit(const Context& context, std::string_view kind, const Table& table, const Parameters& parameters = {});

/// Which members of `Predictions` are wanted.
struct Outputs {
    bool labels = true;
    bool values = true;
    bool decisions = false;
    bool probabilities = false;  ///< It is a `ParameterError` if the model has none.
    bool deviations = false;     ///< Likewise.
    /// The relative error allowed in a Gaussian process's deviations, as for `predict_deviation`.
    std::optional<double> deviation_tol = {};
};

/// On the host, with a row for each row. A member that the model lacks is empty.
struct Predictions {
    /// The class or the cluster. For outlier detection, and a density with a threshold: -1 for an outlier, else 1.
    std::vector<Label> labels = {};
    /// A regressor's estimates, with a column for each target; a ranker's score; a log-density; the distances to
    /// the two nearest centres; or an embedding's components.
    Matrix values = {};
    /// A classifier's scores: a column for each class, or for two classes one that is positive for the second. For
    /// outlier detection, one that is positive for an inlier.
    Matrix decisions = {};
    Matrix probabilities = {};  ///< A column for each class.
    Matrix deviations = {};     ///< Of `values`.
};

/// For a table that was read with `estimator.read_options()`, or that the estimator was trained on.
Predictions predict(const Context& context, const Estimator& estimator, const Table& table, const Outputs& wanted = {});

/// For raw rows, with a column for each one that the encoding uses. A text column holds the index of its category,
/// and a missing cell NaN.
Predictions predict(const Context& context, const Estimator& estimator, const Samples& rows,
                    const Outputs& wanted = {});

/// Where `predict` runs for this table, such as "cuda:0".
std::string prediction_device(const Context& context, const Estimator& estimator, const Table& table);

/// What the encoding multiplies each feature by.
std::vector<double> scaling_factors(const Encoding& encoding);
/// Undoes its scaling of the leading features. Both matrices are on the host, and the result is float64.
Matrix unscaled(const Encoding& encoding, MatrixView features);

}  // namespace mercer
