#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "csv_output.hpp"
#include "io/stored_model.hpp"
#include "mercer/context.hpp"
#include "mercer/table.hpp"
#include "report.hpp"

// Each kind of model is one file in this folder. It gives `mercer train` a `Trainer`, and gives the other commands an
// overload of each function below for its alternative of `io::AnyModel`.

namespace mercer::cli {

struct Trainer {
    /// Throws `UsageError` for options that do not go together. Runs before any file is read.
    std::function<void()> check_options;
    /// Throws if the kind cannot learn from, or be scored on, this target. Runs before training.
    std::function<void(const Table&)> check_target;
    std::function<io::StoredModel(const Context&, const Table&)> fit;
};

/// Adds the kind's own options to `command`.
Trainer svc_trainer(Command& command);

void describe(Report& report, const SvcModel& model, const io::Schema& schema);
void warn_of_poor_fit(const Context& context, const SvcModel& model, const Table& training);
void add_scores(Report& report, const Context& context, const SvcModel& model, const Table& table);
/// Where predicting this table runs.
std::string prediction_device(const Context& context, const SvcModel& model, const Table& table);
/// The first is "prediction".
std::vector<TextColumn> prediction_columns(const Context& context, const SvcModel& model, const Table& table);

}  // namespace mercer::cli
