#include "actions/wheel/torch_build.hpp"

#include "base/error.hpp"
#include "wheel/name.hpp"

namespace felloe::actions {
namespace {

using wheel::TorchRelease;

bool has_vendor(const gpu::Archs& archs, gpu::Vendor vendor) {
  return contains(archs, vendor, &gpu::Arch::vendor);
}

void require_same_cuda(const wheel::Torch& torch, const toolkit::Nvcc& nvcc) {
  const std::string major = torch.cuda.substr(0, torch.cuda.find('.'));
  if (parse_int(major) == nvcc.major()) return;
  const auto releases = wheel::torch_releases();
  const auto fitting = std::ranges::find(releases, nvcc.major(), &TorchRelease::cuda);
  throw Error("torch {} was built with CUDA {}, but nvcc is of CUDA {}", torch.version, torch.cuda,
              nvcc.version)
      .note("nvcc is " + nvcc.path.string())
      .fix(fmt::format(
          R"(set toolkit.cuda = "{}", or take a torch for CUDA {}{})", torch.cuda, nvcc.major(),
          fitting == releases.end() ? ""
                                    : fmt::format(R"(: wheel.torch = "{}")", fitting->version)));
}

void require_archs_of_torch(const wheel::Torch& torch, const gpu::Archs& archs) {
  const Strings known = torch.cuda_archs();
  for (gpu::Arch arch : archs) {
    arch.with_ptx = false;
    if (arch.vendor != gpu::Vendor::cuda || known.empty() ||
        contains(known, gpu::torch_spelling(arch))) {
      continue;
    }
    throw Error("torch {} does not know the architecture {}", torch.version, arch.name())
        .note("it knows " + join(known, ", "))
        .fix("drop it from wheel.archs, or build with a newer torch");
  }
}

}  // namespace

std::optional<wheel::Requirement> requested_torch(const std::string& key) {
  std::string text(trim(key));
  if (text == "installed") return std::nullopt;
  if (const auto version = wheel::normal_version(replace_all(text, ".*", ""))) {
    const bool is_release = split(*version, '.').size() < 3 && !contains(*version, "+");
    text = "torch==" + *version + (is_release || text.ends_with(".*") ? ".*" : "");
  } else if (text.find_first_of("<>=!~") == 0) {
    text.insert(0, "torch");
  }
  auto requirement = wheel::parse_requirement(text);
  if (requirement && requirement->is_for("torch")) return requirement;
  throw Error("'{}' names no torch", key)
      .hint(suggestion(key, {"installed"}))
      .fix(
          R"(write a version such as "2.16", a requirement such as "torch>=2.10", or "installed")");
}

void require_allowed(const wheel::Requirement& wanted, const Strings& requirements,
                     const python::Interpreter& python) {
  for (const wheel::Requirement& own : wheel::parse_requirements(requirements)) {
    if (!own.is_for("torch") || !own.always_applies(replace_all(python.version, "t", ""))) continue;
    if (wheel::intersection(own.versions, wanted.versions)) continue;
    throw Error("the project requires {}, but is to be built with {}", own.text(), wanted.text())
        .rule("requirement-conflict")
        .fix("set wheel.torch to a version that the project allows, or change its requirement");
  }
}

std::optional<Error> missing_torch_wheel(const Error& failure, const wheel::Requirement& wanted,
                                         const python::Interpreter& python) {
  const std::string said = join(failure.first().notes, " ");
  const auto releases = wheel::torch_releases();
  const auto is_wanted = [&](const TorchRelease& release) {
    return wheel::intersection(wanted.versions, {fmt::format("=={}.*", release.version)})
        .has_value();
  };
  const auto has_wheel = [&](const TorchRelease& release) {
    return is_wanted(release) && release.oldest_python <= python.minor() &&
           python.minor() <= release.newest_python;
  };
  const auto newest = std::ranges::find_if(releases, is_wanted);
  const bool is_known = newest != releases.end() && std::ranges::none_of(releases, has_wheel);
  if (contains(said, "torch") && !is_known && contains(wanted.text(), "+")) {
    return Error(failure).fix(
        "PyPI has no versions with a label; set toolkit.cuda, or PIP_EXTRA_INDEX_URL");
  }
  if (!contains(said, "torch") || !(is_known || contains(said, "ABI tag"))) return std::nullopt;
  return Error("{} has no wheel for Python {}", wanted.text(), python.short_version())
      .note(said)
      .fix(is_known
               ? fmt::format("set wheel.python to one from 3.{} to 3.{}, or take another torch",
                             newest->oldest_python, newest->newest_python)
               : "set wheel.python to one that it has a wheel for, or take another torch");
}

void require_known_archs(const gpu::Archs& archs, const toolkit::Nvcc& nvcc) {
  for (const gpu::Arch& arch : archs) {
    if (arch.vendor != gpu::Vendor::cuda || nvcc.knows(arch)) continue;
    throw Error("nvcc {} does not know the architecture {}", nvcc.version, arch.name())
        .note(fmt::format("{} knows {}", nvcc.path.string(), join(nvcc.processors, ", ")))
        .fix("drop it from wheel.archs, or set CUDA_HOME to a toolkit that has it");
  }
}

void require_fit(const wheel::Torch& torch, const gpu::Archs& archs,
                 const std::optional<toolkit::Nvcc>& nvcc, const BuildFiles& project) {
  const bool for_cuda = has_vendor(archs, gpu::Vendor::cuda);
  const bool compiles =
      torch.tells_its_build && !project.device_sources.empty() && project.builds_on_torch();
  if (compiles && ((for_cuda && torch.cuda.empty()) ||
                   (has_vendor(archs, gpu::Vendor::rocm) && torch.hip.empty()))) {
    const std::string_view toolkit = for_cuda ? "CUDA" : "ROCm";
    throw Error("torch {} is not built for {}, so it cannot compile for {}", torch.version, toolkit,
                gpu::arch_names(archs))
        .fix(fmt::format("set toolkit.{}, to get the torch for that toolkit", lower_case(toolkit)));
  }
  if (compiles && for_cuda && !nvcc) {
    throw Error("there is no nvcc to compile {}", project.device_sources.front())
        .fix(fmt::format("install CUDA {}, and set CUDA_HOME", torch.cuda));
  }
  if (nvcc && !torch.cuda.empty() && (for_cuda || compiles)) require_same_cuda(torch, *nvcc);
  require_archs_of_torch(torch, archs);
}

}  // namespace felloe::actions
