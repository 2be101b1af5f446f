// Packages from conda-forge, through micromamba. Its own settings apply, such as a mirror.
#pragma once

#include "base/process/process.hpp"
#include "store/store.hpp"
#include "toolkit/package_sets.hpp"

namespace felloe::toolkit {

/// The one that $MAMBA_EXE names, or the one on PATH.
std::optional<fs::path> find_micromamba();
/// How to get it, for an Error's fix.
inline constexpr std::string_view how_to_get_micromamba =
    "put micromamba on PATH: it is one file, from "
    "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html";

/// The packages of a set, as tables of `name`, `version`, `url` and `sha256`, in the order to
/// install them. It installs nothing.
Value resolve(const PackageSet& set, const store::Store& store);

/// How packages are found: at their URLs, or by their hashes in this machine's mirror of the
/// channel.
enum class Lookup { url, channel };

/// The command that installs exactly `packages` into `draft`, to be moved to `prefix` afterwards.
/// It keeps its own files beside `draft`.
Command install_command(const Value& packages, Lookup lookup, const fs::path& draft,
                        const fs::path& prefix);

}  // namespace felloe::toolkit
