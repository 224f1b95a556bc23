#include "Testing.h"
#include "rx/Support/Npy.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>

using namespace rx;
using namespace std::string_literals;

namespace {

std::string npyFile(const std::string &header, const std::string &data, int version = 1) {
  std::string length(version == 1 ? 2 : 4, 0);
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + static_cast<char>(version) + '\0' + length + header + data;
}

std::string headerOf(const char *type, const char *shape, const char *columnMajor = "False") {
  return toText("{'descr': ", type, ", 'fortran_order': ", columnMajor, ", 'shape': ", shape,
                ", }\n");
}

Result<HostTensor> parse(std::string file) { return parseNpy(Bytes::own(std::move(file))); }

TEST(ElementType, NarrowFloatsRoundToNearestEven) {
  EXPECT_EQ(tensorOf("float16", {3}, {1, 2049, 2051}).data.view, "\x00\x3c\x00\x68\x02\x68"s);
  EXPECT_EQ(valuesOf(tensorOf("bfloat16", {2}, {257, 259})), (Values{256, 260}));
  EXPECT_TRUE(std::isnan(tensorOf("bfloat16", {}, {NAN}).at(0)));
}

TEST(ElementType, NarrowFormatsPackFromTheLowestBits) {
  EXPECT_EQ(tensorOf("int4", {3}, {1, -2, 7}).data.view, "\xe1\x07");
  EXPECT_EQ(tensorOf("uint2", {5}, {0, 1, 2, 3, 1}).data.view, "\xe4\x01");
  HostTensor sixes = tensorOf("float6_e2m3fn", {3}, {0.125, -7.5, 1});
  EXPECT_EQ(sixes.data.view, "\xc1\x8f\x00"s);
  EXPECT_EQ(valuesOf(sixes), (Values{0.125, -7.5, 1}));
}

TEST(ElementType, NarrowFormatsRoundAndSaturate) {
  EXPECT_EQ(valuesOf(tensorOf("float8_e4m3fn", {4}, {17, 19, -1000, 0x1.8p-9})),
            (Values{16, 20, -448, 0x1p-8}));
  EXPECT_EQ(tensorOf("float8_e5m2fnuz", {2}, {-1e-9, 1e9}).data.view, "\x00\x7f"s);
  EXPECT_EQ(valuesOf(tensorOf("float8_e8m0fnu", {3}, {0, 1.4, 1.5})), (Values{0x1p-127, 1, 2}));
}

TEST(ElementType, LargeIntegersAreExact) {
  EXPECT_EQ(tensorOf("uint64", {}, {UINT64_MAX}).data.view, std::string(8, '\xff'));
  EXPECT_NE(tensorOf("int64", {}, {INT64_MAX}).at(0), tensorOf("int64", {}, {INT64_MAX - 1}).at(0));
}

TEST(Npy, ReadsEveryVersion) {
  for (int version : {1, 2, 3}) {
    auto tensor = parse(npyFile(headerOf("'<i2'", "(2,)"), "\x01\x02\xff\xff", version));
    ASSERT_TRUE(succeeds(tensor));
    EXPECT_EQ(toText(tensor->type), "int16[2]");
    EXPECT_EQ(valuesOf(*tensor), (Values{0x201, -1}));
  }
}

TEST(Npy, ReadsBigEndian) {
  auto tensor = parse(npyFile(headerOf("'>f4'", "(2,)"), "\x3f\x80\0\0\xc0\x20\0\0"s));
  ASSERT_TRUE(succeeds(tensor));
  EXPECT_EQ(valuesOf(*tensor), (Values{1, -2.5}));
}

TEST(Npy, ReadsFortranOrder) {
  auto tensor =
      parse(npyFile(headerOf("'|u1'", "(2, 3, 2)", "True"), "\0\1\2\3\4\5\6\7\10\11\12\13"s));
  ASSERT_TRUE(succeeds(tensor));
  EXPECT_EQ(valuesOf(*tensor), (Values{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
}

TEST(Npy, ReadsHeadersThatOtherWritersSpell) {
  auto tensor = parse(npyFile(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "\7\11"));
  ASSERT_TRUE(succeeds(tensor));
  EXPECT_EQ(toText(tensor->type), "uint8[1, 2]");
}

TEST(Npy, SaysWhyItRefuses) {
  EXPECT_TRUE(failsWith(parse("1,2,3\n"), "not a .npy file"));
  EXPECT_TRUE(failsWith(parse("PK\3\4"), ".npz"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'<f4'", "()"), "1234", 4)), "version 4"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'<c8'", "()"), "12345678")), "'<c8'"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'|O'", "()"), "")), "'|O'"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'|b2'", "()"), "12")), "'|b2'"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("[('a', '<f4')]", "()"), "1234")), "records"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'|u1'", "(-1,)"), "")), "impossible"));
  EXPECT_TRUE(
      failsWith(parse(npyFile(headerOf("'|u1'", "(4294967296, 4294967296)"), "")), "impossible"));
  EXPECT_TRUE(failsWith(parse(npyFile(headerOf("'|u1'", "(2,)"), "123")), "1 bytes after"));
  EXPECT_TRUE(failsWith(parse(npyFile("{'descr': '|u1', 'shape': ()}", "1")), "header"));
}

TEST(Npy, RefusesEveryTruncation) {
  std::string file = npyFile(headerOf("'<f4'", "(2,)"), "12345678");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_FALSE(parse(file.substr(0, size))) << size;
}

TEST(Npy, DamagedHeadersNeverGiveATensorOfTheWrongSize) {
  std::mt19937 generator(1);
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string file = npyFile(headerOf("'>i2'", "(2, 3)", "True"), "123456789012");
    file[generator() % file.size()] = static_cast<char>(generator());
    if (auto tensor = parse(file)) {
      ++accepted;
      EXPECT_EQ(tensor->type.bytes(), std::ssize(tensor->data.view));
    }
  }
  EXPECT_GT(accepted, 0);
}

TEST(Npy, WritesWhatItReads) {
  TemporaryFolder folder;
  for (const HostTensor &tensor :
       {tensorOf("float32", {2, 1}, {1.5, -2}), tensorOf("bool", {2}, {1, 0}),
        tensorOf("bfloat16", {}, {3}), tensorOf("uint64", {0, 4}, {})}) {
    StagedFiles files;
    ASSERT_TRUE(succeeds(writeNpy(files, folder.path / "t.npy", tensor)));
    ASSERT_TRUE(succeeds(files.commit()));
    auto read = readNpy(folder.path / "t.npy");
    ASSERT_TRUE(succeeds(read));
    EXPECT_EQ(read->type, tensor.type);
    EXPECT_EQ(read->data.view, tensor.data.view);
    EXPECT_EQ((file_size(folder.path / "t.npy") - tensor.data.view.size()) % 64, 0u);
  }
}

TEST(StagedFiles, LeavesNothingUnlessCommitted) {
  TemporaryFolder folder;
  {
    StagedFiles files;
    ASSERT_TRUE(succeeds(files.add(folder.path / "a", "text")));
    EXPECT_TRUE(failsWith(files.add(folder.path / "missing" / "b", "text"), "missing/b"));
  }
  EXPECT_TRUE(is_empty(folder.path));
}

Result<> writeAll(std::span<const Path> paths, std::string_view contents) {
  StagedFiles files;
  for (const Path &path : paths)
    RX_TRY(files.add(path, contents));
  return files.commit();
}

std::string contentsOf(const Path &path) { return std::string(mapFile(path).value().view); }

TEST(StagedFiles, PutsEarlierFilesBackIfALaterOneFails) {
  TemporaryFolder folder;
  std::array paths = {folder.path / "a", folder.path / "b", folder.path / std::string(300, 'c')};
  ASSERT_TRUE(succeeds(writeAll(std::span(paths).first(1), "old")));
  EXPECT_TRUE(failsWith(writeAll(paths, "new"), "too long"));
  EXPECT_EQ(contentsOf(paths[0]), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
}

TEST(StagedFiles, AKillLeavesNoMixOfOldAndNew) {
  TemporaryFolder folder;
  std::vector<Path> paths;
  while (paths.size() < 500)
    paths.push_back(folder.path / toText(paths.size()));
  // It ends when the writer and all that it started have.
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  pid_t writer = fork();
  if (writer == 0)
    _exit(writeAll(paths, "new") ? 0 : 1);
  close(ends[1]);
  while (!exists(paths.front()))
    ASSERT_TRUE(waitpid(writer, nullptr, WNOHANG) == 0 || exists(paths.front()));
  if (waitpid(writer, nullptr, WNOHANG) == 0)
    kill(writer, SIGKILL);
  char none = 0;
  EXPECT_EQ(read(ends[0], &none, 1), 0);
  EXPECT_TRUE(exists(paths.back()));
}

TEST(StagedFiles, APrivateFileStaysPrivate) {
  using std::filesystem::perms;
  TemporaryFolder folder;
  Path path = folder.path / "a";
  ASSERT_TRUE(succeeds(writeAll({&path, 1}, "old")));
  permissions(path, perms::owner_read | perms::owner_write);
  ASSERT_TRUE(succeeds(writeAll({&path, 1}, "new")));
  EXPECT_EQ(status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST(StagedFiles, ReplacesOnlyRegularFiles) {
  TemporaryFolder folder;
  EXPECT_TRUE(failsWith(StagedFiles().add(folder.path, "text"), "not a regular file"));
  EXPECT_TRUE(failsWith(mapFile(folder.path), "not a regular file"));
}

} // namespace
