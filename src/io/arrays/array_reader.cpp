// IDX and .npy files as tables.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/elements.hpp"
#include "core/numeric.hpp"
#include "io/arrays/array_header.hpp"
#include "io/limits.hpp"
#include "io/table/column_plan.hpp"
#include "io/table/growing_array.hpp"
#include "io/table/readers.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

namespace fs = std::filesystem;

/// An array's rows, one run after another.
class ArrayRows {
public:
    explicit ArrayRows(Input& input) : input_(input), header_(read_array_header(input)) {
        if (header_.bytes() == 0) throw NoRows(input.source() + ": the file has no rows of data");
        // Data that is cut short is the likelier fault, and so is named first.
        if (header_.by_columns || !(header_.cols <= limits::columns))
            load(std::min(header_.bytes(), header_.by_columns ? 0x1p62 : 1.0));
        require_few_columns(input.source(), header_.cols);
    }

    const ArrayHeader& header() const { return header_; }
    Index cols() const { return static_cast<Index>(header_.cols); }
    Index rows_left() const { return header_.rows - run_.end(); }

    /// Moves on to at most `most` rows, and returns how many there are.
    Index next(Index most) {
        constexpr Index run_bytes = 1 << 20;
        const Index row_bytes = cols() * header_.element_size;
        run_ = {run_.end(), std::min({most, rows_left(), divide_up(run_bytes, row_bytes)})};
        if (!header_.by_columns) load(static_cast<double>(run_.count * row_bytes));
        if (rows_left() == 0 && !input_.read(1).empty()) fail_on_size("more");
        return run_.count;
    }

    /// `row` counts within the run.
    double operator()(Index row, Index col) const {
        return header_.element(data_.data(),
                               header_.by_columns ? col * header_.rows + run_.first + row : row * cols() + col);
    }

private:
    void load(double bytes) {
        data_ = input_.read(static_cast<std::size_t>(bytes));
        loaded_ += std::ssize(data_);
        if (static_cast<double>(data_.size()) < bytes) fail_on_size(std::to_string(loaded_));
    }

    [[noreturn]] void fail_on_size(const std::string& found) const {
        throw FormatError(
            fmt::format("{}: the header promises {:.0f} bytes of data, and {} follow; fetch the file again",
                        input_.source(), header_.bytes(), found));
    }

    Input& input_;
    ArrayHeader header_;
    Range run_;
    std::string data_;
    Index loaded_ = 0;
};

/// Empty if there is no file of labels, and none is needed.
std::vector<double> read_labels(const ReadRequest& request, const ArrayHeader& rows) {
    const ReadOptions& options = request.options;
    if (!options.has_target || (rows.is_npy && options.labels.empty())) return {};
    const fs::path path = options.labels.empty() ? sibling_labels(request.input.path()) : options.labels;
    if (path.empty() && options.like) return {};
    if (path.empty())
        throw FileError(request.input.source() + ": found no labels file beside it; name one with --labels");
    Input input(path);
    ArrayRows array(input);
    if (array.rows_left() != rows.rows || array.cols() != 1) {
        throw FormatError(fmt::format("{}: holds {} × {} values, where one label for each of {} is needed",
                                      input.source(), array.rows_left(), array.cols(),
                                      count_of(rows.rows, rows.is_npy ? "row" : "image")));
    }
    std::vector<double> labels;
    while (const Index count = array.next(rows.rows)) {
        for (Index row = 0; row < count; ++row) {
            labels.push_back(array(row, 0));
            if (std::isinf(labels.back()))
                fail_at(input.source(), std::ssize(labels), "the label is not a finite number");
        }
    }
    return labels;
}

class ArrayReader final : public Reader {
public:
    explicit ArrayReader(const ReadRequest& request)
        : request_(request), source_(request.input.source()), array_(request.input) {
        const ArrayHeader& header = array_.header();
        const ReadOptions& options = request.options;
        if (!header.is_npy && header.dimensions == 1)
            throw FormatError(source_ + ": this IDX file holds labels; give the file of images");
        if (!options.labels.empty() && !options.target.empty())
            throw InvalidArgument(source_ + ": give --target or --labels, not both");
        FileColumns columns = FileColumns::numbered(source_, array_.cols(), 1);
        columns.holds_target =
            header.is_npy && options.labels.empty() && (header.dimensions <= 2 || !options.target.empty());
        if (header.is_npy && !columns.holds_target && options.labels.empty() && options.has_target && !options.like) {
            throw InvalidArgument(source_ +
                                  ": an array of images has no target column; name a file of labels with --labels");
        }
        plan_ = plan_columns(columns, options);
        labels_ = read_labels(request, header);
        const bool narrow = !header.is_npy || (header.kind == 'f' && header.element_size <= 4);
        dtype_ = chosen_dtype(options, narrow ? DType::float32 : DType::float64);
        full_scale_ = !header.is_npy && header.kind == 'u' ? 255 : 1;
    }

    Frame read(Index most_rows, bool /*whole*/) override {
        const Index first = array_.header().rows - array_.rows_left();
        const Index wanted = most_rows < 0 ? array_.rows_left() : std::min(most_rows, array_.rows_left());
        const Index first_kept = std::min(request_.rows.first, wanted);
        const Index kept = std::min(request_.rows.count, wanted - first_kept);
        Frame frame;
        frame.survey.rows = wanted;
        GrowingRows rows(dtype_, std::ssize(plan_.features), source_);
        for (Index done = 0; done < wanted;) {
            request_.poll();
            const Index count = array_.next(wanted - done);
            if (done == 0) rows.add(kept);  // Refuses at once what cannot fit.
            const MutableMatrixView cells = rows.view();
            for (Index row = 0; row < count; ++row, ++done) {
                if (!request_.keeps(done)) continue;
                const Index line = frame.lines.emplace_back(first + done + 1);
                for (Index col = 0; col < cells.cols(); ++col)
                    set_element(cells, done - first_kept, col, value(row, plan_.features[col], line, dtype_));
                if (plan_.target) frame.y.push_back(value(row, *plan_.target, line, DType::float64));
            }
        }
        if (!labels_.empty())
            frame.y.assign(labels_.begin() + first + first_kept, labels_.begin() + first + first_kept + kept);
        frame.cells = std::move(rows).finish();
        frame.schema = plan_.schema;
        return frame;
    }

private:
    /// In a .npy file, NaN is a missing cell.
    double value(Index row, Index col, Index line, DType dtype) const {
        const double number = array_(row, col) / full_scale_;
        if (fits(number, dtype) || (array_.header().is_npy && std::isnan(number))) return number;
        fail_at(source_, line, fmt::format("column {}: {}", col + 1, why_not_a_number(fmt::to_string(number))));
    }

    ReadRequest request_;
    std::string source_;
    ArrayRows array_;
    ColumnPlan plan_;
    std::vector<double> labels_;
    DType dtype_;
    double full_scale_;
};

}  // namespace

fs::path sibling_labels(const fs::path& images) {
    std::string name = images.filename().string();
    const std::size_t word = name.rfind("images");
    if (word == std::string::npos) return {};
    name.replace(word, 6, "labels");
    if (const std::size_t rank = name.rfind("idx3"); rank != std::string::npos) name.replace(rank, 4, "idx1");
    for (const std::string& candidate :
         {name, name.ends_with(".gz") ? name.substr(0, name.size() - 3) : name + ".gz"}) {
        if (std::error_code ignored; fs::exists(images.parent_path() / candidate, ignored)) {
            return images.parent_path() / candidate;
        }
    }
    return {};
}

std::unique_ptr<Reader> array_reader(const ReadRequest& request) { return std::make_unique<ArrayReader>(request); }

}  // namespace mercer::io
