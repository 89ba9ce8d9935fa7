#include "commands/commands.hpp"
#include "training.hpp"

namespace mercer::cli {

void add_train(Command& program) {
    Command& command = program.add_command("train", "Train a model of some kind on a data file");
    for (const KindInfo& kind : kinds()) {
        if (kind.task != Task::search) add_training(command, kind);  // That has a command of its own.
    }
}

}  // namespace mercer::cli
