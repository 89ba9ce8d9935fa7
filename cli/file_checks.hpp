#pragma once

#include <span>
#include <string>

// What a command checks of its files before it reads or writes any. An empty name stands for no file.

namespace mercer::cli {

/// Throws unless `output` can be written, and is no file that reading `inputs` would open.
void check_output(const std::string& output, std::span<const std::string> inputs,
                  const std::string& option = "--output");

/// Whether two files to be written are one.
bool same_place(const std::string& a, const std::string& b);

/// Standard input can be read only once, and standard output must not go to an input.
void check_inputs(std::span<const std::string> inputs);
/// For the files that every rank reads.
void check_shared_inputs(std::span<const std::string> inputs);

}  // namespace mercer::cli
