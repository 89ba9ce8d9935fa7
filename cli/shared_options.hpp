#pragma once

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

}  // namespace mercer::cli
