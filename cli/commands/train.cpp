#include "commands/commands.hpp"
#include "training.hpp"

namespace mercer::cli {

void add_train(Command& program) {
    Command& command = program.add_command("train", "Train a model of some kind on a data file");
    for (const KindInfo& kind : kinds()) add_training(command, kind);
}

}  // namespace mercer::cli
