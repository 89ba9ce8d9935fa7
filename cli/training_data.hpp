#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "mercer/estimator.hpp"

// The files that a training run reads, and the options that choose them.

namespace mercer::cli {

struct DataArguments {
    std::string data;
    std::string test;
    std::string test_labels;
    std::optional<double> holdout;
    std::string weight_column;
    std::optional<Normalize> normalize;  ///< If it was typed.
    bool standardize_y = false;
    std::optional<Index> seed;
    ReadOptions read;

    /// The names of this rank's files, some of them empty.
    std::vector<std::string> inputs() const;
};

/// DATA, --test, --test-labels, --holdout and --seed.
void add_data_options(Command& command, DataArguments& arguments);

/// How the columns are read, with the first-try defaults of the kind.
void add_reading_options(Command& command, DataArguments& arguments, const KindInfo& kind);

void check_data_options(const DataArguments& arguments);

struct TrainingData {
    /// Another file's rows, encoded as the table's are, as a list of lists.
    Value rows_of(const std::string& file) const;

    Table table;  ///< This rank's part of the training rows.
    ReadOptions like;
    std::vector<double> sample_weight = {};
    std::optional<Table> test = {};  ///< Whole, on rank 0.
};

/// It scales features by `usual` unless the arguments say how, and prints the warnings.
TrainingData read_training_data(const Context& context, const DataArguments& arguments, const KindInfo& kind,
                                Normalize usual);

}  // namespace mercer::cli
