// Where exported files came from, as an in-toto statement with a SLSA v1 predicate.
#pragma once

#include <map>

#include "pipeline/plan.hpp"
#include "worker/cache/sources.hpp"
#include "worker/result.hpp"

namespace felloe::engine {

inline constexpr std::string_view provenance_suffix = ".provenance.json";

class Provenance {
 public:
  explicit Provenance(const pipeline::Plan& plan) : plan_(plan) {}

  /// Brings the job's record up to date. It lies in a hidden folder, so that
  /// `twine upload wheelhouse/*` still gets only wheels.
  void write(const pipeline::Job& job, const worker::Result& result,
             const std::map<std::string, Digest>& files, const fs::path& export_folder,
             const worker::Exclusions& exclusions);

  /// Before an export under other params: the present record gets a name of its `variant`, since
  /// the files that it describes stay.
  static void make_way(const pipeline::Job& job, const std::string& variant,
                       const fs::path& export_folder);

  static fs::path record_path(const fs::path& export_folder, const pipeline::Job& job,
                              std::string_view mark = {});

 private:
  const pipeline::Plan& plan_;
  std::optional<Value> checkout_;  ///< Asked of git when it is first needed.
};

}  // namespace felloe::engine
