#include "io/table/readers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/context_impl.hpp"
#include "core/system/cpus.hpp"
#include "io/limits.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

void refuse_options_of_other_formats(const ReadRequest& request, Format format) {
    const auto refuse = [&](bool given, std::string_view option, bool applies) {
        if (!given || applies) return;
        throw InvalidArgument(
            fmt::format("{}: {} does not apply to {} files", request.input.source(), option, name_of(format)));
    };
    refuse(!request.options.target.empty(), "--target", has_text_cells(format) || format == Format::npy);
    refuse(!request.options.categorical.empty(), "--categorical", has_text_cells(format));
    refuse(!request.keep.empty(), "--keep, like any option that reads a column beside the features,",
           has_text_cells(format));
    refuse(!request.options.labels.empty(), "--labels", format == Format::idx || format == Format::npy);
}

}  // namespace

int ReadRequest::threads() const {
    return options.context ? options.context->impl().options.threads : default_thread_count();
}

void ReadRequest::poll() const {
    if (options.context) options.context->impl().poll();
}

FrameStream::FrameStream(const ReadRequest& request) : request_(request) {
    const ReadOptions& options = request.options;
    if (options.max_rows == 0) throw InvalidArgument("max_rows must be at least 1, or negative for all rows");
    if (const std::optional<Format> binary = detect_binary_format(request.input)) {
        format_ = *binary;
        refuse_options_of_other_formats(request, format_);
        reader_ = array_reader(request);
        return;
    }
    TextStream stream(request.input, options.encoding);
    format_ =
        detect_text_format(stream.window(), request.input.source(), options.like && options.like->impl().first_index);
    refuse_options_of_other_formats(request, format_);
    const auto make = format_ == Format::libsvm ? libsvm_reader : format_ == Format::arff ? arff_reader : csv_reader;
    reader_ = make(request, std::move(stream));
}

Frame FrameStream::read_all() { return finish(reader_->read(request_.options.max_rows, true)); }

std::optional<Frame> FrameStream::read_batch() {
    constexpr Index most_cells = Index{1} << 24;
    constexpr Index fewest_rows = 16;
    constexpr Index most_rows = Index{1} << 18;
    const ReadOptions& options = request_.options;
    Index features = options.like ? feature_count(options.like->impl()) : 1;
    if (options.like && options.allow_sparse && is_better_sparse(options.like->impl()))
        features = std::ssize(options.like->impl().columns);
    // Rows that stay sparse take memory by their text, whatever their features.
    const bool wide_and_sparse = format_ == Format::libsvm && options.allow_sparse && features > limits::columns / 16;
    Index wanted = wide_and_sparse ? most_rows : std::clamp(most_cells / features, fewest_rows, most_rows);
    if (options.max_rows >= 0) wanted = std::min(wanted, options.max_rows - rows_);
    if (wanted == 0) return std::nullopt;

    request_.input.keep_nothing();
    Frame frame = reader_->read(wanted, false);
    if (frame.cells.rows() == 0 && rows_ > 0) return std::nullopt;
    rows_ += frame.cells.rows();
    frame.is_batch = true;
    return finish(std::move(frame));
}

Frame FrameStream::finish(Frame frame) const {
    frame.source = request_.input.source();
    if (frame.survey.rows == 0) throw NoRows(frame.source + ": the file has no rows of data");
    if (frame.cells.cols() == 0 && !frame.sparse)
        throw FormatError(frame.source + ": no column is left to use as a feature");
    frame.format = format_;
    frame.schema.dtype = frame.cells.dtype();
    if (!request_.options.has_target) frame.y.clear();
    return frame;
}

Frame read_frame(const ReadRequest& request) { return FrameStream(request).read_all(); }

Frame read_frame(const std::filesystem::path& path, const ReadOptions& options, std::span<const std::string> keep) {
    Input input(path);
    return read_frame({input, options, keep});
}

}  // namespace mercer::io
