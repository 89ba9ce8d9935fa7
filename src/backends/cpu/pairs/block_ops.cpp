#include "ops/pairs/block_ops.hpp"

#include <algorithm>
#include <vector>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/svm/smo_loops.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

class CpuBlockOps final : public BlockOps {
public:
    explicit CpuBlockOps(int threads) : threads_(threads) {}

    void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                      MutableMatrixView out) const override {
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
            with_any_profile(profile, [&](auto phi) {
                for (Index j = 0; j < out.cols(); ++j)
                    row[j] = sparse_value(phi, row[j], a.from_zero[i], b.from_zero[j]);
            });
        });
    }

    void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const override {
        constexpr Index run = 512;
        parallel_ranges(threads_, values.cols(), run, [&](Range columns) {
            std::vector<const void*> rows(values.rows());
            std::vector<double> column_weights(values.rows());
            for (Index i = 0; i < values.rows(); ++i)
                rows[i] = values.row_range(i, 1).col_range(columns.first, 1).data();
            for (Index r = 0; r < weights.cols(); ++r) {
                for (Index i = 0; i < values.rows(); ++i) column_weights[i] = weights(i, r);
                std::array<double, run> sums{};
                cpu::add_weighted_rows(values.dtype(), rows, column_weights.data(), {0, columns.count}, sums.data());
                for (Index j = 0; j < columns.count; ++j) out.at<double>(columns.first + j, r) += sums[j];
            }
        });
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const BlockOps> make_block_ops(int threads) { return std::make_shared<const CpuBlockOps>(threads); }

}  // namespace mercer::cpu
