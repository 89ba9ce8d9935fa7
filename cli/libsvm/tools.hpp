#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>

// LIBSVM's three programs, with its flags, files and output. They do not use `Command`, whose syntax differs.

namespace mercer::cli {

/// The words of a command line, which are taken from the front.
class Words {
public:
    Words(std::string_view tool, std::span<const char* const> words) : tool_(tool), words_(words) {}

    bool empty() const { return words_.empty(); }
    bool at_option() const { return !empty() && words_.front()[0] == '-' && words_.front()[1] != '\0'; }
    /// Throws `UsageError`, which says that `what` is missing, if no word is left.
    std::string take(std::string_view what);
    /// Throws `UsageError` if a word is left.
    void finish() const;

    /// Calls `apply` with each leading option, and puts the option's name before any `UsageError`. `apply` takes the
    /// option's values, and returns whether it knows the option.
    void read_options(const std::function<bool(const std::string&)>& apply);

private:
    std::string see_help() const { return "; see '" + std::string(tool_) + " --help'"; }

    std::string_view tool_;
    std::span<const char* const> words_;
};

struct LibsvmTool {
    std::string_view name;
    std::string_view summary;
    std::string_view usage;
    void (*run)(Words& words);
};

LibsvmTool svm_train_tool();
LibsvmTool svm_predict_tool();
LibsvmTool svm_scale_tool();

inline std::array<LibsvmTool, 3> libsvm_tools() { return {svm_train_tool(), svm_predict_tool(), svm_scale_tool()}; }

/// Runs the tool that the program's own name or its first word names. Returns false if neither names one.
bool run_libsvm_tool(std::span<const char* const> arguments);

}  // namespace mercer::cli
