#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace mercer::cuda {

/// Carries numbers between the running blocks of one kernel. A number's lowest bit is replaced by a flag that
/// alternates, starting at 1, so the reader can poll for a new number and neither side needs a fence. A box starts as
/// zeros, and the writer must know that one number (a letter) was read before it posts the next.
template <class T>
class Mailbox {
public:
    using Letter = std::conditional_t<sizeof(T) == sizeof(float), std::uint32_t, std::uint64_t>;

    __device__ void post(T value, Letter mark) {
        Letter letter;
        memcpy(&letter, &value, sizeof(T));
        letter = (letter & ~Letter{1}) | mark;
        if constexpr (sizeof(T) == sizeof(float)) {
            asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(&letter_), "r"(letter));
        } else {
            asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(&letter_), "l"(letter));
        }
    }

    __device__ Letter look() const {
        Letter letter;
        if constexpr (sizeof(T) == sizeof(float)) {
            asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(letter) : "l"(&letter_));
        } else {
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(letter) : "l"(&letter_));
        }
        return letter;
    }

    __device__ static bool is_old(Letter letter, Letter mark) { return ((letter ^ mark) & 1) != 0; }

    __device__ static T value_of(Letter letter) {
        letter &= ~Letter{1};
        T value;
        memcpy(&value, &letter, sizeof(T));
        return value;
    }

    __device__ T await(Letter mark) const {
        Letter letter = look();
        while (is_old(letter, mark)) letter = look();
        return value_of(letter);
    }

private:
    Letter letter_;
};

}  // namespace mercer::cuda
