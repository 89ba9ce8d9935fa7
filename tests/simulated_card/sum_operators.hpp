#pragma once

#include "ops/approximate/gauss_transform_ops.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/device/dense_ops.hpp"
#include "ops/regression/loss_ops.hpp"
#include "simulated_card/arguments.hpp"

// The GPU's operators for kernel sums and dense algebra.

namespace mercer::simulated {

class GpuKernelOps final : public Forwarder<KernelOps> {
public:
    using Forwarder::Forwarder;

    std::vector<double> column_means(MatrixView points) const override {
        return launch(cpu, &KernelOps::column_means, points);
    }
    Spread spread(MatrixView points, const double* centre) const override {
        return launch(cpu, &KernelOps::spread, points, centre);
    }
    ProductErrors product_errors(DType dtype, Index dims) const override { return cpu.product_errors(dtype, dims); }
    bool can_split(DType dtype) const override { return cpu.can_split(dtype); }
    bool mutual_sums_pay(const KernelPlan& plan) const override { return cpu.mutual_sums_pay(plan); }
    bool stored_blocks_pay(DType dtype, Index columns) const override { return cpu.stored_blocks_pay(dtype, columns); }
    Index bytes_per_point(DType dtype, Index dims, Index columns) const override {
        return cpu.bytes_per_point(dtype, dims, columns);
    }
    PackedPoints pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const override {
        PackedPoints packed = launch(cpu, &KernelOps::pack, plan, points, rows);
        packed.coordinates = adopt(packed.coordinates);
        return packed;
    }
    void add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources, MatrixView weights,
                  MutableMatrixView out, TileLists lists) const override {
        launch(cpu, &KernelOps::add_sums, plan, targets, sources, weights, out, lists);
    }
    void add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const override {
        require_blocks(a.points.count * b.points.count);
        launch(cpu, &KernelOps::add_mutual_sums, plan, a, b);
    }
    void add_log_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                      MatrixView weights, MutableMatrixView out) const override {
        launch(cpu, &KernelOps::add_log_sums, plan, targets, sources, weights, out);
    }
    void add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                       MatrixView weights, MatrixView cofactors, MutableMatrixView out) const override {
        launch(cpu, &KernelOps::add_gradients, plan, targets, sources, weights, cofactors, out);
    }
    void block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
               MutableMatrixView out) const override {
        launch(cpu, &KernelOps::block, plan, a, b, out);
    }
};

class GpuBlockOps final : public Forwarder<BlockOps> {
public:
    using Forwarder::Forwarder;

    void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                      MutableMatrixView out) const override {
        require_blocks(out.rows());
        launch(cpu, &BlockOps::sparse_block, profile, a, b, out);
    }
    void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const override {
        launch(cpu, &BlockOps::add_weighted_rows, values, weights, out);
    }
};

class GpuSpatialOps final : public Forwarder<SpatialOps> {
public:
    using Forwarder::Forwarder;

    SortingCost cost() const override { return cpu.cost(); }
    void sort(const HilbertCurve& curve, MatrixView points, Index* order,
              const std::function<void()>& poll) const override {
        launch(cpu, &SpatialOps::sort, curve, points, order, poll);
    }
    std::vector<Extent> extents(MatrixView values, Index run) const override {
        return launch(cpu, &SpatialOps::extents, values, run);
    }
};

class GpuGaussTransformOps final : public Forwarder<GaussTransformOps> {
public:
    using Forwarder::Forwarder;

    GaussTransformCost cost() const override { return cpu.cost(); }
    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override {
        require_blocks(points.rows());
        launch(cpu, &GaussTransformOps::spread, grid, points, weights, mass, nodes);
    }
    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override {
        launch(cpu, &GaussTransformOps::collect, grid, nodes, points, factor, sums);
    }
};

class GpuDenseOps final : public Forwarder<DenseOps> {
public:
    using Forwarder::Forwarder;

    void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const override {
        launch(cpu, &DenseOps::column_dots, a, b, out);
    }
    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override {
        if (!out.empty() && out.cols() == 1 && a.cols() > 1 && b.row_stride() == 0)
            fail("cuBLAS refuses a stride of 0");
        launch(cpu, &DenseOps::multiply, factor, a, b, keep, out);
    }
    void add_gram(double factor, MatrixView a, MutableMatrixView out) const override {
        launch(cpu, &DenseOps::add_gram, factor, a, out);
    }
    bool factorise(MutableMatrixView matrix) const override { return launch(cpu, &DenseOps::factorise, matrix); }
    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const override {
        launch(cpu, &DenseOps::solve_triangular, lower, transpose, x);
    }
    Index panel_width() const override { return cpu.panel_width(); }
};

class GpuLossOps final : public Forwarder<LossOps> {
public:
    using Forwarder::Forwarder;

    double weigh_by_derivatives(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                                MutableMatrixView derivatives) const override {
        return launch(cpu, &LossOps::weigh_by_derivatives, profile, a, b, weights, derivatives);
    }
    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* derivatives) const override {
        launch(cpu, &LossOps::rank_losses, scores, partners, rows, losses, derivatives);
    }
};

}  // namespace mercer::simulated
