#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "estimators/options.hpp"
#include "io/archive/archive.hpp"
#include "mercer/kernel.hpp"

// A family names the parts of its model once, in a function such as
//
//     template <class Visitor>
//     static void name_parts(Visitor& part, PartsFor<Visitor, RankerParts> model) { part("weights", model.weights); }
//
// With a `PartList` that writes a model file, and gives Python its fitted arrays. With a `PartReader` it reads one.

namespace mercer::estimators {

/// Views of a model's parts, which last as long as the model. A file holds arrays as tensors, and the rest as JSON.
struct PartList {
    static constexpr bool reads = false;
    using Array = std::variant<Matrix, std::span<const double>, std::span<const Index>, std::span<const std::int32_t>,
                               std::vector<double>>;

    void operator()(const std::string& name, const Matrix& matrix) { arrays.emplace_back(name, matrix); }
    template <class T>
    void operator()(const std::string& name, const std::vector<T>& array) {
        arrays.emplace_back(name, std::span(array));
    }
    /// One that is unset is left out.
    void operator()(const std::string& name, const std::optional<double>& number) {
        if (number) scalars.set(name, *number);
    }
    template <class T>
    void operator()(const std::string& name, const T& scalar) {
        scalars.set(name, scalar);
    }
    template <class Enum>
    void operator()(const std::string& name, Enum value, Names names) {
        scalars.set(name, names[static_cast<std::size_t>(value)]);
    }

    Record scalars;
    std::vector<std::pair<std::string, Array>> arrays;
    int format_version = 1;  ///< The lowest that reads these parts rightly.
};

/// Throws `FormatError` or `InvalidArgument` for a part that is absent or of another type.
struct PartReader {
    static constexpr bool reads = true;

    void operator()(const std::string& name, Matrix& matrix) const { matrix = archive.matrix(name); }
    void operator()(const std::string& name, std::vector<double>& array) const { array = archive.reals(name); }
    void operator()(const std::string& name, std::vector<Index>& array) const { array = archive.integers(name); }
    void operator()(const std::string& name, std::vector<std::int32_t>& array) const;
    void operator()(const std::string& name, std::optional<double>& number) const;
    void operator()(const std::string& name, bool& flag) const { flag = scalar(name).boolean(); }
    void operator()(const std::string& name, Index& integer) const { integer = scalar(name).integer(); }
    void operator()(const std::string& name, double& number) const { number = scalar(name).number(); }
    void operator()(const std::string& name, std::string& text) const { text = scalar(name).text(); }
    void operator()(const std::string& name, Kernel& kernel) const { kernel = Kernel::parse(scalar(name).text()); }
    template <class Enum>
    void operator()(const std::string& name, Enum& value, Names names) const {
        value = static_cast<Enum>(to_choice(name, scalar(name), names));
    }

    const Value& scalar(const std::string& name) const;

    const io::Archive& archive;
    std::string kind;
    Record scalars;
};

template <class Visitor, class Parts>
using PartsFor = std::conditional_t<Visitor::reads, Parts&, const Parts&>;

/// The type of the training rows, for a model that keeps no array of that type.
template <class Visitor>
void name_precision(Visitor& part, PartsFor<Visitor, DType> dtype) {
    bool is_float32 = dtype == DType::float32;
    part("float32", is_float32);
    if constexpr (Visitor::reads) dtype = is_float32 ? DType::float32 : DType::float64;
}

}  // namespace mercer::estimators
