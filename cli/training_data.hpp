#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kinds/kind.hpp"

// The files that a training run reads, and the options that choose them.

namespace mercer::cli {

struct DataArguments {
    std::string data;
    std::string test;
    std::string test_labels;
    std::optional<double> holdout;
    std::string weight_column;
    bool normalize_target = true;
    Index seed = 0;
    ReadOptions read;

    /// The names of this rank's files, some of them empty.
    std::vector<std::string> inputs() const;
};

/// DATA, --test, --test-labels, --holdout and --seed.
void add_data_options(Command& command, DataArguments& arguments);
/// How the columns are read, with the defaults and the choices that `trainer` has.
void add_reading_options(Command& command, DataArguments& arguments, const Trainer& trainer);
void check_data_options(const DataArguments& arguments);

/// This rank's share of the training rows.
struct TrainingData {
    Training training;          ///< With the target scaled, if the trainer asks for that.
    Table unscaled;             ///< The same rows with the target as the file has it.
    std::optional<Table> test;  ///< Whole, on rank 0.
};

/// Also checks that the targets suit `target`, and prints the warnings.
TrainingData read_training_data(const Context& context, const DataArguments& arguments, Target target);

}  // namespace mercer::cli
