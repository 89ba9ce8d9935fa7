#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/csv/column_survey.hpp"
#include "io/table/format.hpp"
#include "io/table/schema.hpp"
#include "io/text/cell.hpp"
#include "mercer/matrix.hpp"

namespace mercer::io {

/// A column that is passed through as it was written, such as an identifier.
struct KeptColumn {
    std::string name;
    std::vector<std::string> cells;
};

/// Whether a feature says anything about its rows, and if not, why.
enum class ColumnUse : std::uint8_t { useful, empty, row_names, identifiers, id_numbers };

/// What a reader learns from all the rows that it passes, kept or not.
struct FileSurvey {
    Index rows = 0;
    std::vector<ColumnUse> columns = {};  ///< Of CSV and ARFF.
    // Of LIBSVM text.
    Index entries = 0;
    Index largest_index = 0;
    bool has_index_zero = false;
};

/// The chosen columns of a file, parsed but not yet encoded.
struct Frame {
    std::string source;
    Format format = Format::csv;
    /// Describes `cells` and `y`, with this file's own categories and labels. It has no means or scaling.
    Schema schema;
    Matrix cells;           ///< As `encode` takes them.
    std::vector<double> y;  ///< Empty without a target; NaN where it is missing.
    std::vector<std::int64_t> qid;
    std::vector<Index> lines;
    std::vector<KeptColumn> kept;
    std::vector<std::string> warnings;
    std::optional<SparseMatrix> sparse = {};  ///< If set, `cells` has no columns.
    FileSurvey survey = {};
    StyleHints style = {};      ///< What its columns show of how the file's others are written.
    bool is_batch = false;      ///< Whether the file may have other rows.
    bool may_have_gaps = true;  ///< False spares `cells` two searches for NaN.
};

/// The given rows, in that order.
Frame take_rows(const Frame& frame, std::span<const Index> rows);

/// Removes all other features. `columns` ascend.
void keep_columns(Frame& frame, std::span<const Index> columns);

/// A host matrix of zeros. Throws `OutOfMemory` with the size if it cannot fit.
Matrix zeros(DType dtype, Index rows, Index cols);

}  // namespace mercer::io
