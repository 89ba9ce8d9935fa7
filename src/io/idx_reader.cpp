// IDX, the format of MNIST: two zero bytes, the element type, the number of dimensions, a 32-bit size for each, and
// the elements in row-major order. Everything is big-endian.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "io/cell.hpp"
#include "io/column_plan.hpp"
#include "io/files.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

namespace fs = std::filesystem;

template <class T>
T read_big_endian(std::string_view bytes, Index index) {
    static_assert(std::endian::native == std::endian::little);
    std::array<char, sizeof(T)> reversed{};
    std::ranges::reverse_copy(bytes.substr(index * sizeof(T), sizeof(T)), reversed.begin());
    return std::bit_cast<T>(reversed);
}

/// An array with every dimension after the first flattened.
class IdxArray {
public:
    IdxArray(std::string_view bytes, const std::string& source) {
        if (!is_idx(bytes)) throw FormatError(source + ": this is not an IDX file");
        type_ = static_cast<Type>(bytes[2]);
        dimensions_ = static_cast<unsigned char>(bytes[3]);
        const std::size_t header = 4 + 4 * static_cast<std::size_t>(dimensions_);
        if (bytes.size() < header) throw FormatError(source + ": the IDX header is cut short; fetch the file again");
        elements_ = bytes.substr(header);

        rows_ = read_big_endian<std::uint32_t>(bytes, 1);
        double cols = 1;  // An integer could overflow before the check below.
        for (int i = 2; i <= dimensions_; ++i) cols *= read_big_endian<std::uint32_t>(bytes, i);
        const double promised = static_cast<double>(rows_) * cols * element_size();
        if (promised != static_cast<double>(elements_.size())) {
            throw FormatError(
                fmt::format("{}: the IDX header promises {:.0f} bytes of data, and {} follow; fetch the "
                            "file again",
                            source, promised, elements_.size()));
        }
        if (elements_.empty()) throw FormatError(source + ": the file has no rows of data");
        cols_ = static_cast<Index>(cols);
    }

    int dimensions() const { return dimensions_; }
    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    bool holds_bytes() const { return type_ == Type::uint8; }

    double operator()(Index row, Index col) const {
        const Index index = row * cols_ + col;
        switch (type_) {
            case Type::uint8:
                return static_cast<unsigned char>(elements_[index]);
            case Type::int8:
                return read_big_endian<std::int8_t>(elements_, index);
            case Type::int16:
                return read_big_endian<std::int16_t>(elements_, index);
            case Type::int32:
                return read_big_endian<std::int32_t>(elements_, index);
            case Type::float32:
                return read_big_endian<float>(elements_, index);
            default:
                return read_big_endian<double>(elements_, index);
        }
    }

private:
    enum class Type : std::uint8_t { uint8 = 8, int8 = 9, int16 = 11, int32 = 12, float32 = 13, float64 = 14 };

    int element_size() const {
        constexpr std::array sizes = {1, 1, 0, 2, 4, 4, 8};
        return sizes[static_cast<int>(type_) - static_cast<int>(Type::uint8)];
    }

    std::string_view elements_;
    Type type_ = Type::uint8;
    int dimensions_ = 0;
    Index rows_ = 0;
    Index cols_ = 0;
};

/// train-labels-idx1-ubyte for train-images-idx3-ubyte, gzipped or not. Empty if there is none.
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

std::vector<double> read_labels(const ReadRequest& request, Index images, Index wanted) {
    const ReadOptions& options = request.options;
    const fs::path path = options.labels.empty() ? sibling_labels(request.path) : options.labels;
    if (path.empty() && options.like) return {};
    if (path.empty()) {
        throw FileError(source_name(request.path) + ": found no labels file beside it; name one with --labels");
    }
    const std::string bytes = read_file(path);
    const IdxArray array(bytes, source_name(path));
    if (array.rows() != images || array.cols() != 1) {
        throw FormatError(fmt::format("{}: holds {} × {} values, where one label for each of {} is needed",
                                      source_name(path), array.rows(), array.cols(), count_of(images, "image")));
    }
    std::vector<double> labels(wanted);
    for (Index row = 0; row < wanted; ++row) labels[row] = array(row, 0);
    return labels;
}

}  // namespace

Frame parse_idx(const ReadRequest& request) {
    const ReadOptions& options = request.options;
    const std::string source = source_name(request.path);
    const IdxArray array(request.bytes, source);
    if (array.dimensions() == 1) throw FormatError(source + ": this IDX file holds labels; give the file of images");
    const Index rows = options.max_rows < 0 ? array.rows() : std::min(array.rows(), options.max_rows);
    ColumnPlan plan = plan_columns(FileColumns::numbered(source, array.cols(), 1), options);

    Frame frame;
    if (options.has_target) frame.y = read_labels(request, array.rows(), rows);
    frame.cells = zeros(chosen_dtype(options, DType::float32), rows, std::ssize(plan.features));
    const MutableMatrixView cells = frame.cells.mutable_view();
    const double full_scale = array.holds_bytes() ? 255 : 1;
    for (Index row = 0; row < rows; ++row) {
        for (Index col = 0; col < cells.cols(); ++col) {
            const double value = array(row, plan.features[col]) / full_scale;
            if (!fits(value, cells.dtype())) fail_at(source, row + 1, why_not_a_number(fmt::to_string(value)));
            set_cell(cells, row, col, value);
        }
    }
    frame.lines.resize(rows);
    std::iota(frame.lines.begin(), frame.lines.end(), 1);
    frame.schema = std::move(plan.schema);
    return frame;
}

}  // namespace mercer::io
