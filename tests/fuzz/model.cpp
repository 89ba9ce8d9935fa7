// The model loader. The checksum is mended first, so that the fuzzer reaches what lies behind it.

#include <fmt/format.h>

#include <string>

#include "io/archive.hpp"
#include "io/json.hpp"
#include "io/stored_model.hpp"
#include "target.hpp"

void read_bytes(std::string_view bytes) {
    namespace io = mercer::io;
    std::string mended(bytes);
    try {
        const std::string checksum = fmt::format("crc32:{:08x}", io::Archive::parse(bytes).checksum("checksum"));
        if (const std::size_t at = mended.find("crc32:"); at != std::string::npos)
            mended.replace(at, checksum.size(), checksum);
    } catch (const io::Json::exception&) {
        mended = bytes;
    }
    io::parse_model(mended, "model");
}
