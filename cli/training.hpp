#pragma once

#include <functional>
#include <string>

#include "command_line.hpp"
#include "mercer/evaluation.hpp"
#include "report.hpp"

// What `train` and `tune` share: they read data, fit, score and save.

namespace mercer::cli {

/// The part of `tune`, which comes before the fit.
class Tuner {
public:
    virtual ~Tuner() = default;
    virtual void add_options(Command& command, Scoring& scoring) = 0;
    /// The parameters of the best point, on top of those given.
    virtual Parameters choose(const Context& context, const Dataset& data, Parameters parameters,
                              SearchOptions options) = 0;
    virtual void describe(Report& report) const = 0;
    /// As SVG text.
    virtual std::string plot() const = 0;
};

/// Adds the subcommand for a kind.
void add_training(Command& parent, const KindInfo& kind, const std::shared_ptr<Tuner>& tuner = {});

}  // namespace mercer::cli
