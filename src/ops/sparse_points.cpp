#include "ops/sparse_points.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/checks.hpp"
#include "ops/block_ops.hpp"
#include "ops/term_geometry.hpp"

namespace mercer {
namespace {

struct HostLists {
    std::vector<Index> starts = {0};
    std::vector<Index> keys;
    std::vector<double> values;
    std::vector<Index> features;
    std::vector<double> from_zero;
};

HostLists list_by_point(const SparseKernel::Term& term, const SparseView& x, std::span<const Index> rows) {
    const Index columns = std::ssize(term.features) / term.per_entry;
    const Metric metric = term.profile.metric;
    HostLists lists;
    for (const Index row : rows) {
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
            for (Index f = 0; f < term.per_entry; ++f) {
                const Feature& feature = term.features[f * columns + (columns == 1 ? 0 : x.columns[e])];
                lists.keys.push_back(x.columns[e] * term.per_entry + f);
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
double squared_size(const SparseKernel::Term& term, const SparseView& x, Index row) {
    const Index columns = std::ssize(term.features) / term.per_entry;
    double square = 0;
    for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
        for (Index f = 0; f < term.per_entry; ++f) {
            const Feature& feature = term.features[f * columns + (columns == 1 ? 0 : x.columns[e])];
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
    std::ranges::stable_sort(entries, {}, &Entry::feature);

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
    for (const KernelTerm& term : kernel.impl().terms) {
        const bool alike = std::ranges::all_of(
            term.parts, [](const BasicKernel& part) { return part.scale.size() == 1 && part.period.size() == 1; });
        Matrix zero = backend.scratch_matrix(DType::float64, 1, alike ? 1 : cols);
        backend.fill(zero.mutable_view(), 0);
        TermGeometry geometry = geometry_of(backend, term, zero);
        if (geometry.features.empty()) geometry.features.resize(zero.cols());
        for (Feature& feature : geometry.features)
            feature.amplitude /= is_dot_product(term.family()) ? 1 : geometry.unit;
        const Index per_entry = std::ssize(geometry.features) / zero.cols();
        terms_.push_back({geometry.profile, term.factor, std::move(geometry.features), per_entry});
    }
}

Index SparseKernel::features_per_entry() const {
    return std::transform_reduce(terms_.begin(), terms_.end(), Index{0}, std::plus(), std::mem_fn(&Term::per_entry));
}

double SparseKernel::largest_value(const SparseView& x) const {
    const bool histograms =
        std::ranges::any_of(terms_, [](const Term& term) { return term.profile.metric == Metric::crossed; });
    double largest_square = 0;
    for (Index row = 0; row < x.rows(); ++row) {
        double square = 0;
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
            const double value = x.values(e, 0);
            require(std::isfinite(value), "X contains NaN or infinity, in the row with index {}", row);
            require(!histograms || value >= 0, "X has a negative entry, and the sentropic kernel is for histograms");
            square += value * value;
        }
        largest_square = std::max(largest_square, square);
        for (const Term& term : terms_) {
            // A distance is a difference of norms, and keeps only the digits that they leave it.
            constexpr double furthest_square = 1e9;
            require(term.profile.metric != Metric::squared || squared_size(term, x, row) <= furthest_square,
                    "the sparse row with index {} lies over 30,000 length scales from 0, where distances lose their "
                    "digits; scale its largest features",
                    row);
        }
    }
    double largest = 0;
    for (const Term& term : terms_) largest += term.factor * largest_value_of(term.profile, largest_square);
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
        placed.terms.clear();
        for (const SparseKernel::Term& term : kernel_->terms()) {
            HostLists host = list_by_point(term, x_, rows_);
            if (by_feature) host = list_by_feature(host);
            placed.terms.push_back({std::ssize(host.starts) - 1, upload(host.starts), upload(host.keys),
                                    upload(host.values), upload(host.features), upload(host.from_zero)});
        }
        backend.finish();  // Another thread's queue may read them next.
    });
    return placed.terms;
}

void SparsePoints::block(const Backend& backend, const SparsePoints& others, MutableMatrixView out) const {
    if (out.empty()) return;
    Matrix own = backend.scratch_matrix(DType::float64, out.rows(), out.cols());
    backend.fill(out, 0);
    for (std::size_t t = 0; const SparseKernel::Term& term : kernel_->terms()) {
        backend.blocks().sparse_block(term.profile, lists(backend, false)[t], others.lists(backend, true)[t],
                                      own.mutable_view());
        backend.add_scaled(own, term.factor, out);
        ++t;
    }
}

}  // namespace mercer
