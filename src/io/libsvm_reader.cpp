// LIBSVM text as a table: dense, or sparse if it is wide.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "io/column_plan.hpp"
#include "io/growing_rows.hpp"
#include "io/libsvm_rows.hpp"
#include "io/memory_limit.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

namespace mercer::io {
namespace {

/// What a column costs besides its cells: its name, mean and scaling, in a few copies.
constexpr Index bytes_per_column = 512;
constexpr Index bytes_per_entry = sizeof(double) + sizeof(std::int32_t);

std::string place_of_largest(const LibsvmRows& rows) { return fmt::format("{}:{}", rows.source, rows.line_of_largest); }

/// Features beyond the training file's were 0 in training. They still count in a distance, so they are kept, unless
/// the model was given a choice of features.
std::string further_features_warning(const LibsvmRows& rows, Index count, Index known, bool kept) {
    return fmt::format("{}: this file has {} and the training file had {}; the rest {}", place_of_largest(rows),
                       count_of(count, "feature"), known, kept ? "count as 0 in the training rows" : "are left out");
}

/// Whether every column is a feature, as it is written.
bool takes_columns_as_written(const ReadOptions& options) {
    if (!options.like) return options.columns.empty() && options.ignore.empty() && options.normalize == Normalize::none;
    const Schema& model = options.like->impl();
    return feature_count(model) == model.width && model.factors.empty() &&
           std::ranges::is_sorted(model.columns, {}, &InputColumn::position) &&
           std::ranges::all_of(model.columns, [](const InputColumn& column) { return column.categories.empty(); });
}

/// Holds the rows in pieces until their width is known. Each piece gives its memory back as the table takes it over.
class LibsvmReader final : public Reader {
public:
    LibsvmReader(const ReadRequest& request, TextStream stream)
        : request_(request),
          options_(request.options),
          model_(options_.like ? &options_.like->impl() : nullptr),
          dtype_(chosen_dtype(options_, DType::float64)),
          stream_(std::move(stream)) {}

    Frame read(Index most_rows, bool whole) override {
        all_ = {stream_.input().source()};
        entries_ = 0;
        survey_ = {};
        while (survey_.rows != most_rows && !stream_.is_spent() && (whole || survey_.rows == 0)) {
            whole ? stream_.extend() : stream_.extend_to_batch();
            add_piece(take_libsvm_rows(stream_, dtype_, most_rows < 0 ? -1 : most_rows - survey_.rows));
        }
        Frame frame;
        if (survey_.rows == 0) return frame;
        survey_.largest_index = all_.largest_index;
        survey_.has_index_zero = all_.line_of_index_zero > 0;
        frame.survey = survey_;
        const FileSurvey& survey = request_.agreed != nullptr ? *request_.agreed : survey_;

        const int own_first = survey.has_index_zero ? 0 : 1;
        if (!first_) first_ = model_ != nullptr ? model_->first_index.value_or(own_first) : own_first;
        const int first = *first_;
        if (first > own_first) {
            fail_at(all_.source, all_.line_of_index_zero,
                    "index 0, but the training file or the rows above counted from 1; number all alike");
        }
        const Index count = survey.largest_index + 1 - first;
        const Extent extent{first, count, model_ != nullptr ? model_->width : count};
        const bool sparse = options_.allow_sparse && takes_columns_as_written(options_) &&
                            !is_better_dense(survey.rows, std::max(count, extent.width), survey.entries);
        sparse ? fill_sparse(frame, extent) : fill_dense(frame, extent);
        frame.schema.first_index = first;
        frame.y = std::move(all_.labels);
        frame.qid = std::move(all_.qid);
        frame.lines = std::move(all_.lines);
        return frame;
    }

private:
    /// The file has `count` features from index `first`, and the training file had `width`.
    struct Extent {
        int first;
        Index count;
        Index width;
    };

    /// Of a piece that starts at this row of the file.
    LibsvmRows kept_rows(const LibsvmRows& piece, Index first) const {
        std::vector<Index> rows;
        std::vector<std::int64_t> qid;
        for (Index row = 0; row < piece.count(); ++row) {
            if (!request_.keeps(first + row)) continue;
            rows.push_back(row);
            if (!piece.qid.empty()) qid.push_back(piece.qid[row]);
        }
        LibsvmRows kept = take_rows(piece, rows);
        kept.qid = std::move(qid);
        return kept;
    }

    void add_piece(LibsvmRows piece) {
        if (piece.count() == 0) return;
        if (all_.line_of_index_zero == 0) all_.line_of_index_zero = piece.line_of_index_zero;
        if (piece.largest_index > all_.largest_index) {
            all_.largest_index = piece.largest_index;
            all_.line_of_largest = piece.line_of_largest;
        }
        survey_.entries += std::ssize(piece.values);
        const Index first = std::exchange(survey_.rows, survey_.rows + piece.count());
        if (!request_.keeps(first) || !request_.keeps(survey_.rows - 1)) piece = kept_rows(piece, first);
        if (piece.count() == 0) return;

        if (all_.count() > 0 && all_.qid.empty() != piece.qid.empty()) {
            fail_at(all_.source, piece.lines.front(), "only some rows have a qid; give all one");
        }
        const auto hand_over = [](auto& from, auto& to) {
            std::ranges::copy(std::exchange(from, {}), std::back_inserter(to));
        };
        hand_over(piece.labels, all_.labels);
        hand_over(piece.qid, all_.qid);
        hand_over(piece.lines, all_.lines);
        entries_ += std::ssize(piece.values);
        require_memory(static_cast<double>(entries_) * 2 * bytes_per_entry,
                       fmt::format("{}: reading {} entries", all_.source, entries_));
        piece.indices.shrink_to_fit();
        piece.values.shrink_to_fit();
        pieces_.push_back(std::move(piece));
    }

    template <class Use>
    void drain(const Use& use) {
        constexpr Index entries_between_releases = Index{1} << 20;
        for (Index freed = 0; LibsvmRows & piece : pieces_) {
            use(piece);
            freed += std::ssize(std::exchange(piece, {}).values);
            if (freed < entries_between_releases) continue;
            release_free_memory();
            freed = 0;
        }
        pieces_.clear();
    }

    void fill_sparse(Frame& frame, const Extent& extent) {
        if (extent.count > extent.width)
            frame.warnings.push_back(further_features_warning(all_, extent.count, extent.width, true));
        frame.schema.width = frame.schema.target.position = extent.width;
        frame.cells = Matrix(dtype_, all_.count(), 0);
        std::vector<Index> starts = {0};
        std::vector<std::int32_t> columns;
        columns.reserve(entries_);
        Matrix values(dtype_, entries_, 1);
        drain([&](const LibsvmRows& piece) {
            const Index before = std::ssize(columns);
            for (const Index start : std::span(piece.starts).subspan(1)) starts.push_back(before + start);
            for (const std::int32_t index : piece.indices) columns.push_back(index - extent.first);
            copy_on_host(piece.view().values, {}, values.mutable_view().row_range(before, std::ssize(piece.values)), 1);
        });
        frame.sparse =
            SparseMatrix(std::move(starts), std::move(columns), values, std::max(extent.count, extent.width));
    }

    void fill_dense(Frame& frame, const Extent& extent) {
        const auto [first, count, width] = extent;
        require_memory(static_cast<double>(std::max(count, width)) *
                           static_cast<double>(all_.count() * size_of(dtype_) + bytes_per_column),
                       fmt::format("{}: with index {}, the dense table of {}", place_of_largest(all_),
                                   all_.largest_index, count_of(all_.count(), "row")));
        ColumnPlan plan = plan_columns(FileColumns::numbered(all_.source, width, first), options_);
        if (count > width) {
            const bool keep = std::ssize(plan.features) == width;
            for (Index column = width; keep && column < count; ++column) plan.features.push_back(column);
            plan.warnings.push_back(further_features_warning(all_, count, width, keep));
        }

        GrowingRows rows(dtype_, std::ssize(plan.features), all_.source);
        rows.add(all_.count());
        const MutableMatrixView cells = rows.view();
        std::vector<Index> destinations(std::max<Index>(count, width), -1);
        for (Index i = 0; i < cells.cols(); ++i) destinations[plan.features[i]] = i;
        Index row = 0;
        drain([&](const LibsvmRows& piece) {
            for (std::size_t own = 0; own + 1 < piece.starts.size(); ++own, ++row) {
                for (Index entry = piece.starts[own]; entry < piece.starts[own + 1]; ++entry) {
                    const Index column = destinations[piece.indices[entry] - extent.first];
                    if (column >= 0) set_cell(cells, row, column, piece.values[entry]);
                }
            }
        });
        frame.cells = std::move(rows).finish();
        frame.schema = std::move(plan.schema);
        frame.warnings = std::move(plan.warnings);
    }

    ReadRequest request_;
    const ReadOptions& options_;
    const Schema* model_;
    DType dtype_;
    TextStream stream_;
    std::optional<int>
        first_;  ///< LIBSVM counts from 1 and scikit-learn from 0. A file shows which only by using index 0.

    FileSurvey survey_;
    LibsvmRows all_;  ///< The rows that are kept, without their entries.
    std::vector<LibsvmRows> pieces_;
    Index entries_ = 0;
};

}  // namespace

std::unique_ptr<Reader> libsvm_reader(const ReadRequest& request, TextStream stream) {
    return std::make_unique<LibsvmReader>(request, std::move(stream));
}

}  // namespace mercer::io
