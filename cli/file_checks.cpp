#include "file_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "command_line.hpp"
#include "io/files.hpp"
#include "io/table/readers.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

namespace fs = std::filesystem;

/// By any name or link. A pipe or a terminal holds nothing that could be lost.
bool is_same_file(const fs::path& a, const fs::path& b) {
    std::error_code ignored;
    return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
}

/// How a message names the input that `output` is, if it is one.
std::optional<std::string> input_at(const fs::path& output, std::span<const std::string> inputs) {
    for (const std::string& input : inputs) {
        if (input == "-") {
            if (is_same_file("/dev/stdin", output)) return "file that standard input comes from";
        } else if (is_same_file(input, output)) {
            return "input " + input;
        } else if (const fs::path labels = io::sibling_labels(input);
                   is_same_file(labels, output) && io::is_idx(io::Input(labels).peek(16))) {
            return fmt::format("input {}, which holds the labels of {}", labels.string(), input);
        }
    }
    return std::nullopt;
}

}  // namespace

void check_output(const std::string& output, std::span<const std::string> inputs, const std::string& option) {
    if (const auto input = input_at(output, inputs))
        throw UsageError(fmt::format("{} would overwrite the {}; choose another name", option, *input));
    if (is_first_rank()) io::require_writable(output);
}

bool same_place(const std::string& a, const std::string& b) {
    const auto place = [](const std::string& name) { return fs::weakly_canonical(fs::absolute(name)); };
    return !a.empty() && !b.empty() && place(a) == place(b);
}

void check_inputs(std::span<const std::string> inputs) {
    if (std::ranges::count(inputs, "-") > 1) throw UsageError("only one file can be '-', the standard input");
    if (const auto input = input_at("/dev/stdout", inputs))
        throw UsageError(fmt::format("standard output goes to the {}; send it elsewhere", *input));
}

void check_shared_inputs(std::span<const std::string> inputs) {
    if (!ranks().is_alone() && std::ranges::count(inputs, "-") > 0)
        throw UsageError("only rank 0 has the standard input; give the name of a file");
}

}  // namespace mercer::cli
