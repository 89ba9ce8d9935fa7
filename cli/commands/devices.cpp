#include <fmt/format.h>

#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "mercer/context.hpp"
#include "report.hpp"

namespace mercer::cli {
namespace {

void list_devices(bool as_json) {
    const std::string why = why_no_gpu();
    Json list = Json::array();
    std::string text;
    for (const DeviceInfo& device : devices()) {
        list.push_back({{"name", device.name}, {"description", device.description}, {"memory", device.memory}});
        text += fmt::format("{:<8}{}, {:.1f} GB\n", device.name, device.description,
                            static_cast<double>(device.memory) / 1e9);
    }
    if (!as_json) return print(why.empty() ? text : fmt::format("{}no GPU: {}\n", text, why));

    Report report;
    report.add("devices", list);
    report.add("why_no_gpu", why.empty() ? Json() : Json(why));
    report.print(as_json);
}

}  // namespace

void add_devices(Command& program) {
    Command& command = program.add_command("devices", "List the CPU and the GPUs, or say why there is no GPU");
    const auto json = std::make_shared<bool>(false);
    command.add_flag("--json", "Print the result as one JSON object", *json);
    command.set_action([json] { list_devices(*json); });
}

}  // namespace mercer::cli
