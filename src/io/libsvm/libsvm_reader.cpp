// LIBSVM text as a table: dense, or sparse if it is wide.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "io/libsvm/libsvm_rows.hpp"
#include "io/memory_limit.hpp"
#include "io/table/column_plan.hpp"
#include "io/table/growing_array.hpp"
#include "io/table/readers.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

/// What a column costs besides its cells: its name, mean and scaling, in a few copies.
constexpr Index bytes_per_column = 512;
constexpr Index bytes_per_entry = sizeof(double) + sizeof(std::int32_t);
constexpr Index entries_between_releases = Index{1} << 21;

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
           std::ranges::is_sorted(model.columns, {}, &InputColumn::position) && !has_categories(model);
}

/// The entries of the rows that are kept, until the table's width is known.
struct Entries {
    Entries(DType type, const std::string& source)
        : dtype(type), indices(sizeof(std::int32_t), describe(source)), values(size_of(type), describe(source)) {}

    static std::function<std::string(Index)> describe(const std::string& source) {
        return [source](Index count) { return fmt::format("{}: reading {} entries", source, count); };
    }

    Index size() const { return indices.size(); }
    std::span<std::int32_t> index_view() const {
        return {static_cast<std::int32_t*>(indices.data()), static_cast<std::size_t>(size())};
    }
    MutableMatrixView value_view() const { return {values.data(), dtype, size(), 1, 1, 1}; }

    DType dtype;
    GrowingArray indices;
    GrowingArray values;
};

class LibsvmReader final : public Reader {
public:
    LibsvmReader(const ReadRequest& request, TextStream stream)
        : request_(request),
          options_(request.options),
          model_(options_.like ? &options_.like->impl() : nullptr),
          dtype_(chosen_dtype(options_, DType::float64)),
          stream_(std::move(stream)),
          scanner_(dtype_, request.threads()) {}

    Frame read(Index most_rows, bool whole) override {
        if (most_rows < 0) most_rows = INT64_MAX;
        all_ = {stream_.input().source()};
        survey_ = {};
        Entries entries(dtype_, all_.source);
        while (survey_.rows < most_rows && !stream_.is_spent() && (whole || survey_.rows == 0)) {
            request_.poll();
            stream_.extend_to_batch();
            add_pieces(scanner_.take(stream_, most_rows - survey_.rows), entries);
        }
        Frame frame;
        if (survey_.rows == 0) return frame;
        survey_.largest_index = all_.largest_index;
        survey_.has_index_zero = all_.line_of_index_zero > 0;
        frame.survey = survey_;
        frame.may_have_gaps = false;
        const FileSurvey& survey = request_.agreed != nullptr ? *request_.agreed : survey_;

        const int first_shown = survey.has_index_zero ? 0 : 1;
        const bool is_guess = !first_ && model_ != nullptr && !model_->first_index && !survey.has_index_zero &&
                              survey.largest_index < model_->width;
        if (!first_) first_ = model_ != nullptr ? model_->first_index.value_or(first_shown) : first_shown;
        const int first = *first_;
        if (first > first_shown) {
            fail_at(all_.source, all_.line_of_index_zero,
                    "index 0, but the training file or the rows above counted from 1; number all alike");
        }
        const Index count = survey.largest_index + 1 - first;
        const Extent extent{first, count, model_ != nullptr ? model_->width : count};
        const bool sparse = options_.allow_sparse && takes_columns_as_written(options_) &&
                            !is_better_dense(survey.rows, std::max(count, extent.width), survey.entries);
        sparse ? fill_sparse(frame, extent, entries) : fill_dense(frame, extent, entries);
        if (is_guess) {
            frame.warnings.push_back(all_.source +
                                     ": indices are taken to count from 1, though neither the model nor these rows "
                                     "show it; give the training table as like= in Python");
        }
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

    /// Notes all of a piece but its entries, and returns which of those are kept.
    Range add_rows(const LibsvmRows& piece) {
        if (all_.line_of_index_zero == 0) all_.line_of_index_zero = piece.line_of_index_zero;
        if (piece.largest_index > all_.largest_index) {
            all_.largest_index = piece.largest_index;
            all_.line_of_largest = piece.line_of_largest;
        }
        if (piece.count() == 0) return {};
        if (!has_qid_) has_qid_ = !piece.qid.empty();
        if (*has_qid_ == piece.qid.empty())
            fail_at(all_.source, piece.lines.front(), "only some rows have a qid; give all one");
        const Range kept = request_.kept_of({survey_.rows, piece.count()});
        survey_.rows += piece.count();
        survey_.entries += std::ssize(piece.values);
        for (Index row = kept.first; row < kept.end(); ++row) {
            all_.labels.push_back(piece.labels[row]);
            all_.lines.push_back(piece.lines[row]);
            all_.starts.push_back(all_.starts.back() + piece.starts[row + 1] - piece.starts[row]);
            if (!piece.qid.empty()) all_.qid.push_back(piece.qid[row]);
        }
        return {piece.starts[kept.first], piece.starts[kept.end()] - piece.starts[kept.first]};
    }

    void add_pieces(std::span<const LibsvmRows> pieces, Entries& entries) {
        std::vector<Index> places;
        std::vector<Range> kept;
        for (const LibsvmRows& piece : pieces) {
            places.push_back(all_.starts.back());
            kept.push_back(add_rows(piece));
        }
        const Index size = all_.starts.back();
        require_memory(static_cast<double>(size) * 2 * bytes_per_entry, Entries::describe(all_.source)(size));
        entries.values.add(size - entries.size());
        entries.indices.add(size - entries.size());
        request_.write_fresh_pages(std::ssize(pieces), [&](Index i) {
            const auto [first, count] = kept[i];
            std::ranges::copy(std::span(pieces[i].indices).subspan(first, count),
                              entries.index_view().begin() + places[i]);
            copy_on_host(pieces[i].view().values.row_range(first, count), {},
                         entries.value_view().row_range(places[i], count), 1);
        });
    }

    void fill_sparse(Frame& frame, const Extent& extent, Entries& entries) {
        if (extent.count > extent.width)
            frame.warnings.push_back(
                further_features_warning(all_, extent.count, extent.width, !options_.drop_further_features));
        frame.schema.width = frame.schema.target.position = extent.width;
        frame.cells = Matrix(dtype_, all_.count(), 0);
        const Index size = entries.size();
        std::vector<std::int32_t> columns;
        columns.reserve(size);
        for (Index first = 0; first < size; first += entries_between_releases) {
            const Range range = piece_at(first, entries_between_releases, size);
            const std::span<std::int32_t> indices = entries.index_view().subspan(range.first, range.count);
            for (std::int32_t& index : indices) index -= extent.first;
            columns.insert(columns.end(), indices.begin(), indices.end());
            entries.indices.release_before(range.end());
        }
        frame.sparse = SparseMatrix(std::move(all_.starts), std::move(columns),
                                    Matrix(std::move(entries.values).finish(), dtype_, size, 1),
                                    std::max(extent.count, extent.width));
    }

    void fill_dense(Frame& frame, const Extent& extent, Entries& entries) {
        const auto [first, count, width] = extent;
        require_memory(static_cast<double>(std::max(count, width)) *
                           static_cast<double>(all_.count() * size_of(dtype_) + bytes_per_column),
                       fmt::format("{}: with index {}, the dense table of {}", place_of_largest(all_),
                                   all_.largest_index, count_of(all_.count(), "row")));
        ColumnPlan plan = plan_columns(FileColumns::numbered(all_.source, width, first), options_);
        if (count > width) {
            const bool keep = std::ssize(plan.features) == width;
            for (Index column = width; keep && column < count; ++column) plan.features.push_back(column);
            plan.warnings.push_back(
                further_features_warning(all_, count, width, keep && !options_.drop_further_features));
        }

        GrowingRows rows(dtype_, std::ssize(plan.features), all_.source);
        rows.add(all_.count());
        std::vector<Index> destinations(std::max<Index>(count, width) + first, -1);
        for (Index i = 0; i < std::ssize(plan.features); ++i) destinations[plan.features[i] + first] = i;
        scatter(entries, destinations, rows.view());
        frame.cells = std::move(rows).finish();
        frame.schema = std::move(plan.schema);
        frame.warnings = std::move(plan.warnings);
    }

    /// Writes each entry to the column that `destinations` has for its index, and gives its memory back.
    void scatter(Entries& entries, std::span<const Index> destinations, MutableMatrixView cells) const {
        const std::span<const std::int32_t> indices = entries.index_view();
        const MatrixView values = entries.value_view();
        const Index step = divide_up(entries_between_releases, cells.cols() + entries.size() / (cells.rows() + 1) + 1);
        for (Index first = 0; first < cells.rows(); first += step) {
            request_.poll();
            const Range rows = piece_at(first, step, cells.rows());
            request_.write_fresh_pages(rows.count, [&](Index i) {
                for (Index entry = all_.starts[first + i]; entry < all_.starts[first + i + 1]; ++entry) {
                    const Index column = destinations[indices[entry]];
                    if (column >= 0) set_element(cells, first + i, column, values(entry, 0));
                }
            });
            entries.indices.release_before(all_.starts[rows.end()]);
            entries.values.release_before(all_.starts[rows.end()]);
        }
    }

    ReadRequest request_;
    const ReadOptions& options_;
    const Schema* model_;
    DType dtype_;
    TextStream stream_;
    LibsvmScanner scanner_;
    /// LIBSVM counts from 1 and scikit-learn from 0. A file shows which only by using index 0.
    std::optional<int> first_;
    std::optional<bool> has_qid_;

    FileSurvey survey_;
    LibsvmRows all_;  ///< The rows that are kept, without their entries.
};

}  // namespace

std::unique_ptr<Reader> libsvm_reader(const ReadRequest& request, TextStream stream) {
    return std::make_unique<LibsvmReader>(request, std::move(stream));
}

}  // namespace mercer::io
