// Keeping a store to its size without measuring it in every run.
//
//     v1/limit   the size that its users have chosen
//     v1/size/   empty files: measured-BYTES-ID from the last measurement, and added-BYTES-ID from
//                each process that has stored something since
//
// The limit lies in the store so that all who share it agree. Each process writes a file of its own
// because appending to one file is not safe on NFS.
#pragma once

#include "store/store.hpp"

namespace felloe::store {

inline constexpr std::uint64_t usual_limit = std::uint64_t{50} << 30U;
inline constexpr std::uint64_t no_limit = UINT64_MAX;

/// A size, or "none".
std::optional<std::uint64_t> parse_limit(std::string_view text);
/// Nothing if none was chosen. Throws an Error if the file holds something else.
std::optional<std::uint64_t> chosen_limit(const Store& store);
/// Throws an Error unless `parse_limit` takes the text.
void choose_limit(const Store& store, std::string_view text);

/// For what enters the cache's folder in another way than through the object.
void note_growth(const Store& store, std::uint64_t bytes);

/// Notes what was put through this object. If the store may have outgrown `limit`, measures it and
/// removes what was used least recently, but nothing that was used since the object was made.
/// Returns whether it measured; while another process is at it, it does not. With
/// `tools_ran`, other programs may have added any amount.
bool keep_to_size(const Store& store, std::uint64_t limit, bool tools_ran = false);

}  // namespace felloe::store
