// The model loader. The checksum is fixed first, so that the fuzzer reaches what lies behind it.

#include <fmt/format.h>

#include <string>

#include "estimators/model_file.hpp"
#include "io/archive/archive.hpp"
#include "io/archive/json.hpp"
#include "target.hpp"

void read_bytes(std::string_view bytes) {
    namespace io = mercer::io;
    std::string fixed(bytes);
    try {
        const std::string checksum = fmt::format("crc32:{:08x}", io::Archive::parse(bytes).checksum("checksum"));
        if (const std::size_t at = fixed.find("crc32:"); at != std::string::npos)
            fixed.replace(at, checksum.size(), checksum);
    } catch (const io::Json::exception&) {
        fixed = bytes;
    }
    mercer::estimators::parse_model(fixed, "model");
}
