#include "base/lfs_pointer.hpp"

namespace felloe {

std::optional<Digest> read_lfs_pointer(const fs::path& file) {
  constexpr std::uint64_t shortest = 100;
  constexpr std::uint64_t longest = 1024;
  const FileStatus status = link_status(file).value_or(FileStatus());
  if (status.type != FileStatus::Type::file || status.size < shortest || status.size > longest) {
    return std::nullopt;
  }
  const std::string text = read_file(file);
  constexpr std::string_view label = "\noid sha256:";
  const std::size_t at = text.find(label);
  if (!text.starts_with("version https://") || at == std::string::npos) return std::nullopt;
  const Digest digest = text.substr(at + label.size(), 64);
  return is_digest(digest) ? std::optional(digest) : std::nullopt;
}

}  // namespace felloe
