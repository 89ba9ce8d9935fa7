#pragma once

#include "command_line.hpp"
#include "mercer/evaluation.hpp"

namespace mercer::cli {

inline void add_positive_option(Command& command, Scoring& scoring) {
    command.add_option("--positive", "LABEL",
                       "The class that f1, roc_auc and sensitivity find (default: the second of two, or each in turn)",
                       [&](const std::string& text) { scoring.positive = text; });
}

inline void add_scoring_option(Command& command, Scoring& scoring, const std::string& help) {
    command.add_option("--scoring", "NAME", help, [&](const std::string& text) { scoring.name = text; });
}

}  // namespace mercer::cli
