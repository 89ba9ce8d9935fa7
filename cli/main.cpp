#include <exception>
#include <new>
#include <string>

#include "command_line.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "libsvm/tools.hpp"
#include "mercer/context.hpp"
#include "mercer/error.hpp"
#include "parameter_flags.hpp"
#include "ranks.hpp"

namespace {

namespace cli = mercer::cli;

void run(int argc, char** argv) {
    if (cli::run_libsvm_tool({argv, argv + argc})) return;
    cli::Command program("mercer", "Exact classical machine learning at the speed of the hardware.",
                         std::string(mercer::version()));
    cli::add_train(program);
    cli::add_tune(program);
    cli::add_predict(program);
    cli::add_score(program);
    cli::add_sum(program);
    cli::add_nearest(program);
    cli::add_bandwidth(program);
    cli::add_segment(program);
    cli::add_inspect(program);
    cli::add_devices(program);
    for (const cli::LibsvmTool& tool : cli::libsvm_tools()) {  // Only so that --help lists them.
        program.add_command(std::string(tool.name), std::string(tool.summary));
    }
    program.run(argc, argv);
}

}  // namespace

int main(int argc, char** argv) {
    constexpr int wrong_usage = 2;
    int failure = 1;
    try {
        cli::join_ranks();
        cli::ranks().together([&] {
            try {
                run(argc, argv);
            } catch (const cli::UsageError&) {
                failure = wrong_usage;
                throw;
            } catch (const mercer::ParameterError& error) {
                failure = wrong_usage;
                throw cli::UsageError(cli::with_flags(error.what()));
            }
        });
        return 0;
    } catch (const mercer::Cancelled&) {
        cli::print_message("interrupted", "nothing was written");
        cli::raise_deferred_interrupt();
    } catch (const std::bad_alloc&) {
        cli::print_message("error", "out of memory; use fewer rows, --dtype float32 or a lower --max-memory");
    } catch (const std::exception& error) {
        cli::print_message("error", error.what());
    }
    return failure;
}
