#include "ops/pairs/sparse_points.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/checks.hpp"
#include "ops/device/tasks.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/linear_sums.hpp"

namespace mercer {
namespace {

struct HostLists {
    std::vector<Index> starts = {0};
    std::vector<Index> keys;
    std::vector<double> values;
    std::vector<Index> features;
    std::vector<double> from_zero;
};

HostLists list_by_point(const SparseKernel::Factor& factor, const SparseView& x, std::span<const Index> rows) {
    const Index columns = std::ssize(factor.features) / factor.per_entry;
    const Metric metric = factor.geometry.profile.metric;
    HostLists lists;
    for (const Index row : rows) {
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
            for (Index f = 0; f < factor.per_entry; ++f) {
                const Feature& feature = factor.features[f * columns + (columns == 1 ? 0 : x.columns[e])];
                lists.keys.push_back(x.columns[e] * factor.per_entry + f);
                lists.values.push_back(feature.value(x.values(e, 0)) - feature.value(0));
            }
        }
        // s(x, x) = 0 to the bit, if s(x, 0) is made of the very terms that cancel it.
        double shared = 0;
        for (Index e = lists.starts.back(); e < std::ssize(lists.values); ++e) {
            shared += shared_term(metric, lists.values[e], lists.values[metric == Metric::crossed ? e ^ 1 : e]);
        }
        lists.from_zero.push_back(-shared / 2);
        lists.starts.push_back(std::ssize(lists.values));
    }
    return lists;
}

/// Periodic features are bounded, and left out.
double squared_size(const SparseKernel::Factor& factor, const SparseView& x, Index row) {
    const Index columns = std::ssize(factor.features) / factor.per_entry;
    double square = 0;
    for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
        for (Index f = 0; f < factor.per_entry; ++f) {
            const Feature& feature = factor.features[f * columns + (columns == 1 ? 0 : x.columns[e])];
            if (feature.map == Feature::Map::scaled) square += std::pow(feature.amplitude * x.values(e, 0), 2);
        }
    }
    return square;
}

HostLists list_by_feature(const HostLists& points) {
    struct Entry {
        Index feature;
        Index point;
        double value;
    };
    std::vector<Entry> entries;
    entries.reserve(points.keys.size());
    for (Index point = 0; point + 1 < std::ssize(points.starts); ++point) {
        for (Index e = points.starts[point]; e < points.starts[point + 1]; ++e) {
            entries.push_back({points.keys[e], point, points.values[e]});
        }
    }
    // A radix sort, which keeps the points in order.
    constexpr Index digits = Index{1} << 11;
    const Index largest = points.keys.empty() ? 0 : std::ranges::max(points.keys);
    std::vector<Entry> sorted(entries.size());
    for (int shift = 0; largest >> shift > 0; shift += std::countr_zero(std::uint64_t{digits})) {
        std::vector<Index> places(digits + 1);
        for (const Entry& entry : entries) ++places[(entry.feature >> shift) % digits + 1];
        std::partial_sum(places.begin(), places.end(), places.begin());
        for (const Entry& entry : entries) sorted[places[(entry.feature >> shift) % digits]++] = entry;
        entries.swap(sorted);
    }

    HostLists lists;
    lists.from_zero = points.from_zero;
    for (const Entry& entry : entries) {
        if (lists.features.empty() || lists.features.back() != entry.feature) {
            lists.features.push_back(entry.feature);
            lists.starts.push_back(lists.starts.back());
        }
        lists.keys.push_back(entry.point);
        lists.values.push_back(entry.value);
        ++lists.starts.back();
    }
    return lists;
}

}  // namespace

SparseKernel::SparseKernel(const Backend& backend, const Kernel& kernel, Index cols) {
    const Factors factors(kernel);
    terms_ = factors.terms;
    for (const KernelTerm& factor_term : factors.all) {
        const bool alike = std::ranges::all_of(factor_term.parts, [](const BasicKernel& part) {
            return part.scale.size() == 1 && part.period.size() == 1;
        });
        Matrix zero = backend.scratch_matrix(DType::float64, 1, alike ? 1 : cols);
        backend.fill(zero.mutable_view(), 0);
        const TermGeometry geometry = geometry_of(backend, factor_term, zero);
        std::vector<Feature> features = geometry.features;
        if (features.empty()) features.resize(zero.cols());
        for (Feature& feature : features)
            feature.amplitude /= factor_term.parts.front().is_dot_product() ? 1 : geometry.unit;
        const Index per_entry = std::ssize(features) / zero.cols();
        factors_.push_back({geometry, factor_term.factor, std::move(features), per_entry});
    }
}

Index SparseKernel::features_per_entry() const {
    return std::transform_reduce(factors_.begin(), factors_.end(), Index{0}, std::plus(),
                                 std::mem_fn(&Factor::per_entry));
}

double SparseKernel::largest_value(const SparseView& x) const {
    const bool histograms = std::ranges::any_of(factors_, [](const Factor& factor) {
        return factor.geometry.profile.metric == Metric::crossed || factor.geometry.profile.metric == Metric::chi2;
    });
    double largest_square = 0;
    for (Index row = 0; row < x.rows(); ++row) {
        double square = 0;
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
            const double value = x.values(e, 0);
            require(std::isfinite(value), "X contains NaN or infinity, in the row with index {}", row);
            require(!histograms || value >= 0,
                    "X has a negative entry, and the sentropic and chi2 kernels are for histograms");
            square += value * value;
        }
        largest_square = std::max(largest_square, square);
        for (const Factor& factor : factors_) {
            // A distance is a difference of norms, and keeps only the digits that they leave it.
            constexpr double furthest_square = 1e9;
            require(
                factor.geometry.profile.metric != Metric::squared || squared_size(factor, x, row) <= furthest_square,
                "the sparse row with index {} lies over 30,000 length scales from 0, where distances lose their "
                "digits; scale its largest features",
                row);
        }
    }
    double largest = 0;
    for (const Range term : terms_) {
        double product = 1;
        for (const Factor& factor : std::span(factors_).subspan(term.first, term.count)) {
            product *= factor.multiple * factor.geometry.largest_value(largest_square);
        }
        largest += product;
    }
    return largest;
}

SparsePoints::SparsePoints(const SparseKernel& kernel, const SparseView& x, std::vector<Index> rows)
    : kernel_(&kernel), x_(x), rows_(std::move(rows)) {}

const std::vector<SparseLists>& SparsePoints::lists(const Backend& backend, bool by_feature) const {
    Placed& placed = (*placed_)[by_feature ? 1 : 0];
    std::call_once(placed.once, [&] {
        const auto upload = [&]<class T>(const std::vector<T>& values) {
            const Index bytes = std::ssize(values) * Index{sizeof(T)};
            void* memory = placed.memory.emplace_back(backend.allocate(bytes)).get();
            backend.upload(values.data(), memory, bytes);
            return static_cast<const T*>(memory);
        };
        placed.factors.clear();
        for (const SparseKernel::Factor& factor : kernel_->factors()) {
            HostLists host = list_by_point(factor, x_, rows_);
            if (by_feature) host = list_by_feature(host);
            placed.factors.push_back({std::ssize(host.starts) - 1, upload(host.starts), upload(host.keys),
                                      upload(host.values), upload(host.features), upload(host.from_zero)});
        }
        backend.finish();  // Another thread's queue may read them next.
    });
    return placed.factors;
}

void SparsePoints::add_linear_sums(const Backend& backend, double multiple, const SparsePoints& sources,
                                   MatrixView weights, MutableMatrixView out) const {
    Matrix on_host(DType::float64, weights.rows(), weights.cols());
    backend.copy(weights, on_host.mutable_view());
    const Matrix vectors = weight_vectors(multiple, sources.x_, sources.rows_, on_host);
    backend.run(
        tasks::AddSparseProducts{lists(backend, false).front(), backend.resident(vectors, DType::float64), out});
}

void SparsePoints::block(const Backend& backend, const SparsePoints& others, MutableMatrixView out) const {
    if (out.empty()) return;
    Matrix product = backend.scratch_matrix(DType::float64, out.rows(), out.cols());
    backend.fill(out, 0);
    const auto fill = [&](Index f, Matrix& values) {
        backend.blocks().sparse_block(kernel_->factors()[f].geometry.profile, lists(backend, false)[f],
                                      others.lists(backend, true)[f], values.mutable_view());
    };
    for (const Range term : kernel_->terms()) {
        fill(term.first, product);
        for (Index f = term.first + 1; f < term.end(); ++f) {
            Matrix next = backend.scratch_matrix(DType::float64, out.rows(), out.cols());
            fill(f, next);
            backend.run(tasks::MultiplyValues{next, product.mutable_view()});
        }
        backend.add_scaled(product, kernel_->factors()[term.first].multiple, out);
    }
}

}  // namespace mercer
