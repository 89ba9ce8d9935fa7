#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/dates.hpp"
#include "mercer/matrix.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

// As model files spell them, in the order of their enumerations.
inline constexpr std::array<std::string_view, 6> dates_names = {"", "date", "dmy", "mdy", "ymd", "h.m.s"};
inline constexpr std::array<std::string_view, 2> decimal_names = {"point", "comma"};
inline constexpr std::array<std::string_view, 2> dtype_names = {"float32", "float64"};
inline constexpr std::array<std::string_view, 3> missing_names = {"mean", "error", "drop"};

/// How the training file wrote a column, which settles the cells of later files that have two readings.
struct Spelling {
    std::optional<DecimalMark> decimal = {};  ///< The other mark groups thousands. Unset if nothing showed it.
    std::string unit = {};                    ///< Such as $ or kg.
    std::string date_format = {};             ///< As ARFF declares it.
    bool exact = false;                       ///< Whether its values were declared, so that a and A are two.
    bool needs_quotes = false;                ///< Whether it had both a value "NA" in quotes and a missing NA.
};

/// A column that a model reads. Numbers give one feature, and text gives one for each category.
struct InputColumn {
    std::string name;                          ///< From the header, or else the column's number.
    Index position = 0;                        ///< Among the training file's columns other than the target.
    std::vector<std::string> categories = {};  ///< Empty for numbers.
    Dates dates = Dates::none;
    Spelling spelling = {};
};

struct TargetColumn {
    std::string name = {};  ///< Empty if it had none.
    Index position = 0;     ///< Among all the training file's columns.
    /// A classifier's class i stands for labels[i]. If there are none, each class stands for its own number.
    std::vector<std::string> labels = {};
    /// A regressor's answer stands for offset + scale × answer.
    double offset = 0;
    double scale = 1;
    Spelling spelling = {};
    /// The classes, where they are numbers and known. They tell the target from another spare column.
    std::vector<double> classes = {};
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

    std::optional<std::vector<std::string>> missing_marks;  ///< Set if the user chose them.
};

/// The schema of a model trained on an array: numeric columns, used as they are. `names` has one per column, or none.
Schema plain_schema(Index columns, DType dtype, const std::vector<std::string>& names = {});

/// The same schema with a record for every column.
Schema with_listed_columns(Schema schema);

Index feature_count(const InputColumn& column);
Index feature_count(const Schema& schema);

/// Whether some column holds text, and so gives a feature for each category.
bool has_categories(const Schema& schema);

/// A numeric column's name, and "name=category" for each category of a text column.
std::vector<std::string> feature_names(const Schema& schema);

/// Throws `InvalidArgument` unless the parts fit together and are finite.
void validate(const Schema& schema);

/// Turns raw rows into features of the same precision: fills, one-hot encodes and scales. Overwrites `cells` where it
/// can, so pass a copy of what must be kept.
///
/// `cells` has a column for each of `schema.columns`; any after those pass through. A text cell is the index of its
/// category, or -1 for an unseen one, and a missing cell is NaN.
Matrix encode(const Schema& schema, Matrix cells, bool may_have_gaps = true);

/// Whether the categories are so many that the features are mostly zeros, and best kept sparse.
bool is_better_sparse(const Schema& schema);
/// As `encode`, for such a schema.
SparseMatrix encode_sparse(const Schema& schema, MatrixView cells);

}  // namespace mercer::io
