#include <latch>
#include <map>
#include <set>

#include "random.hpp"
#include "zip/blocks.hpp"
#include "zip/faults.hpp"
#include "zip/member.hpp"
#include "zip/writer.hpp"

namespace felloe::zip {
namespace {

using Files = std::map<std::string, std::string>;

std::string zipped(const Files& files, Compression compression, int threads, std::size_t piece) {
  const TempFolder folder;
  const File file = File::create(folder.path() / "test.zip");
  Writer writer(file, compression, threads);
  for (const auto& one : files) {
    const std::string_view content = one.second;
    writer.deflate({.name = one.first, .size = content.size()}, [&](const ByteSink& sink) {
      for (std::size_t at = 0; at < content.size(); at += piece) sink(content.substr(at, piece));
    });
  }
  writer.finish();
  return file.read_all();
}

class ZipProperty : public PropertyTest {
 protected:
  Files files() {
    Files all{{"edge", bytes(chunk_size - 1 + up_to(2))}, {"empty", ""}};
    while (up_to(4) > 0) all[word(200)] = bytes(up_to(std::size_t{1} << up_to(21)));
    return all;
  }
  Compression compression() { return {static_cast<int>(up_to(9)), up_to(3) == 0}; }
};

TEST_P(ZipProperty, WhatIsWrittenReadsBackWithoutFaults) {
  const Files expected = files();
  MemorySource file("test.zip", zipped(expected, compression(), 2, 1 + up_to(mib)));
  const Archive archive(file);
  Files found;
  for (const Entry& entry : archive.entries()) found[entry.name] = read_member(archive, entry);
  EXPECT_TRUE(found == expected);
  EXPECT_TRUE(name_faults(archive).empty());
  EXPECT_TRUE(layout_faults(archive).empty());
}

TEST_P(ZipProperty, TheBytesDependOnNeitherThreadsNorPieces) {
  const Files input = files();
  const Compression chosen = compression();
  EXPECT_TRUE(zipped(input, chosen, 1, 1000) == zipped(input, chosen, 5, 3 * mib));
}

TEST_P(ZipProperty, AMemberReadsAtAnyOffsetInAnyOrder) {
  const std::string content = bytes(3 * mib + up_to(2 * mib));
  MemorySource file("test.zip", zipped({{"big", content}}, compression(), 2, mib));
  const Archive archive(file);
  MemberSource member(archive, archive.entries().front());
  for (int read = 0; read < 30; ++read) {
    const std::size_t at = up_to(content.size());
    const std::size_t count = up_to(std::min(content.size() - at, mib / 2));
    ASSERT_TRUE(member.read(at, count) == content.substr(at, count)) << at;
  }
  EXPECT_THROW(member.read(content.size(), 1), Error);
}

TEST_P(ZipProperty, AFlippedBitIsAnErrorOrHarmless) {
  const std::string content = bytes(5000);
  const std::string sound = zipped({{"a", content}}, compression(), 1, mib);
  for (int trial = 0; trial < 200; ++trial) {
    std::string harmed = sound;
    char& byte = harmed[up_to(harmed.size() - 1)];
    byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1U << up_to(7)));
    MemorySource file("test.zip", harmed);
    try {
      const Archive archive(file);
      EXPECT_EQ(read_member(archive, archive.entries().at(0)), content);
    } catch (const Error& error) {
      EXPECT_FALSE(error.first().fix.empty()) << error.what();
    }
  }
}

TEST_P(ZipProperty, TheLastBlockIsFoundBehindBlocksOfEveryKind) {
  for (int trial = 0; trial < 40; ++trial) {
    const std::string chunk =
        deflate_chunk(bytes(up_to(std::size_t{1} << up_to(18))), compression());
    const BitRange last = last_block(chunk + std::string(stream_end));
    EXPECT_EQ(last.begin, 8 * chunk.size());
    EXPECT_EQ(last.end, last.begin + 10);
    EXPECT_THROW(last_block(chunk), Error);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ZipProperty, testing::Range(0, 12));

// Each live thread has its codec's state at another address. A small input has a small hash table,
// in which an entry that depends on that address soon shows.
TEST(Deflate, DoesNotDependOnWhereItsStateIs) {
  constexpr int threads = 400;
  const std::string text = "abcdefghijklmnopq-cdefghijklmnop-" + std::string(90, 'z');
  std::vector<std::string> results(threads);
  std::latch all_alive(threads);
  parallel_for(threads, threads, [&](std::size_t index) {
    results[index] = deflate_chunk(text, {.fast = true});
    all_alive.arrive_and_wait();
  });
  EXPECT_EQ(std::set(results.begin(), results.end()).size(), 1);
}

TEST(ZipWriter, ForgetsACopyThatFails) {
  const TempFolder folder;
  const File file = File::create(folder.path() / "test.zip");
  Writer writer(file, {}, 1);
  const auto failing = [](const ByteSink& sink) {
    sink(std::string(mib, 'x'));
    throw Error("damaged");
  };
  EXPECT_THROW(writer.copy({.name = "a", .compressed_size = 2 * mib}, failing), Error);
  writer.deflate({.name = "a", .size = 1}, [](const ByteSink& sink) { sink("1"); });
  writer.finish();
  EXPECT_EQ(file.read_all(), zipped({{"a", "1"}}, {}, 1, 1));
}

TEST(ZipRecords, WideFieldsSurviveAndTheLocalHeaderKeepsItsLength) {
  for (const std::uint64_t size : {overflow32 - 1, overflow32, 5 * gib}) {
    Entry entry{.name = "big", .size = size, .offset = size};
    const std::size_t unfinished = local_header(entry).size();
    entry.compressed_size = size + size / 1000;
    EXPECT_EQ(local_header(entry).size(), unfinished);
    MemorySource file("header", central_header(entry));
    const Entry read = read_central_header(file, 0).entry;
    EXPECT_EQ(std::tie(read.size, read.compressed_size, read.offset),
              std::tie(entry.size, entry.compressed_size, entry.offset));
  }
}

}  // namespace
}  // namespace felloe::zip
