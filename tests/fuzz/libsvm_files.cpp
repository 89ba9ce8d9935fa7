// LIBSVM's model and range files.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "estimators/libsvm/libsvm_model.hpp"
#include "io/libsvm/libsvm_ranges.hpp"
#include "target.hpp"

void read_bytes(std::string_view bytes) {
    static const int file = memfd_create("input", 0);
    if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) < 0) std::abort();
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    if (bytes.starts_with('s')) {
        mercer::io::read_libsvm_model(path);
    } else {
        mercer::io::read_libsvm_ranges(path);
    }
}
