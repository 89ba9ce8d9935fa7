#include "interrupt.hpp"

#include <atomic>
#include <csignal>

#include "mercer/error.hpp"

namespace mercer::cli {
namespace {

std::atomic<int> received_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free);

void remember(int signal) { received_signal = signal; }

}  // namespace

void defer_interrupts() {
    for (const int signal : {SIGINT, SIGTERM}) {
        struct sigaction action = {};
        sigaction(signal, nullptr, &action);
        if (action.sa_handler == SIG_IGN) continue;  // As for a job in the background.
        action.sa_handler = remember;
        action.sa_flags = SA_RESETHAND | SA_RESTART;
        sigaction(signal, &action, nullptr);
    }
}

bool interrupted() { return received_signal != 0; }

void stop_if_interrupted() {
    if (interrupted()) throw Cancelled();
}

void raise_deferred_interrupt() {
    if (interrupted()) std::raise(received_signal);  // SA_RESETHAND has restored the default action.
}

}  // namespace mercer::cli
