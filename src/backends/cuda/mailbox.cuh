#pragma once

#include <cstdint>
#include <cstring>

namespace mercer::cuda {

/// Carries a number between the running blocks of one kernel. Each 32 bits travel in one word with the number of the
/// letter, which is not 0, so the reader sees for itself whether they have come, and neither side needs a fence.
template <class T>
struct Mailbox {
    static constexpr int word_count = sizeof(T) / sizeof(std::uint32_t);
    std::uint64_t words[word_count];

    __device__ void post(T value, std::uint32_t letter) {
        std::uint32_t parts[word_count];
        memcpy(parts, &value, sizeof(T));
#pragma unroll
        for (int i = 0; i < word_count; ++i) {
            asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(&words[i]),
                         "l"(std::uint64_t{letter} << 32 | parts[i]));
        }
    }

    /// What it holds now. Looking early hides the time that this takes.
    __device__ Mailbox look() const {
        Mailbox seen;
#pragma unroll
        for (int i = 0; i < word_count; ++i) {
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(seen.words[i]) : "l"(&words[i]));
        }
        return seen;
    }

    __device__ bool holds(std::uint32_t letter) const {
        return words[0] >> 32 == letter && words[word_count - 1] >> 32 == letter;
    }

    __device__ T value() const {
        std::uint32_t parts[word_count];
#pragma unroll
        for (int i = 0; i < word_count; ++i) parts[i] = static_cast<std::uint32_t>(words[i]);
        T result;
        memcpy(&result, parts, sizeof(T));
        return result;
    }

    __device__ T await(std::uint32_t letter) const {
        Mailbox seen = look();
        while (!seen.holds(letter)) seen = look();
        return seen.value();
    }
};

}  // namespace mercer::cuda
