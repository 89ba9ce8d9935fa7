#pragma once

#include "ops/density/density_ops.hpp"
#include "ops/svm/smo_ops.hpp"
#include "simulated_card/arguments.hpp"

// The GPU's operators for SVMs, densities, sparse grids and mean shift.

namespace mercer::simulated {

/// The CPU's cache of kernel values, which the solver must treat as a GPU's.
class GpuKernelValues final : public KernelValues {
public:
    GpuKernelValues(const KernelSource& source, std::unique_ptr<KernelValues> cpu)
        : KernelValues(source), cpu_(std::move(cpu)) {}

    int rounds_at_once() const override { return 4; }
    void fill_blocks(const DualBatch& batch) override { run(&KernelValues::fill_blocks, batch); }
    void update_gradient(const DualBatch& batch) override { run(&KernelValues::update_gradient, batch); }
    void subtract_product(const DualBatch& batch) override { run(&KernelValues::subtract_product, batch); }

private:
    void run(void (KernelValues::*method)(const DualBatch&), const DualBatch& batch) {
        const OnGpu gpu;
        use(batch);
        std::invoke(method, cpu_, batch);
    }

    std::unique_ptr<KernelValues> cpu_;
};

class GpuSmoOps final : public Forwarder<SmoOps> {
public:
    explicit GpuSmoOps(const Backend& backend) : Forwarder(backend.smo()), backend_(backend) {}

    int preferred_capacity(Index problems, bool stored) const override {
        return cpu.preferred_capacity(problems, stored);
    }
    Index problems_per_wave(const BatchShape& shape) const override { return cpu.problems_per_wave(shape); }
    bool storing_pays(const BatchShape& shape) const override { return cpu.storing_pays(shape); }
    double bytes_to_store(const BatchShape& shape) const override { return cpu.bytes_to_store(shape); }
    std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                               int capacity, Index budget) const override {
        const OnGpu gpu;
        const KernelSource inner{backend_, source.rows, source.segments, source.poll};
        return std::make_unique<GpuKernelValues>(source, cpu.store_values(inner, layouts, capacity, budget));
    }
    void measure(const DualBatch& batch) const override { launch(cpu, &SmoOps::measure, batch); }
    void select(const DualBatch& batch) const override { launch(cpu, &SmoOps::select, batch); }
    void optimise(const DualBatch& batch) const override { launch(cpu, &SmoOps::optimise, batch); }
    void list_coefficients(const DualBatch& batch, int piece, int pieces) const override {
        launch(cpu, &SmoOps::list_coefficients, batch, piece, pieces);
    }
    void add_up(const DualBatch& batch, DualSums* sums) const override { launch(cpu, &SmoOps::add_up, batch, sums); }

private:
    const Backend& backend_;
};

class GpuDensityOps final : public Forwarder<DensityOps> {
public:
    using Forwarder::Forwarder;

    std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const override {
        return launch(cpu, &DensityOps::take_logarithms, sums, least, offset, logs);
    }
    double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const override {
        return launch(cpu, &DensityOps::hermite_sum, values, count, rows, scale, order);
    }
};

class GpuBasisOps final : public Forwarder<BasisOps> {
public:
    using Forwarder::Forwarder;

    std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan, DType dtype) const override {
        return launch(cpu, &BasisOps::prepare, plan, dtype);
    }
    void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                  MutableMatrixView values) const override {
        require_blocks(values.rows() * values.cols());
        launch(cpu, &BasisOps::evaluate, basis, packed, coefficients, values);
    }
    void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                    MutableMatrixView sums) const override {
        require_blocks(values.rows() * values.cols());
        launch(cpu, &BasisOps::accumulate, basis, packed, values, factor, sums);
    }
};

class GpuShiftOps final : public Forwarder<ShiftOps> {
public:
    using Forwarder::Forwarder;

    Index advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const override {
        return launch(cpu, &ShiftOps::advance, climbers, active, sums, still_active);
    }
    void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const override {
        require_blocks(rows.count);
        launch(cpu, &ShiftOps::ranked_distances, points, rows, rank, distances);
    }
    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override {
        require_blocks(pixels.count);
        launch(cpu, &ShiftOps::find_modes, image, window, pixels, modes);
    }
};

}  // namespace mercer::simulated
