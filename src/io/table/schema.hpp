#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// Whether a column holds dates, which become days since 1970, and in what order its training file had them.
enum class Dates : std::uint8_t { none, any_order, day_first, month_first };

// As model files spell them, in the order of their enumerations.
inline constexpr std::array<std::string_view, 4> dates_names = {"", "date", "dmy", "mdy"};
inline constexpr std::array<std::string_view, 2> dtype_names = {"float32", "float64"};
inline constexpr std::array<std::string_view, 3> missing_names = {"mean", "error", "drop"};

constexpr std::optional<DateOrder> order_of(Dates dates) {
    if (dates == Dates::none || dates == Dates::any_order) return std::nullopt;
    return dates == Dates::day_first ? DateOrder::day_first : DateOrder::month_first;
}

/// A column that a model reads. Numbers give one feature, and text gives one for each category.
struct InputColumn {
    std::string name;                          ///< From the header, or else the column's number.
    Index position = 0;                        ///< Among the training file's columns other than the target.
    std::vector<std::string> categories = {};  ///< Empty for numbers.
    Dates dates = Dates::none;
};

struct TargetColumn {
    std::string name = {};  ///< Empty if it had none.
    Index position = 0;     ///< Among all the training file's columns.
    /// A classifier's class i stands for labels[i]. If there are none, each class stands for its own number.
    std::vector<std::string> labels = {};
    /// A regressor's answer stands for offset + scale × answer.
    double offset = 0;
    double scale = 1;
};

/// What an `Encoding` holds: how raw columns become features, and classes become labels.
struct Schema {
    /// Empty if all `width` columns are numbers and used as they are, which spares wide data a record for each.
    std::vector<InputColumn> columns;
    TargetColumn target;
    bool named = false;              ///< Whether the names came from a header, so that columns are matched by them.
    Index width = 0;                 ///< The training file's columns other than the target, used or not.
    std::optional<int> first_index;  ///< 0 or 1 if the training file was LIBSVM text.
    DType dtype = DType::float64;
    Missing missing = Missing::mean;

    // One value per feature, or none.
    std::vector<double> means;    ///< Replace missing cells, before scaling. Without them a missing cell is an error.
    std::vector<double> offsets;  ///< A feature is (value - offset) × factor.
    std::vector<double> factors;
};

/// The schema of a model trained on an array: numeric columns, used as they are. `names` has one per column, or none.
Schema plain_schema(Index columns, DType dtype, const std::vector<std::string>& names = {});

/// The same schema with a record for every column.
Schema with_listed_columns(Schema schema);

Index feature_count(const InputColumn& column);
Index feature_count(const Schema& schema);

/// A numeric column's name, and "name=category" for each category of a text column.
std::vector<std::string> feature_names(const Schema& schema);

/// Throws `InvalidArgument` unless the parts fit together and are finite.
void validate(const Schema& schema);

/// Turns raw rows into features of the same precision: fills, one-hot encodes and scales. Overwrites `cells` where it
/// can, so pass a copy of what must be kept.
///
/// `cells` has a column for each of `schema.columns`; any after those pass through. A text cell is the index of its
/// category, or -1 for an unseen one, and a missing cell is NaN.
Matrix encode(const Schema& schema, Matrix cells);

}  // namespace mercer::io
