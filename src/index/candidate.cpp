#include "index/candidate.hpp"

#include <future>

#include "wheel/check/refusals.hpp"
#include "wheel/check/rules.hpp"
#include "wheel/metadata.hpp"

namespace felloe::index {
namespace {

/// Each keeps some 10 MiB of the member that it reads, and with the upload all must fit in 64.
constexpr int most_threads = 3;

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

/// Reads every member. Gives each wheel's GPUs, or throws an Error with all that is wrong.
std::vector<Strings> unpack(const std::vector<fs::path>& wheels, Work work) {
  work.threads = std::min(work.threads, most_threads);
  std::vector<Strings> gpus;
  refuse_wheels(wheels, "cannot be installed", [&](const fs::path& path) {
    const wheel::Wheel wheel(path);
    std::vector<Diagnostic> refusals = wheel::installer_refusals(wheel);
    if (refusals.empty()) {
      gpus.push_back(gpus_of(wheel, wheel::scan(wheel, {.device_code = true}, work)));
    }
    return refusals;
  });
  return gpus;
}

Candidate read_candidate(const fs::path& path, const FileStatus& status) {
  const wheel::Wheel wheel(path);
  if (auto refusals = wheel::installer_refusals(wheel); !refusals.empty()) {
    throw Error(std::move(refusals));
  }
  const std::string metadata = wheel.read_metadata("METADATA");
  const wheel::Requirements required =
      wheel::parse_requirements(wheel::field_values(metadata, "Requires-Dist"));
  return {path,
          status,
          metadata,
          {.project = project_key(wheel.name().distribution),
           .version = wheel.name().normalized().version,
           .file = wheel.name().file_name(),
           .sha256 = sha256_file(path),
           .size = status.size,
           .metadata_sha256 = sha256(metadata),
           .requires_python = join(words(wheel::field_value(metadata, "Requires-Python")), " "),
           .has_requirements = !std::ranges::all_of(required, &wheel::Requirement::is_optional)}};
}

}  // namespace

void Candidate::require_unchanged() const {
  const FileStatus now = File::open(path).status();
  if (now.inode == status.inode && now.size == status.size &&
      now.modified_ns == status.modified_ns) {
    return;
  }
  throw Error("{} changed while it was being published", shown_path(path))
      .fix("let its build end, and run the command again");
}

std::vector<Candidate> read_candidates(const std::vector<fs::path>& wheels, const Work& work) {
  const auto statuses = collect<std::vector<FileStatus>>(
      wheels, [](const fs::path& path) { return file_status(path).value_or(FileStatus()); });
  const auto gpus = std::async(std::launch::async, unpack, wheels, work).share();
  std::vector<Candidate> candidates;
  try {
    for (std::size_t at = 0; at < wheels.size(); ++at) {
      candidates.push_back(read_candidate(wheels[at], statuses[at]));
      candidates.back().gpus = [gpus, at] { return gpus.get()[at]; };
    }
  } catch (const Error&) {
    gpus.get();  // It tells this fault too, with those of the other wheels.
    throw;
  }
  return candidates;
}

void require_sound(const std::vector<Candidate>& wheels) {
  for (const Candidate& wheel : wheels) wheel.gpus();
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
