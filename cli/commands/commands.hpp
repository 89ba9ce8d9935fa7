#pragma once

#include "command_line.hpp"

// Each command is one file in this folder.

namespace mercer::cli {

void add_train(Command& program);
void add_tune(Command& program);
void add_predict(Command& program);
void add_score(Command& program);
void add_sum(Command& program);
void add_nearest(Command& program);
void add_bandwidth(Command& program);
void add_segment(Command& program);
void add_inspect(Command& program);
void add_devices(Command& program);

}  // namespace mercer::cli
