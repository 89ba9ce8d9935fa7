#pragma once

#include <span>

namespace mercer {

/// Reductions over rows that several ranks share. Every rank calls each one, and gets the result in place.
class Communicator {
public:
    virtual ~Communicator() = default;

    virtual void sum(std::span<double> values) const = 0;
    virtual void max(std::span<double> values) const = 0;
};

/// One process holds every row, so its partial results are the totals.
class SingleProcess final : public Communicator {
public:
    void sum(std::span<double> /*values*/) const override {}
    void max(std::span<double> /*values*/) const override {}
};

}  // namespace mercer
