#pragma once

// While input is read, Ctrl-C simply ends the program. After that it asks the work to stop, so that no output is
// left half written. A second Ctrl-C does not wait.

namespace mercer::cli {

/// From now on, SIGINT and SIGTERM only make `interrupted` true.
void defer_interrupts();

bool interrupted();

/// Throws `Cancelled` if a signal has come.
void stop_if_interrupted();

/// Dies of the signal that came, which tells a calling script to stop too.
void raise_deferred_interrupt();

}  // namespace mercer::cli
