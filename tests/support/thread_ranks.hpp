#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <thread>

#include "mercer/context.hpp"

namespace mercer {

inline constexpr int rank_count = 3;

/// Where threads that play ranks leave their bytes for each other.
struct Board {
    std::barrier<> meeting{rank_count};
    std::array<std::span<const std::byte>, rank_count> posts;
};

class ThreadTransport final : public Transport {
public:
    ThreadTransport(Board& board, int rank) : board_(board), rank_(rank) {}

    int rank() const override { return rank_; }
    int size() const override { return rank_count; }
    int local_rank() const override { return rank_; }
    int local_size() const override { return rank_count; }

    void all_gather(std::span<const std::byte> local, std::span<const std::int64_t> sizes,
                    std::span<std::byte> all) const override {
        EXPECT_EQ(std::ssize(local), sizes[rank_]);
        board_.posts[rank_] = local;
        board_.meeting.arrive_and_wait();
        for (auto next = all.begin(); const auto post : board_.posts) next = std::ranges::copy(post, next).out;
        board_.meeting.arrive_and_wait();
    }

    void sum(std::span<double> values) const override {
        std::vector<double> all(rank_count * values.size());
        all_gather(std::as_bytes(values), std::vector<std::int64_t>(rank_count, values.size_bytes()),
                   std::as_writable_bytes(std::span(all)));
        std::ranges::fill(values, 0);
        for (std::size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
    }

private:
    Board& board_;
    int rank_;
};

inline void on_every_rank(const std::function<void(const std::shared_ptr<const Transport>&)>& work) {
    Board board;
    std::array<std::jthread, rank_count> threads;
    for (int rank = 0; rank < rank_count; ++rank)
        threads[rank] = std::jthread([&, rank] { work(std::make_shared<const ThreadTransport>(board, rank)); });
}

}  // namespace mercer
