#include "io/readers.hpp"

#include <fmt/format.h>

#include "io/files.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

void refuse_options_of_other_formats(const ReadRequest& request, Format format) {
    const auto refuse = [&](bool given, std::string_view option, Format owner) {
        if (!given || format == owner) return;
        throw InvalidArgument(fmt::format("{}: {} is for {} files, and this one is {}", source_name(request.path),
                                          option, name_of(owner), name_of(format)));
    };
    refuse(!request.options.target.empty(), "--target", Format::csv);
    refuse(!request.options.categorical.empty(), "--categorical", Format::csv);
    refuse(!request.keep.empty(), "--keep, like any option that reads a column beside the features,", Format::csv);
    refuse(!request.options.labels.empty(), "--labels", Format::idx);
}

Frame parse_as(Format format, const ReadRequest& request) {
    if (format == Format::idx) return parse_idx(request);
    return format == Format::libsvm ? parse_libsvm(request) : parse_csv(request);
}

}  // namespace

Frame parse_frame(const ReadRequest& request) {
    const ReadOptions& options = request.options;
    if (options.max_rows == 0) throw InvalidArgument("max_rows must be at least 1, or negative for all rows");
    const std::string source = source_name(request.path);
    const Format format = detect_format(request.bytes, source, options.like && options.like->impl().first_index);
    refuse_options_of_other_formats(request, format);

    Frame frame = parse_as(format, request);
    if (frame.cells.rows() == 0) throw FormatError(source + ": the file has no rows of data");
    if (frame.cells.cols() == 0 && !frame.sparse) throw FormatError(source + ": no column is left to use as a feature");
    frame.source = source;
    frame.format = format;
    frame.schema.dtype = frame.cells.dtype();
    if (!options.has_target) frame.y.clear();
    return frame;
}

Frame read_frame(const std::filesystem::path& path, const ReadOptions& options, std::span<const std::string> keep) {
    const std::string bytes = read_file(path);
    return parse_frame({path, bytes, options, keep});
}

}  // namespace mercer::io
