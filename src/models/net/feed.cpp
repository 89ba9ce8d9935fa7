#include "models/net/feed.hpp"

#include <cmath>
#include <future>
#include <numbers>
#include <vector>

#include "core/checks.hpp"
#include "core/sparse.hpp"
#include "models/host_rows.hpp"
#include "models/net/layout.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer {
namespace {

/// The matrix of a Gaussian filter that ends at four deviations and sees zeros beyond the edges.
Matrix blur_matrix(const Backend& backend, DType dtype, Index side, double deviation) {
    require_room(backend, side * side * size_of(dtype), fmt::format("an elastic distortion of {} pixels a side", side));
    const Index radius = std::llround(4 * deviation);
    const auto tap = [&](Index offset) {
        return std::abs(offset) > radius ? 0 : std::exp(-std::pow(static_cast<double>(offset) / deviation, 2) / 2);
    };
    double total = 0;
    for (Index offset = -radius; offset <= radius; ++offset) total += tap(offset);
    std::vector<double> taps(2 * side - 1);
    for (Index i = 0; i < std::ssize(taps); ++i) taps[i] = tap(i - side + 1) / total;
    Matrix blur = backend.scratch_matrix(dtype, side, side);
    backend.copy({&taps[side - 1], DType::float64, side, side, -1, 1}, blur.mutable_view());
    return blur;
}

}  // namespace

Feed::Feed(const Context::Impl& context, const Backend& backend, const Examples& examples, const NetOptions& options,
           Index most_rows, Index spare_bytes)
    : context_(context),
      backend_(backend),
      options_(options),
      sparse_(examples.x.sparse()),
      given_(examples.x.values()),
      most_rows_(most_rows),
      x_(given_),
      labels_(examples.labels) {
    const DType dtype = labels_.dtype();
    const bool can_move = sparse_ == nullptr && x_.space() != backend.space();
    if (can_move && x_.rows() * (x_.cols() + labels_.cols()) * size_of(dtype) <= spare_bytes) {
        kept_ = backend.resident(given_, dtype);
        x_ = kept_;
    }
    if (x_.space() == backend.space()) labels_ = backend.resident(examples.labels, dtype);
    for (Slot& slot : slots_) {
        slot = {backend.scratch_matrix(dtype, most_rows, x_.cols()),
                backend.scratch_matrix(dtype, most_rows, labels_.cols())};
    }
    for (Index first = 0; sparse_ == nullptr && first < x_.rows(); first += most_rows) {
        context.poll();
        const MatrixView rows = x_.row_range(first, piece_at(first, most_rows, x_.rows()).count);
        require_finite_features(backend, backend.resident(rows, dtype), first);
    }

    if (options.augment != Augment::none) {
        image_ = image_shape_for(options.image_shape, x_.cols());
        undistorted_ = backend.scratch_matrix(dtype, most_rows, x_.cols());
        fields_ = backend.scratch_matrix(dtype, image_.height, most_rows * 2 * image_.width);
    }
    if (options.augment == Augment::elastic) {
        half_smoothed_ = backend.scratch_matrix(dtype, fields_.rows(), fields_.cols());
        blur_down_ = blur_matrix(backend, dtype, image_.height, options.elastic_deviation);
        blur_across_ = blur_matrix(backend, dtype, image_.width, options.elastic_deviation);
    }
    backend.finish();  // The second thread has a queue of its own.
}

Index Feed::copies_of_a_row(const NetOptions& options) {
    return options.augment == Augment::none ? 2 : options.augment == Augment::affine ? 5 : 7;
}

void Feed::for_plain_groups(std::span<const Index> rows, const Use& use) {
    std::vector<Index> cuts = {0};
    while (cuts.back() < std::ssize(rows)) cuts.push_back(piece_at(cuts.back(), most_rows_, std::ssize(rows)).end());
    for_groups(rows, cuts, std::nullopt, use);
}

void Feed::for_augmented_groups(std::span<const Index> rows, std::span<const Index> cuts, std::uint64_t first_image,
                                const Use& use) {
    for_groups(rows, cuts, first_image, use);
}

void Feed::for_groups(std::span<const Index> rows, std::span<const Index> cuts,
                      std::optional<std::uint64_t> first_image, const Use& use) {
    const bool overlaps = x_.space() != backend_.space() || (first_image && options_.transform);
    const auto start = [&](Index g) {
        return std::async(overlaps ? std::launch::async : std::launch::deferred, [=, this] {
            const auto image = first_image ? std::optional(*first_image + cuts[g]) : std::nullopt;
            const std::span<const Index> group_rows = rows.subspan(cuts[g], cuts[g + 1] - cuts[g]);
            if (!overlaps) return fetch(group_rows, image, slots_[0]);
            Group group;
            backend_.finish_after([&] { group = fetch(group_rows, image, slots_[g % 2]); });
            return group;
        });
    };
    const Index count = std::ssize(cuts) - 1;
    std::future<Group> next;
    if (count > 0) next = start(0);
    for (Index g = 0; g < count; ++g) {
        context_.poll();
        const Group group = next.get();
        if (g + 1 < count) next = start(g + 1);
        use(g, group);
    }
}

Group Feed::fetch(std::span<const Index> rows, std::optional<std::uint64_t> first_image, Slot& slot) {
    const MutableMatrixView x = slot.x.mutable_view().row_range(0, std::ssize(rows));
    const MutableMatrixView labels = slot.labels.mutable_view().row_range(0, x.rows());
    if (rows.empty()) return {MatrixView(x), labels};
    const bool distorts = first_image && options_.augment != Augment::none;
    const MutableMatrixView plain = distorts ? undistorted_.mutable_view().row_range(0, x.rows()) : x;
    backend_.gather(labels_, rows, labels);
    if (sparse_ != nullptr) return {fetch_sparse(rows, slot.sparse), labels};
    if (first_image && options_.transform) {
        fetch_transformed(rows, plain);
    } else {
        backend_.gather(x_, rows, plain);
    }
    if (distorts) distort(plain, *first_image, x);
    return {MatrixView(x), labels};
}

NetInput Feed::fetch_sparse(std::span<const Index> rows, SparseInput& to) const {
    const SparseMatrix chosen = gather_rows(*sparse_, rows, labels_.dtype());
    to = {{backend_, chosen}, {backend_, transposed(chosen.view())}};
    return {to, chosen.rows()};
}

void Feed::fetch_transformed(std::span<const Index> rows, MutableMatrixView to) const {
    Matrix on_host(to.dtype(), to.rows(), to.cols());
    backend_.gather(given_, rows, on_host.mutable_view());
    options_.transform(on_host.mutable_view());
    require_finite_rows(on_host, "the group that the augmenting function returned");
    backend_.copy(on_host, to);
}

void Feed::distort(MatrixView images, std::uint64_t first_image, MutableMatrixView to) {
    const NetOps& ops = backend_.nets();
    const auto by_line = [&](Matrix& matrix) {
        return reshaped(matrix.mutable_view(), image_.height, images.rows() * 2 * image_.width);
    };
    const auto by_run = [&](Matrix& matrix) {
        return reshaped(matrix.mutable_view(), image_.height * images.rows() * 2, image_.width);
    };
    if (options_.augment == Augment::affine) {
        const double radians = options_.max_rotation * std::numbers::pi / 180;
        ops.fill_affine(image_, first_image, {options_.max_shift, radians, options_.max_scaling}, by_line(fields_));
    } else {
        // The layout of the fields makes each direction of the blur one product for the whole group.
        ops.fill_noise(image_, first_image, by_line(fields_));
        backend_.dense().multiply(1, blur_down_, by_line(fields_), 0, by_line(half_smoothed_));
        backend_.dense().multiply(options_.elastic_factor, by_run(half_smoothed_), blur_across_, 0, by_run(fields_));
    }
    ops.displace(image_, images, by_line(fields_), to);
}

}  // namespace mercer
