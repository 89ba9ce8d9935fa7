#pragma once

#include <any>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "estimators/parts.hpp"
#include "mercer/estimator.hpp"

namespace mercer::estimators {

/// What a model must agree on with its file.
struct Signature {
    std::string_view kind;
    Index features = 0;
    DType dtype = DType::float64;
    std::span<const Label> classes = {};  ///< A classifier's, ascending.
    Index targets = 1;                    ///< The columns of y that it was trained on.
};

class Model;
using ModelPointer = std::shared_ptr<const Model>;

/// A typed model of any kind. It takes encoded rows, which are dense unless its kind keeps rows sparse, and answers in
/// the units of its training.
class Model {
public:
    virtual ~Model() = default;

    virtual Signature signature() const = 0;
    /// It fills in what is wanted and what it has. A matrix may live where `x` does.
    virtual Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const = 0;
    virtual std::string prediction_device(const Context& context, const Samples& x) const = 0;
    /// It includes "device", where the fit ran. Lengths are in the units of the raw rows.
    virtual Record summary(const Encoding& encoding) const = 0;

    /// The parameters that the parts themselves show, for a model that was stored without them.
    virtual Parameters implied_parameters() const { return {}; }
    /// The target as the model's scores take it.
    virtual std::vector<double> graded(std::vector<double> y) const { return y; }
    /// Whether `deviations` are those of a normal distribution.
    virtual bool has_normal_intervals() const { return false; }

    // `ModelOf` supplies these.
    virtual std::any typed() const = 0;
    virtual const Parameters& parameters() const = 0;
    virtual PartList parts() const = 0;
    virtual ModelPointer with_parameters(Parameters parameters) const = 0;
    /// A classifier with other labels for its classes.
    virtual ModelPointer with_classes(std::vector<Label> classes) const = 0;
};

/// The base of `Self`, which wraps a `Typed` model and has a static `name_parts`.
template <class Self, class Typed>
class ModelOf : public Model {
public:
    using TypedModel = Typed;
    using Parts = std::remove_cvref_t<decltype(std::declval<Typed>().parts())>;

    static ModelPointer wrap(Typed model) { return std::make_shared<const Self>(std::move(model)); }

    static ModelPointer read(const PartReader& reader) {
        Parts parts;
        Self::name_parts(reader, parts);
        return wrap(Typed(std::move(parts)));
    }

    std::any typed() const final { return model_; }
    const Parameters& parameters() const final { return model_.parameters(); }

    PartList parts() const final {
        PartList list;
        Self::name_parts(list, model_.parts());
        return list;
    }

    ModelPointer with_parameters(Parameters parameters) const final {
        Typed copy = model_;
        attach_parameters(copy, std::move(parameters));
        return wrap(std::move(copy));
    }

    ModelPointer with_classes([[maybe_unused]] std::vector<Label> classes) const final {
        Parts parts = model_.parts();
        if constexpr (requires { parts.classes; }) parts.classes = std::move(classes);
        return wrap(Typed(std::move(parts)));
    }

    explicit ModelOf(Typed model) : model_(std::move(model)) {}  // NOLINT(bugprone-crtp-constructor-accessibility)

protected:
    const Typed& model() const { return model_; }

private:
    Typed model_;
};

/// The rows of a kind that does not keep them sparse.
inline MatrixView dense(const Samples& x) { return x.values(); }

inline Matrix column_of(const std::vector<double>& values) {
    return Matrix::copy_of({values.data(), std::ssize(values), 1});
}

/// Of a host matrix.
std::vector<double> values_in(MatrixView matrix, Index column = 0);

/// One length for all the features, or one for each, as the raw rows would measure it.
std::vector<double> unscaled_lengths(const Encoding& encoding, std::vector<double> lengths);

}  // namespace mercer::estimators

namespace mercer {

struct Estimator::Impl {
    /// Throws `InvalidArgument` unless the model and the encoding fit together.
    Impl(estimators::ModelPointer fitted, const std::optional<Encoding>& given);

    estimators::ModelPointer model;
    Encoding encoding;
    Parameters parameters;
    std::vector<Warning> warnings;
    Record notes;  ///< What the fit found and the model does not keep.
    /// For a front end's own use, such as the NumPy type of the labels. The library only carries it.
    Record extras;
};

}  // namespace mercer
