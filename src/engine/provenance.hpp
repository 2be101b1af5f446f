// Where exported files came from, as an in-toto statement with a SLSA v1 predicate.
#pragma once

#include "pipeline/plan.hpp"
#include "store/tree.hpp"
#include "worker/result.hpp"

namespace felloe::engine {

inline constexpr std::string_view provenance_suffix = ".provenance.json";

/// In a hidden folder, so that `twine upload wheelhouse/*` still gets only wheels.
fs::path provenance_path(const fs::path& export_folder, const pipeline::Job& job);

class Provenance {
 public:
  explicit Provenance(const pipeline::Plan& plan) : plan_(plan) {}

  /// `files` are the job's outputs, hashed.
  void write(const pipeline::Job& job, const worker::Result& result, const store::Tree& files,
             const fs::path& export_folder);

 private:
  const pipeline::Plan& plan_;
  std::optional<Value> checkout_;  ///< Asked of git when it is first needed.
};

}  // namespace felloe::engine
