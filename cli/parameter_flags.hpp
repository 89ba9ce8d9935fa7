#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "command_line.hpp"
#include "mercer/estimator.hpp"

namespace mercer::cli {

/// A kind's parameters on the command line. Its flags, help and checks all come from the library's table.
class ParameterFlags {
public:
    explicit ParameterFlags(const KindInfo& kind) : kind_(kind) {}

    /// `--seed` and `--normalize-y` stand for two of them. One whose flag is taken becomes `--model-NAME`.
    void add_to(Command& command);

    /// The program's first-try defaults, and on top those typed. Each of `grid` was typed with several values, and is
    /// left out. Without a grid, commas make one list.
    Parameters parameters(Record* grid = nullptr) const;

    /// The files that the parameters of `Syntax::rows` name.
    std::map<std::string, std::string> files() const;

private:
    const KindInfo& kind_;
    std::map<std::string, std::string> typed_;
};

/// A message of the library, with its `name` and `name=value` as flags.
std::string with_flags(std::string_view message);

void warn_all(std::span<const Warning> warnings);

}  // namespace mercer::cli
