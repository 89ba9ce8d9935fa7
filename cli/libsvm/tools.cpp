#include "libsvm/tools.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "command_line.hpp"
#include "console.hpp"
#include "io/text/text.hpp"
#include "ranks.hpp"

namespace mercer::cli {

std::string Words::take(std::string_view what) {
    if (empty()) throw UsageError(fmt::format("{} is missing{}", what, see_help()));
    std::string word = words_.front();
    words_ = words_.subspan(1);
    return word;
}

void Words::finish() const {
    if (empty()) return;
    throw UsageError(fmt::format("there is no room for {}{}{}", io::quote(words_.front()),
                                 at_option() ? ", as options go before the files" : "", see_help()));
}

void Words::read_options(const std::function<bool(const std::string&)>& apply) {
    while (at_option()) {
        const std::string option = take("an option");
        try {
            if (apply(option)) continue;
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("{}: {}", option, error.what()));
        }
        throw UsageError(fmt::format("'{}' has no option {}{}", tool_, io::quote(option), see_help()));
    }
}

bool run_libsvm_tool(std::span<const char* const> arguments) {
    for (const LibsvmTool& tool : libsvm_tools()) {
        const bool linked = !arguments.empty() && std::filesystem::path(arguments[0]).filename() == tool.name;
        if (!linked && (arguments.size() < 2 || arguments[1] != tool.name)) continue;
        const auto rest = arguments.subspan(linked ? 1 : 2);
        const bool wants_help = !rest.empty() && rest.front() == std::string_view("--help");
        if (wants_help || rest.empty()) print(tool.usage);
        if (wants_help) return true;
        Words words(tool.name, rest);
        if (is_first_rank()) tool.run(words);
        return true;
    }
    return false;
}

}  // namespace mercer::cli
