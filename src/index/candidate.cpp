#include "index/candidate.hpp"

#include <future>

#include "wheel/check/refusals.hpp"
#include "wheel/check/rules.hpp"
#include "wheel/metadata.hpp"

namespace felloe::index {
namespace {

/// Each thread keeps some megabytes of the member that it reads.
constexpr int most_threads = 4;

/// The vendors' libraries have code for nearly every GPU, which says nothing of the wheel's own.
Strings gpus_of(const wheel::Wheel& wheel, wheel::Contents contents) {
  wheel::GpuContents code = wheel::gpu_contents(wheel, std::move(contents));
  gpu::Containers& telling = code.own_containers.empty() ? code.containers : code.own_containers;
  std::erase_if(telling, [](const gpu::Container& container) { return !container.loaded; });
  Strings gpus;
  Strings portable;
  for (const gpu::Tally& one : gpu::tally(telling)) {
    if (one.kind == "ptx") {
      add_once(portable, replace_all(one.arch, "sm_", "compute_"));
    } else {
      add_once(gpus, one.arch);
    }
  }
  append(gpus, portable);
  return gpus;
}

Candidate read_candidate(const wheel::Wheel& wheel, const FileStatus& status, Work work) {
  work.threads = std::min(work.threads, most_threads);
  auto digest = std::async(std::launch::async, sha256_file, wheel.path());
  Strings gpus = gpus_of(wheel, wheel::scan(wheel, {.device_code = true}, work));
  const std::string metadata = wheel.read_metadata("METADATA");
  const wheel::Requirements required =
      wheel::parse_requirements(wheel::field_values(metadata, "Requires-Dist"));
  return {wheel.path(),
          status,
          metadata,
          {.project = project_key(wheel.name().distribution),
           .version = wheel.name().normalized().version,
           .file = wheel.name().file_name(),
           .sha256 = digest.get(),
           .size = status.size,
           .metadata_sha256 = sha256(metadata),
           .requires_python = join(words(wheel::field_value(metadata, "Requires-Python")), " "),
           .has_requirements = !std::ranges::all_of(required, &wheel::Requirement::is_optional),
           .gpus = std::move(gpus)}};
}

}  // namespace

void Candidate::require_unchanged(const File& file) const {
  const FileStatus now = file.status();
  if (now.inode == status.inode && now.size == status.size &&
      now.modified_ns == status.modified_ns) {
    return;
  }
  throw Error("{} changed while it was being published", shown_path(path))
      .fix("let its build end, and run the command again");
}

std::vector<Candidate> read_candidates(const std::vector<fs::path>& wheels, const Work& work) {
  std::vector<Candidate> candidates;
  refuse_wheels(wheels, "cannot be installed", [&](const fs::path& path) {
    const FileStatus status = File::open(path).status();
    const wheel::Wheel wheel(path);
    std::vector<Diagnostic> refusals = wheel::installer_refusals(wheel);
    if (refusals.empty()) candidates.push_back(read_candidate(wheel, status, work));
    return refusals;
  });
  return candidates;
}

void refuse_wheels(const std::vector<fs::path>& wheels, std::string_view verdict,
                   const std::function<std::vector<Diagnostic>(const fs::path&)>& judge) {
  std::vector<Diagnostic> all;
  for (const fs::path& path : wheels) {
    std::vector<Diagnostic> refusals;
    try {
      refusals = judge(path);
    } catch (const Error& error) {
      refusals = error.diagnostics();
    }
    for (Diagnostic& refusal : refusals) {
      refusal.message =
          fmt::format("{} {}: {}", path.filename().string(), verdict, refusal.message);
      all.push_back(std::move(refusal));
    }
  }
  if (!all.empty()) throw Error(std::move(all));
}

}  // namespace felloe::index
