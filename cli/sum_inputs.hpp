#pragma once

#include <optional>
#include <string>
#include <vector>

#include "csv_output.hpp"
#include "mercer/table.hpp"

namespace mercer::cli {

struct SumFiles {
    std::string sources;
    std::string targets;               ///< Empty: the sources.
    std::vector<std::string> weights;  ///< Columns of the sources. They are features only if `read.columns` says so.
    std::vector<std::string> keep;     ///< Columns of the targets.
    ReadOptions read = {.has_target = false};
};

struct SumInputs {
    Matrix sources;
    Matrix targets;  ///< Encoded as the sources were, with columns matched by name.
    std::optional<Matrix> weights;
    std::vector<std::string> feature_names;
    std::vector<std::string> weight_names;
    std::vector<TextColumn> kept;
};

/// Prints the readers' warnings.
SumInputs read_sum_inputs(const Context& context, SumFiles files);

}  // namespace mercer::cli
