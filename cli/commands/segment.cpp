#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "io/images/image.hpp"
#include "io/text/text.hpp"
#include "mercer/segmentation.hpp"
#include "report.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct SegmentArguments {
    std::string image;
    std::string output;
    std::string labels;
    SegmentOptions options;
    RunOptions run;
};

void check_outputs(const SegmentArguments& arguments) {
    if (arguments.output.empty() && arguments.labels.empty()) {
        throw UsageError("give -o OUT.png for the segmented picture, or --labels FILE");
    }
    if (arguments.output == "-" || arguments.labels == "-")
        throw UsageError("--output and --labels need the name of a file");
    const std::string extension = io::to_lower(std::filesystem::path(arguments.output).extension().string());
    if (!extension.empty() && extension != ".png") throw UsageError("--output is written as PNG, so name it .png");
    if (same_place(arguments.output, arguments.labels)) throw UsageError("--labels and --output name the same file");
    check_inputs(std::array{arguments.image});
    if (!arguments.output.empty()) check_output(arguments.output, std::array{arguments.image});
    if (!arguments.labels.empty()) check_output(arguments.labels, std::array{arguments.image}, "--labels");
}

/// Gives each pixel the colour of its region.
void paint(io::Image& image, const Segmentation& segments) {
    auto place = image.rgb.begin();
    for (const std::int32_t label : segments.labels) {
        for (Index c = 0; c < io::Image::channels; ++c)
            *place++ = static_cast<std::uint8_t>(std::lround(segments.colors(label, c)));
    }
}

void segment(const SegmentArguments& arguments) {
    check_outputs(arguments);
    const Context context = make_context(arguments.run);
    io::Image image = io::read_image(arguments.image);
    if (image.attached_bytes > 0) {
        warn(fmt::format("{}: {} follow the picture's end, and are not part of it", io::source_name(arguments.image),
                         io::count_of(image.attached_bytes, "byte")));
    }
    const std::vector<float> pixels(image.rgb.begin(), image.rgb.end());

    defer_interrupts();
    const Stopwatch stopwatch;
    const Segmentation segments = segment_image(
        context, {pixels.data(), image.width * image.height, io::Image::channels}, image.width, arguments.options);
    const double seconds = stopwatch.seconds();
    paint(image, segments);
    const std::string picture = arguments.output.empty() ? "" : io::encode_png(image);
    const std::string labels =
        arguments.labels.empty() ? "" : io::encode_labels(segments.labels, image.width, arguments.labels);

    stop_if_interrupted();
    if (!picture.empty()) io::write_file(arguments.output, picture);
    if (!labels.empty()) io::write_file(arguments.labels, labels);
    Report report;
    report.add("width", image.width);
    report.add("height", image.height);
    report.add("regions", segments.colors.rows());
    report.add("device", segments.device);
    report.add_seconds(seconds);
    report.print(arguments.run.json);
}

}  // namespace

void add_segment(Command& program) {
    Command& command = program.add_command("segment", "Cut an image into regions of like colour, by mean shift");
    const auto owner = std::make_shared<SegmentArguments>();
    SegmentArguments& arguments = *owner;
    command.add_argument("IMAGE", "PNG or JPEG; - is standard input", arguments.image);
    command.add_text("-o,--output", "OUT.png", "Write the picture with each region in its mean colour",
                     arguments.output);
    command.add_text("--labels", "FILE", "Write each pixel's region: as .npy, as a 16-bit .png, or else as CSV",
                     arguments.labels);
    command.add_number("--spatial", "The kernel's radius in pixels (default: 8)", Numbers::positive,
                       [&](double number) { arguments.options.spatial = number; });
    command.add_number("--color", "Its radius in L*u*v*, where black and white are 100 apart (default: 7)",
                       Numbers::positive, [&](double number) { arguments.options.color = number; });
    command.add_integer("--min-region", "Smaller regions join a neighbour (default: 20 pixels)", 0, INT64_MAX,
                        [&](Index n) { arguments.options.min_region = n; });
    add_run_options(command, arguments.run);
    command.set_action([owner] { segment(*owner); });
}

}  // namespace mercer::cli
