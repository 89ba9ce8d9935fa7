#pragma once

#include <span>
#include <string>

#include "command_line.hpp"
#include "mercer/context.hpp"
#include "mercer/table.hpp"

namespace mercer::cli {

struct RunOptions {
    ContextOptions context;
    bool verbose = false;
    bool json = false;
};

void add_run_options(Command& command, RunOptions& options);

/// With a progress display, and stopped by Ctrl-C.
Context make_context(const RunOptions& options);

void add_spelling_options(Command& command, ReadOptions& options);

/// For any file that a model reads. It includes --header.
void add_file_options(Command& command, ReadOptions& options);

/// For a file whose encoding no model has settled yet.
void add_column_options(Command& command, ReadOptions& options);

/// Throws unless `output` can be written, and is none of `inputs`.
void check_output(const std::string& output, std::span<const std::string> inputs,
                  const std::string& option = "--output");

/// Whether two files to be written are one. An empty name stands for no file.
bool same_place(const std::string& a, const std::string& b);

/// Standard input can be read only once.
void check_inputs(std::span<const std::string> inputs);
/// For the files that every rank reads.
void check_shared_inputs(std::span<const std::string> inputs);

}  // namespace mercer::cli
