#include "io/table/sharded_reading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/parcel.hpp"
#include "io/table/readers.hpp"
#include "io/table/schema_codec.hpp"
#include "io/text/categories.hpp"
#include "io/text/text.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer::io {
namespace {

constexpr std::string_view rank_mark = "{rank}";

Frame read_part(const std::string& path, const ReadOptions& options, std::span<const std::string> keep, Range rows,
                const FileSurvey* agreed) {
    Input input(path);
    return read_frame({input, options, keep, rows, agreed});
}

/// What one file with the rows of all would have shown.
FileSurvey join_surveys(const Communicator& ranks, const FileSurvey& local) {
    Parcel parcel;
    parcel.put(local.rows)
        .put(local.entries)
        .put(local.largest_index)
        .put(local.has_index_zero)
        .put_array(local.columns);
    FileSurvey all;
    std::vector<Index> judges;  // For each column: the rows of the largest file that has cells in it.
    for (const std::string& bytes : ranks.each_text(parcel.bytes())) {
        ParcelReader other(bytes);
        const auto rows = other.take<Index>();
        all.rows += rows;
        all.entries += other.take<Index>();
        all.largest_index = std::max(all.largest_index, other.take<Index>());
        all.has_index_zero = other.take<bool>() || all.has_index_zero;
        std::vector<ColumnUse> columns;
        other.take_onto(columns);
        all.columns.resize(std::max(all.columns.size(), columns.size()), ColumnUse::empty);
        judges.resize(all.columns.size());
        for (std::size_t k = 0; k < columns.size(); ++k) {
            if (columns[k] == ColumnUse::empty || rows <= judges[k]) continue;
            all.columns[k] = columns[k];
            judges[k] = rows;
        }
    }
    return all;
}

/// What the others need to know of a rank's frame.
struct Description {
    std::string source;
    Format format;
    Index sparse_columns;  ///< Negative if it is dense.
    Schema schema;

    bool has_columns_of(const Description& other) const {
        const auto names = [](const Schema& local) {
            std::vector<std::string> all = {local.target.name};
            for (const InputColumn& column : local.columns) all.push_back(column.name);
            return all;
        };
        return sparse_columns == other.sparse_columns && schema.width == other.schema.width &&
               schema.dtype == other.schema.dtype && names(schema) == names(other.schema);
    }
};

/// Of the ranks that have a frame.
std::vector<Description> describe_all(const Communicator& ranks, const std::optional<Frame>& local) {
    Parcel parcel;
    if (local) {
        Archive archive;
        write_schema(local->schema, archive);
        parcel.put_array(local->source)
            .put(local->format)
            .put(local->sparse ? local->sparse->cols() : -1)
            .put_array(archive.bytes());
    }
    std::vector<Description> all;
    for (const std::string& bytes : ranks.each_text(parcel.bytes())) {
        if (bytes.empty()) continue;
        ParcelReader other(bytes);
        all.push_back({std::string(other.take_text()), other.take<Format>(), other.take<Index>(),
                       read_schema(Archive::parse(other.take_text()))});
    }
    return all;
}

Frame frame_without_rows(const Description& like, std::span<const std::string> keep) {
    Frame frame;
    frame.source = like.source;
    frame.format = like.format;
    frame.schema = like.schema;
    frame.cells = Matrix(like.schema.dtype, 0, std::ssize(like.schema.columns));
    for (const std::string& name : keep) frame.kept.push_back({name, {}});
    if (like.sparse_columns >= 0)
        frame.sparse = SparseMatrix({}, {}, Matrix(like.schema.dtype, 0, 1), like.sparse_columns);
    return frame;
}

/// Renumbers a column's cells from its own categories to those of all the files.
void widen(const Frame& frame, const std::string& name, std::vector<std::string>& local, std::vector<std::string> all,
           MutableMatrixView cells) {
    for (Index row = 0; local.empty() && !all.empty() && row < cells.rows(); ++row) {
        if (std::isnan(cells(row, 0))) continue;
        fail_at(frame.source, frame.lines[row],
                fmt::format("column {} holds numbers, but text such as {} in another file; correct one of them, or "
                            "read it as text with --categorical",
                            quote(name), quote(all.front())));
    }
    renumber(cells, translation(local, all));
    local = std::move(all);
}

/// Gives every rank's frame the same categories, labels and spelling.
void agree_on_columns(Frame& frame, std::span<const Description> all) {
    const auto join = [&](const std::string& name, Spelling& spelling, const auto& part_of) {
        Categories joined;
        spelling = {};
        for (const Description& other : all) {
            const auto& [categories, theirs] = part_of(other.schema);
            for (const std::string& category : categories) joined.code(category);
            if (!spelling.decimal) spelling = theirs;
        }
        if (joined.overflowed())
            throw FormatError(fmt::format("{}: column {}: {}", frame.source, quote(name), too_many_values()));
        return joined.values(spelling.exact);
    };
    for (Index k = 0; InputColumn & column : frame.schema.columns) {
        for (const Description& other : all) column.dates = std::max(column.dates, other.schema.columns[k].dates);
        const auto part_of = [k](const Schema& s) { return std::tie(s.columns[k].categories, s.columns[k].spelling); };
        widen(frame, column.name, column.categories, join(column.name, column.spelling, part_of),
              frame.cells.mutable_view().col_range(k++, 1));
    }
    TargetColumn& target = frame.schema.target;
    const auto part_of = [](const Schema& s) { return std::tie(s.target.labels, s.target.spelling); };
    widen(frame, target.name, target.labels, join(target.name, target.spelling, part_of),
          {frame.y.data(), std::ssize(frame.y), 1});
}

Frame read_own_file(const Communicator& ranks, const std::string& name, const ReadOptions& options,
                    std::span<const std::string> keep) {
    const std::string path = file_of_rank(name, ranks.rank());
    const auto survey = [&] {
        try {
            return read_part(path, options, keep, {}, nullptr).survey;
        } catch (const NoRows&) {
            return FileSurvey();
        }
    }();
    const FileSurvey agreed = join_surveys(ranks, survey);
    if (agreed.rows == 0) throw FormatError(name + ": none of the files has a row of data");
    std::optional<Frame> local;
    if (survey.rows > 0) local = read_part(path, options, keep, {0, survey.rows}, &agreed);

    const std::vector<Description> all = describe_all(ranks, local);
    for (const Description& other : all) {
        if (other.has_columns_of(all.front())) continue;
        throw FormatError(
            fmt::format("{}: its columns differ from those of {}; give every file the same header and type",
                        other.source, all.front().source));
    }
    Frame frame = local ? std::move(*local) : frame_without_rows(all.front(), keep);
    agree_on_columns(frame, all);
    return frame;
}

}  // namespace

bool names_a_file_per_rank(const std::string& name) { return name.find(rank_mark) != std::string::npos; }

std::string file_of_rank(std::string name, int rank) {
    for (std::size_t at = 0; (at = name.find(rank_mark, at)) != std::string::npos;)
        name.replace(at, rank_mark.size(), std::to_string(rank));
    return name;
}

void require_a_rank_per_file(const Communicator& ranks, const std::string& name) {
    const std::string next = file_of_rank(name, ranks.size());
    if (std::error_code ignored; !std::filesystem::exists(next, ignored)) return;
    throw InvalidArgument(
        fmt::format("{}: no rank would read this file; start one for each file, not {}", next, ranks.size()));
}

Frame read_own_rows(const Communicator& ranks, const std::string& name, ReadOptions options,
                    std::span<const std::string> keep) {
    if (names_a_file_per_rank(name)) {
        require_a_rank_per_file(ranks, name);
        options.labels = file_of_rank(options.labels.string(), ranks.rank());
        return read_own_file(ranks, name, options, keep);
    }
    if (ranks.is_alone()) return read_frame(name, options, keep);
    const Index rows = read_part(name, options, keep, {}, nullptr).survey.rows;
    ranks.require_same(fmt::format("the number of rows in {}", name), std::to_string(rows));
    return read_part(name, options, keep, ranks.share_of(rows), nullptr);
}

Frame all_rows(const Communicator& ranks, Frame local) {
    if (ranks.is_alone()) return local;
    local.kept.clear();
    local.may_have_gaps = true;
    local.qid = ranks.gather(local.qid);
    local.y = ranks.gather(local.y);
    local.lines = ranks.gather(local.lines);
    if (local.sparse) local.sparse = std::get<SparseMatrix>(mercer::all_rows(ranks, *local.sparse));
    local.cells = local.sparse ? Matrix(local.cells.dtype(), std::ssize(local.lines), 0)
                               : std::get<Matrix>(mercer::all_rows(ranks, local.cells));
    return local;
}

std::vector<std::string> all_warnings(const Communicator& ranks, std::span<const std::string> local) {
    Parcel parcel;
    for (const std::string& warning : local) parcel.put_array(warning);
    std::vector<std::string> all;
    for (const std::string& bytes : ranks.each_text(parcel.bytes())) {
        for (ParcelReader other(bytes); !other.is_spent();) {
            const std::string_view warning = other.take_text();
            if (std::ranges::find(all, warning) == all.end()) all.emplace_back(warning);
        }
    }
    return all;
}

}  // namespace mercer::io
