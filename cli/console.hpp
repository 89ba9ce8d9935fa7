#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "mercer/context.hpp"

// Results go to standard output, and everything else to standard error. Only rank 0 prints.

namespace mercer::cli {

/// Throws `FileError` if standard output does not take the text.
void print(std::string_view text);

/// One line, after erasing any progress bar.
void print_message(std::string_view severity, std::string_view text);
inline void warn(std::string_view text) { print_message("warning", text); }
void warn_all(std::span<const std::string> warnings);

class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

/// A bar on a terminal. Elsewhere it is silent, or if `verbose` prints a line for each tenth of a stage.
class ProgressDisplay {
public:
    explicit ProgressDisplay(bool verbose);
    void operator()(const Progress& progress);

private:
    bool verbose_;
    bool terminal_;
    std::string stage_;
    Stopwatch since_start_;
    Stopwatch since_drawn_;
    int tenths_ = -1;
};

}  // namespace mercer::cli
