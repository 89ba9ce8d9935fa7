#include "io/file_test.hpp"

namespace mercer::io_test {
namespace {

using namespace std::string_literals;
using IdxReader = FileTest;

/// Three images of 1 × 2 bytes, and their labels.
std::string images() { return "\0\0\x08\x03\0\0\0\x03\0\0\0\x01\0\0\0\x02"s + "\x00\xFF\x33\x66\xFF\x00"s; }
std::string labels() { return "\0\0\x08\x01\0\0\0\x03\x07\x00\xC8"s; }

TEST_F(IdxReader, ScalesBytesAndFindsTheSiblingLabels) {
    write(labels(), "train-labels-idx1-ubyte");
    for (const std::string name : {"train-images-idx3-ubyte", "train-images-idx3-ubyte.gz"}) {
        const Table table = read_table(write(images(), name));
        EXPECT_EQ(rows_of(table.x), (Rows{{0, 1}, {0.2F, 0.4F}, {1, 0}}));
        EXPECT_EQ(table.x.dtype(), DType::float32);
        EXPECT_THAT(table.y, ElementsAre(7, 0, 200));
    }
}

TEST_F(IdxReader, TakesNamedLabelsAPrecisionAndARowLimit) {
    const Table table = read(images(), {.dtype = DType::float64, .labels = write(labels(), "answers"), .max_rows = 2});
    EXPECT_EQ(rows_of(table.x), (Rows{{0, 1}, {0.2, 0.4}}));
    EXPECT_THAT(table.y, ElementsAre(7, 0));
}

TEST_F(IdxReader, NeedsLabelsOnlyForTraining) {
    EXPECT_THAT(refusal<FileError>(images()), HasSubstr("--labels"));
    EXPECT_THAT(read(images(), {.like = read(images(), {.has_target = false}).encoding}).y, IsEmpty());
}

TEST_F(IdxReader, ReadsOtherTypesBigEndianAndUnscaled) {
    const auto value = [&](char type, const std::string& bytes) {
        return read("\0\0"s + type + "\x02\0\0\0\x01\0\0\0\x01"s + bytes, {.has_target = false}).x(0, 0);
    };
    EXPECT_EQ(value('\x09', "\xFE"), -2);
    EXPECT_EQ(value('\x0B', "\x01\x02"), 258);
    EXPECT_EQ(value('\x0C', "\xFF\xFF\xFE\x00"s), -512);
    EXPECT_EQ(value('\x0D', "\x3F\xC0\0\0"s), 1.5);
    EXPECT_EQ(value('\x0E', "\xC0\x04\0\0\0\0\0\0"s), -2.5);
    EXPECT_THAT([&] { value('\x0D', "\x7F\xC0\0\0"s); }, ThrowsMessage<FormatError>(HasSubstr("not a finite number")));
}

TEST_F(IdxReader, RefusesFilesThatDoNotAddUp) {
    EXPECT_THAT(refusal(images().substr(0, 20), {.has_target = false}),
                HasSubstr("promises 6 bytes of data, and 4 follow"));
    EXPECT_THAT(refusal(images().substr(0, 10)), HasSubstr("cut short"));
    EXPECT_THAT(refusal("\0\0\x08\x03"s + std::string(12, '\xFF')), HasSubstr("and 0 follow"));
    EXPECT_THAT(refusal(labels()), HasSubstr("holds labels"));
    EXPECT_THAT(refusal(images(), {.labels = write("\0\0\x08\x01\0\0\0\x01\x07"s, "answers")}),
                HasSubstr("one label for each of 3 images"));
}

}  // namespace
}  // namespace mercer::io_test
