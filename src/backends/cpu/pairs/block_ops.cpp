#include "backends/cpu/pairs/block_ops.hpp"

#include <algorithm>
#include <vector>

#include "backends/cpu/svm/smo_loops.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {

void CpuBlockOps::sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                               MutableMatrixView out) const {
    const Metric metric = profile.metric;
    parallel_for(threads_, out.rows(), [&](Index i) {
        double* row = &out.at<double>(i, 0);
        std::fill_n(row, out.cols(), 0);
        for (Index e = a.starts[i]; e < a.starts[i + 1]; ++e) {
            const double value = a.values[e];
            const Range partners = b.partners(metric, a.keys[e]);
            for (Index p = partners.first; p < partners.end(); ++p)
                row[b.keys[p]] += shared_term(metric, value, b.values[p]);
        }
        with_any_curve(profile, [&](auto curve) {
            for (Index j = 0; j < out.cols(); ++j) row[j] = sparse_value(curve, row[j], a.from_zero[i], b.from_zero[j]);
        });
    });
}

void CpuBlockOps::add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const {
    constexpr Index run = 512;
    parallel_ranges(threads_, values.cols(), run, [&](Range columns) {
        std::vector<const void*> rows(values.rows());
        std::vector<double> own(values.rows());
        for (Index i = 0; i < values.rows(); ++i) rows[i] = values.row_range(i, 1).col_range(columns.first, 1).data();
        for (Index r = 0; r < weights.cols(); ++r) {
            for (Index i = 0; i < values.rows(); ++i) own[i] = weights(i, r);
            std::array<double, run> sums{};
            cpu::add_weighted_rows(values.dtype(), rows, own.data(), {0, columns.count}, sums.data());
            for (Index j = 0; j < columns.count; ++j) out.at<double>(columns.first + j, r) += sums[j];
        }
    });
}

void CpuBlockOps::multiply_values(MatrixView from, MutableMatrixView to) const {
    with_type(from.dtype(), [&]<class From>(From) {
        with_type(to.dtype(), [&]<class To>(To) {
            const From* factors = &from.at<From>(0, 0);
            To* values = &to.at<To>(0, 0);
            parallel_ranges(threads_, to.rows() * to.cols(), rows_per_task(1), [&](Range run) {
                for (Index e = run.first; e < run.end(); ++e) values[e] *= factors[e];
            });
        });
    });
}

void CpuBlockOps::add_log_sums_of_products(const PlainFactor* factors, Index count, double scale, MatrixView weights,
                                           MutableMatrixView out) const {
    parallel_for(threads_, out.rows() * out.cols(), [&](Index e) {
        const Index j = e / out.cols();
        const Index r = e % out.cols();
        const double sum =
            log_add(out(j, r), std::log(scale) + log_sum_of_products(factors, count, weights, r, j, 0, 1));
        with_type(out.dtype(), [&]<class T>(T) { out.at<T>(j, r) = static_cast<T>(sum); });
    });
}

}  // namespace mercer::cpu
