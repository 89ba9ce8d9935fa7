#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/parameters.hpp"
#include "mercer/table.hpp"

// The kinds of model, and the parameters of each. The program's flags and the Python package's checks come from here.

namespace mercer {

enum class Task : std::uint8_t {
    classification,
    regression,
    ranking,
    outlier_detection,
    density,
    clustering,
    embedding,
    search,  ///< For neighbours, which is no prediction.
};

constexpr bool needs_target(Task task) { return task <= Task::ranking; }

/// How a parameter is written on a command line.
enum class Syntax : std::uint8_t {
    value,  ///< A number, a name, yes, no or none. Commas make a list.
    flag,   ///< True if it is present.
    text,   ///< Passed on as it is, as a kernel's expression is.
    items,  ///< Text whose items, between commas, make one value together.
    rows,   ///< The name of a data file, whose encoded rows are the value.
};

struct ParameterInfo {
    std::string name;
    std::string help;
    Value default_value;
    std::string form;  ///< Such as "NUMBER" or "auto|cholesky|cg".
    Syntax syntax = Syntax::value;
    std::vector<std::string> choices = {};  ///< The names that it takes, perhaps among other values.
};

/// Where the program departs from the library's defaults, so that a first try on a raw file does well.
struct FirstTry {
    Parameters parameters = {};
    Normalize normalize = Normalize::none;
    bool standardize_y = false;
};

struct KindInfo {
    std::string name;  ///< As `mercer train` takes it, such as "svc".
    std::string summary;
    Task task = Task::classification;
    bool takes_sample_weight = false;
    bool keeps_rows_sparse = false;
    bool is_svm = false;       ///< It takes a precomputed kernel, and counts features that its training rows lacked.
    bool shards = false;       ///< Whether it can be fitted on several ranks.
    bool checkpoints = false;  ///< Whether it uses `ContextOptions::checkpoint`.
    FirstTry first_try = {};
    std::vector<ParameterInfo> parameters = {};
};

std::span<const KindInfo> kinds();
/// Throws `InvalidArgument` for an unknown name.
const KindInfo& kind_named(std::string_view name);

/// All the parameters of a kind: those given, in the form that a model stores, and the defaults of the others.
/// Throws `ParameterError`.
Parameters complete_parameters(std::string_view kind, const Parameters& given);

/// What the program trains with: `given`, and the first-try defaults that have an effect beside them.
/// Throws `ParameterError` if one of `given` has none, as `degree` beside a kernel's expression.
Parameters first_try_parameters(std::string_view kind, const Parameters& given);

}  // namespace mercer
