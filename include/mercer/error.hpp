#pragma once

#include <stdexcept>

namespace mercer {

/// The base of every exception that Mercer throws. The library stays usable after any of them.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An option or an array that cannot be used as given.
class InvalidArgument : public Error {
public:
    using Error::Error;
};

/// A file that cannot be opened, read or written.
class FileError : public Error {
public:
    using Error::Error;
};

/// A file whose content is malformed, damaged or too new.
class FormatError : public Error {
public:
    using Error::Error;
};

/// A device that is missing or has failed.
class DeviceError : public Error {
public:
    using Error::Error;
};

/// A job that needs more memory than the device or `ContextOptions::max_memory` allows.
class OutOfMemory : public Error {
public:
    using Error::Error;
};

/// `ContextOptions::should_stop` asked for the work to end.
class Cancelled : public Error {
public:
    Cancelled() : Error("cancelled") {}
};

}  // namespace mercer
