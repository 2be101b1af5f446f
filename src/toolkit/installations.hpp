// The toolkits in the cache: CUDA, compilers and Pythons.
//
// Each is made aside and arrives by rename, so a folder that exists is whole, and it never changes.
// Its name ends in a digest of its packages, which is therefore all that a key has to hold of it.
#pragma once

#include "store/cache_area.hpp"
#include "toolkit/conda.hpp"

namespace felloe::toolkit {

struct Installation {
  fs::path folder;
  Value packages;  ///< As `resolve` gives them.

  /// The same in every cache that has these packages.
  std::string identity() const { return folder.filename(); }
  Value to_value() const { return Value::table({{"folder", folder}, {"packages", packages}}); }
  static Installation from_value(const Value& value);
};

/// Runs an installer, and throws an Error if it fails.
using Run = std::function<void(const Command&)>;

/// An installation on its way in.
struct Draft {
  Value packages;
  fs::path folder;  ///< It does not exist at first. What is put beside it is removed afterwards.
  fs::path prefix;  ///< Where it will be.
  Run run;
};

/// How to get one kind of installation.
struct Supply {
  std::string name;
  std::function<Value()> resolve;
  std::function<void(const Draft&)> fill;
};

/// `adapt` changes what micromamba has installed.
Supply conda_supply(const PackageSet& set, const store::Store& store,
                    std::function<void(const Draft&)> adapt);

/// Whatever it returns stays in the cache for as long as `in_use` lives.
struct Installations {
  const store::Store& store;
  store::FoldersInUse& in_use;

  /// The one with the packages `pins`; if that is null, the earliest of this name.
  std::optional<Installation> find(const std::string& name, const Value& pins) const;
  /// Like `find`, but installs what is missing, or waits for whoever is doing so.
  Installation install(const Supply& supply, const Value& pins, const Run& run) const;
};

/// A symlink that stays true when the folder that holds both is moved.
void link_relative(const fs::path& target, const fs::path& link);

}  // namespace felloe::toolkit
