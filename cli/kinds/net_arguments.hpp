#pragma once

#include "command_line.hpp"
#include "mercer/network.hpp"
#include "report.hpp"

// The options of the networks. Each `add_` function shows the values that it is given as the defaults.

namespace mercer::cli {

void add_net_options(Command& command, NetOptions& options);
void add_conv_layers(Command& command, std::vector<ConvLayer>& layers);

/// Under the Python estimators' names.
Json parameters_of(const NetOptions& options);
Json parameter_of(const std::vector<ConvLayer>& layers);

}  // namespace mercer::cli
