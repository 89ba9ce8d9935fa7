#include "console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "mercer/error.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

constexpr int bar_cells = 30;
constexpr double seconds_between_frames = 0.1;

/// The length of the bar that the terminal's last line shows, or 0.
std::size_t shown_bar_length = 0;

void write_to_error(std::string_view text) {
    if (is_first_rank()) std::fwrite(text.data(), 1, text.size(), stderr);
}

void erase_bar() {
    if (shown_bar_length > 0) write_to_error(fmt::format("\r{:{}}\r", "", std::exchange(shown_bar_length, 0)));
}

}  // namespace

void print(std::string_view text) {
    if (!is_first_rank()) return;
    erase_bar();
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        throw FileError(fmt::format("standard output: cannot write: {}", std::generic_category().message(errno)));
    }
}

void print_message(std::string_view severity, std::string_view text) {
    erase_bar();
    write_to_error(fmt::format("mercer: {}: {}\n", severity, text));
}

void warn_all(std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) warn(warning);
}

ProgressDisplay::ProgressDisplay(bool verbose) : verbose_(verbose), terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressDisplay::operator()(const Progress& progress) {
    if (progress.stage != stage_) {
        stage_ = progress.stage;
        since_start_ = {};
        tenths_ = -1;
    }
    const double fraction = std::clamp(progress.fraction, 0.0, 1.0);
    const auto done_of = [fraction](int whole) { return static_cast<int>(fraction * whole); };
    if (verbose_ && done_of(10) > tenths_) {
        tenths_ = done_of(10);
        print_message(stage_, fmt::format("{}% after {:.1f} s", done_of(100), since_start_.seconds()));
    }
    if (!terminal_ || since_drawn_.seconds() < seconds_between_frames) return;
    since_drawn_ = {};
    const std::string bar = fmt::format("{} [{:<{}}] {:3}%  {:.0f} s", stage_, std::string(done_of(bar_cells), '#'),
                                        bar_cells, done_of(100), since_start_.seconds());
    shown_bar_length = std::max(shown_bar_length, bar.size());
    write_to_error(fmt::format("\r{:<{}}", bar, shown_bar_length));
}

}  // namespace mercer::cli
