#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "core/numeric.hpp"
#include "core/parallel.hpp"
#include "io/table/frame.hpp"
#include "io/text/text_stream.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// What every reader is given. It must outlive the reader.
struct ReadRequest {
    Input& input;
    const ReadOptions& options;
    std::span<const std::string> keep = {};  ///< Columns for `Frame::kept`.
    /// The rows to keep, in a reading of the whole file. The others still decide how its columns are understood.
    Range rows = {0, INT64_MAX};
    /// For one file among several: the survey of them all, which decides in place of its own.
    const FileSurvey* agreed = nullptr;
    /// The decimal mark that other columns of the file have shown.
    std::optional<DecimalMark> mark_beside = {};

    bool keeps(Index row) const { return row >= rows.first && row < rows.end(); }
    /// The rows of `some` that are kept, counted from its first.
    Range kept_of(Range some) const {
        const Index first = std::clamp(rows.first, some.first, some.end());
        return {first - some.first, std::clamp(rows.end(), first, some.end()) - first};
    }

    int threads() const;
    /// Throws `Cancelled` if the caller wants to stop.
    void poll() const;
    /// Runs write(0), ..., write(count - 1). The system clears each page when it is first written, so every thread
    /// takes one run of neighbours, and has pages of its own.
    template <class Write>
    void write_fresh_pages(Index count, const Write& write) const {
        parallel_ranges(threads(), count, count / threads() + 1, [&](Range run) {
            for (Index i = run.first; i < run.end(); ++i) write(i);
        });
    }
};

/// One format's reader.
class Reader {
public:
    virtual ~Reader() = default;

    /// Up to `most_rows` of the next rows, or no limit if it is negative; none at the end. If `whole`, this is the only
    /// call and takes the whole file. If not, it takes a batch of a few megabytes at most, and never goes back.
    virtual Frame read(Index most_rows, bool whole) = 0;
};

std::unique_ptr<Reader> csv_reader(const ReadRequest& request, TextStream stream);
std::unique_ptr<Reader> arff_reader(const ReadRequest& request, TextStream stream);
std::unique_ptr<Reader> libsvm_reader(const ReadRequest& request, TextStream stream);
/// IDX and .npy.
std::unique_ptr<Reader> array_reader(const ReadRequest& request);
/// The file train-labels-idx1-ubyte beside train-images-idx3-ubyte, gzipped or not. Empty if there is none.
std::filesystem::path sibling_labels(const std::filesystem::path& images);

/// Reads any format. Every frame has at least one column, and a row unless `ReadRequest::rows` leaves it none.
class FrameStream {
public:
    explicit FrameStream(const ReadRequest& request);

    Frame read_all();
    /// For a file that is read `like` a model's: the next rows in bounded memory, or nothing after the last.
    std::optional<Frame> read_batch();

private:
    Frame finish(Frame frame) const;

    ReadRequest request_;
    Format format_;
    std::unique_ptr<Reader> reader_;
    Index rows_ = 0;
};

Frame read_frame(const ReadRequest& request);
Frame read_frame(const std::filesystem::path& path, const ReadOptions& options, std::span<const std::string> keep = {});

/// The options that say how a file is written, and the context, for reading another beside it.
inline ReadOptions spelling_of(const ReadOptions& options) {
    return {.header = options.header,
            .separator = options.separator,
            .decimal = options.decimal,
            .date_order = options.date_order,
            .context = options.context,
            .encoding = options.encoding,
            .missing_marks = options.missing_marks};
}

inline std::optional<std::vector<std::string>> chosen_marks(const ReadOptions& options) {
    return options.missing_marks || !options.like ? options.missing_marks : options.like->impl().missing_marks;
}

/// The precision that `options` ask for, or else `usual`.
inline DType chosen_dtype(const ReadOptions& options, DType usual) {
    return options.dtype.value_or(options.like ? options.like->impl().dtype : usual);
}

}  // namespace mercer::io
