#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/error.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"
#include "mercer/sparse.hpp"

namespace mercer {

namespace io {
struct Schema;
}

/// How the columns of a training file became features: names, categories, means and scaling. Cheap to copy.
class Encoding {
public:
    explicit Encoding(io::Schema schema);
    /// A regressor that the program trained on a scaled target means target_offset + target_scale × its answer.
    double target_offset() const;
    double target_scale() const;

    const io::Schema& impl() const { return *impl_; }

private:
    std::shared_ptr<const io::Schema> impl_;
};

/// What a missing cell does: takes the training mean, is an error, or drops its row.
enum class Missing : std::uint8_t { mean, error, drop };

/// Scales each numeric column to mean 0 and deviation 1 (standard), or to 0..1 (range).
enum class Normalize : std::uint8_t { none, standard, range };

enum class DecimalMark : std::uint8_t { point, comma };

/// How 01/02/24 is read.
enum class DateOrder : std::uint8_t { day_first, month_first, year_first };

/// Classes are names, so 007, 2024-01 and 1,5 stay as they are written. Numbers are read as a feature's are. Unless it
/// is told which, the reader takes dates and zero-padded digits for names, and formatted numbers for numbers.
enum class TargetKind : std::uint8_t { detected, classes, numbers };

/// A column is given by its name, or by its number from 1.
struct ReadOptions {
    std::string target = {};                    ///< Empty: the last column.
    bool has_target = true;                     ///< False: every column is a feature.
    std::vector<std::string> columns = {};      ///< The features. Empty: all but the target.
    std::vector<std::string> ignore = {};       ///< Columns to leave out.
    std::vector<std::string> categorical = {};  ///< Columns to read as text even if they hold numbers.
    std::optional<bool> header = {};            ///< Whether the first row holds names. Unset: detected.
    std::optional<Missing> missing = {};        ///< Unset: as `like` did, or else `mean`.
    Normalize normalize = Normalize::none;
    std::optional<DType> dtype = {};  ///< Unset: as `like` did, or else float64 (float32 for IDX; .npy keeps its own).
    std::filesystem::path labels = {};  ///< The labels of an array. Empty: an IDX file's sibling.
    Index max_rows = -1;                ///< Reads only the first rows. Negative: all.
    /// Encodes the file as a training file was. It replaces `columns`, `ignore`, `categorical` and `normalize`.
    std::optional<Encoding> like = {};
    /// Lets a wide table of mostly zeros give `Table::sparse`: text columns of many categories, or a LIBSVM file whose
    /// columns are neither chosen nor scaled.
    bool allow_sparse = false;
    /// Leaves out, with a warning, the features by which a LIBSVM file is wider than that of `like`.
    bool drop_further_features = false;
    // Each is detected unless it is set.
    std::optional<char> separator = {};  ///< A space stands for any run of blanks.
    std::optional<DecimalMark> decimal = {};
    std::optional<DateOrder> date_order = {};
    /// Gives the threads that parse text, and can stop the reading. Unset: as many as a default `Context` has.
    std::optional<Context> context = {};
    std::string encoding = {};  ///< Of text, by any name that iconv knows. Empty: UTF-8.
    /// What stands for a missing cell, besides an empty one. Unset: as `like` had it, or else NA, ?, nan and the like.
    std::optional<std::vector<std::string>> missing_marks = {};
    TargetKind target_kind = TargetKind::detected;
};

struct Table {
    /// The features. With `like`, a LIBSVM file adds a column for each index beyond the training file's.
    Matrix x;
    /// The target, or its index in `labels`. With `like`, it is empty if the column is absent, and NaN where a cell is.
    std::vector<double> y;
    /// The values of a text target, sorted; with `like`, the training file's and then any others. Empty for numbers.
    std::vector<std::string> labels;
    std::vector<std::string> feature_names;
    std::vector<std::int64_t> qid;  ///< Empty unless a LIBSVM file gives them.
    Encoding encoding;
    std::vector<std::string> warnings;
    std::string source;        ///< The file, as messages name it.
    std::vector<Index> lines;  ///< Where each row starts in it.
    /// If set, these are the features: `x` has no columns, and LIBSVM text gives no `feature_names`.
    std::optional<SparseMatrix> sparse = {};

    Index rows() const { return x.rows(); }
    Index features() const { return sparse ? sparse->cols() : x.cols(); }
};

/// Reads CSV, ARFF, LIBSVM text, .npy or IDX, compressed or not. The content decides, and "-" is standard input.
Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// The target as a classifier takes it. Throws `FormatError` unless every row has text or a whole number.
std::vector<Label> class_labels(const Table& table);

}  // namespace mercer
