// A package file is a header, the manifest, the blobs, and a checksum of all those.

#include "Manifest.h"

#include <array>
#include <cstring>

namespace rx {
namespace {

/// As in PNG's signature, the odd bytes reveal a copy that was made in text mode.
constexpr std::string_view kMagic = "\x89RXP\r\n\x1a\n";
constexpr uint64_t kBlobAlignment = 256;

/// Follows the magic. Later formats must keep `version` first.
struct Header {
  uint64_t version, manifestBytes, fileBytes;
};
constexpr size_t kManifestOffset = kMagic.size() + sizeof(Header);

std::string_view paddingAfter(uint64_t offset) {
  static constexpr std::array<char, kBlobAlignment> kZeros{};
  return {kZeros.data(), -offset % kBlobAlignment};
}

template <class T>
std::string_view bytesOfObject(const T &object) {
  return {reinterpret_cast<const char *>(&object), sizeof object};
}

/// Lays blobs out one after another, each content once.
struct BlobLayout {
  std::vector<std::string_view> pieces;
  uint64_t bytes = 0;
  std::map<std::string, std::pair<std::string_view, BlobPlace>> byDigest;

  BlobPlace place(std::string_view blob) {
    BlobPlace next{bytes, blob.size()};
    auto [entry, isNew] = byDigest.try_emplace(digestOf({&blob, 1}), blob, next);
    if (!isNew && entry->second.first == blob)
      return entry->second.second;
    for (std::string_view piece : {blob, paddingAfter(blob.size())}) {
      pieces.push_back(piece);
      bytes += piece.size();
    }
    return next;
  }
};

} // namespace

Result<> writePackage(StagedFiles &files, const Path &path, const Package &package) {
  BlobLayout blobs;
  std::string manifest =
      printManifest(package, [&](std::string_view blob) { return blobs.place(blob); });
  std::string_view padding = paddingAfter(kManifestOffset + manifest.size());
  Header header{kPackageVersion, manifest.size(),
                kManifestOffset + manifest.size() + padding.size() + blobs.bytes +
                    sizeof(uint64_t)};

  std::vector<std::string_view> pieces = {kMagic, bytesOfObject(header), manifest, padding};
  pieces.insert(pieces.end(), blobs.pieces.begin(), blobs.pieces.end());
  uint64_t checksum = checksumOf(pieces);
  pieces.push_back(bytesOfObject(checksum));
  return files.add(path, pieces);
}

bool looksLikePackage(const Bytes &file) { return file.view.starts_with(kMagic); }

Result<Package> parsePackage(const Bytes &file) {
  if (!looksLikePackage(file))
    return fail("it is not a package; make one with `rocm-graph compile`");
  auto damaged = [](const auto &...cause) {
    return fail("it is damaged: ", cause..., "; copy it again, or compile the model again");
  };
  if (file.view.size() < kManifestOffset + sizeof(uint64_t))
    return damaged("it is cut short");
  Header header{};
  std::memcpy(&header, file.view.data() + kMagic.size(), sizeof header);
  if (header.version != kPackageVersion)
    return fail("it has format version ", header.version, ", and this runtime reads version ",
                kPackageVersion, "; use the rocm-graph that wrote it, or compile the model again");
  if (header.fileBytes != file.view.size())
    return damaged("it has ", file.view.size(), " bytes, not ", header.fileBytes);

  std::string_view body = file.view.substr(0, file.view.size() - sizeof(uint64_t));
  uint64_t checksum = checksumOf({&body, 1});
  if (!file.view.ends_with(bytesOfObject(checksum)))
    return damaged("its checksum does not match");

  uint64_t manifestEnd = kManifestOffset + std::min<uint64_t>(header.manifestBytes, body.size());
  uint64_t dataOffset = manifestEnd + paddingAfter(manifestEnd).size();
  if (dataOffset > body.size())
    return damaged("its manifest runs past its end");
  Result<Package> package = parseManifest(body.substr(kManifestOffset, header.manifestBytes),
                                          file.slice(dataOffset, body.size() - dataOffset));
  if (!package)
    return damaged(package.error());
  if (Result<> valid = validatePackage(*package); !valid)
    return damaged(valid.error());
  return package;
}

Result<Package> readPackage(const Path &path) {
  Result<Package> package = parsePackage(RX_TRY(mapFile(path)));
  if (!package)
    return fail("cannot load '", path.string(), "': ", package.error());
  return package;
}

} // namespace rx
