#include "wheel/check_gpu.hpp"

#include <algorithm>
#include <set>

#include "gpu/compatibility.hpp"
#include "wheel/kernel_data.hpp"

namespace felloe::wheel {
namespace {

using gpu::Runs;
using enum Severity;

std::string file_name(const std::string& path) { return fs::path(path).filename(); }

std::string how_to_build(const gpu::Arch& arch) {
  std::string flag = "--offload-arch=" + arch.name();
  if (arch.vendor == gpu::Vendor::xpu) flag = "-fsycl";
  if (arch.vendor == gpu::Vendor::cuda) {
    flag = fmt::format("-gencode arch=compute_{0},code=sm_{0}", arch.name().substr(3));
  }
  return fmt::format("compile with {}, or drop {} from the architectures", flag, arch.name());
}

Finding missing_arch(const std::string& path, std::string_view subject,
                     const gpu::Containers& containers, const gpu::Arch& arch) {
  return {"missing-arch", error, path,
          fmt::format("{} has no code for {}; it holds {}", subject, arch.name(),
                      join(gpu::archs_in(containers), ", ")),
          how_to_build(arch)};
}

template <typename Predicate>
bool any_code(const gpu::Containers& containers, Predicate predicate) {
  return std::ranges::any_of(containers, [&](const gpu::Container& container) {
    return container.loaded && std::ranges::any_of(container.codes, predicate);
  });
}

bool has_code_of(const gpu::Containers& containers, gpu::Vendor vendor) {
  return any_code(containers, [&](const gpu::Code& code) { return code.vendor == vendor; });
}

bool has_any_code(const gpu::Containers& containers) {
  return std::ranges::any_of(containers, &gpu::Container::loaded);
}

/// The architectures that a file has to serve by itself. A program chooses among loose files, and
/// among those that are named for a GPU, by the GPU that it finds.
gpu::Archs duties_of(const Inspected& file, const std::vector<Binary>& binaries, gpu::Archs archs) {
  if (std::ranges::count(binaries, file.path, &Binary::path) == 0 ||
      file.containers.front().form == gpu::Container::Form::file) {
    return {};
  }
  if (const auto named = gpu::arch_in_path(file.path)) {
    std::erase_if(archs, [&](const gpu::Arch& arch) {
      return arch.processor != named->processor || !gpu::may_use_data({arch}, file.path);
    });
  }
  return archs;
}

/// A GPU runs with xnack off, unless its user asks otherwise.
bool needs_xnack(const gpu::Containers& containers, gpu::Arch arch) {
  if (arch.vendor != gpu::Vendor::rocm || contains(arch.name(), "xnack")) return false;
  arch.features.emplace_back("xnack-");
  return gpu::runs_on(containers, arch).runs == Runs::no;
}

/// Some code is by its nature for a few GPUs, and its users do without it on the others.
bool is_specialised(const Inspected& file) {
  const gpu::KernelData* data = gpu::kernel_data_of(file_name(file.path));
  const auto is_general = [](const gpu::Code& code) {
    return gpu::split_arch(code.vendor, code.arch).suffix == '\0';
  };
  return (data != nullptr && !data->serves_every_gpu) || !any_code(file.containers, is_general);
}

void judge_code(const Inspected& file, const gpu::Arch& arch, Findings& findings) {
  if (!has_code_of(file.containers, arch.vendor)) return;
  const gpu::Verdict verdict = gpu::runs_on(file.containers, arch);
  const bool is_own = !gpu::is_vendor_library(file_name(file.path));
  const auto warn = [&](std::string rule, std::string_view text, std::string fix) {
    findings.push_back({std::move(rule), warning, file.path, fmt::format("{} {}", file.path, text),
                        std::move(fix)});
  };
  const auto is_portable = [&](const gpu::Code& code) {
    const char suffix = gpu::split_arch(code.vendor, code.arch).suffix;
    return code.kind == "ptx" && (suffix == '\0' || suffix == arch.suffix) &&
           gpu::may_use({arch}, code);
  };
  if (verdict.runs == Runs::no) {
    findings.push_back(missing_arch(file.path, file.path, file.containers, arch));
    if (is_specialised(file)) findings.back().severity = warning;
    if (!is_own) findings.back().fix = "use a release of it that supports " + arch.name();
  } else if (verdict.runs == Runs::unknown) {
    warn("arch-unknown", fmt::format("may or may not run on {}: {}", arch.name(), verdict.reason),
         "try it on that GPU");
  } else if (needs_xnack(file.containers, arch)) {
    warn("arch-needs-xnack", fmt::format("runs on {} only with HSA_XNACK=1", arch.name()),
         fmt::format("compile with --offload-arch={0}, or declare {0}:xnack+", arch.name()));
  } else if (is_own && verdict.runs == Runs::partly) {
    warn("partial-arch", fmt::format("runs only partly on {}: {}", arch.name(), verdict.reason),
         "compile every source file for it, unless some are meant only for other GPUs");
  } else if (is_own && verdict.runs == Runs::jit && arch.vendor != gpu::Vendor::xpu &&
             !arch.with_ptx) {
    warn("arch-needs-jit", fmt::format("starts slowly on {}: {}", arch.name(), verdict.reason),
         how_to_build(arch));
  } else if (is_own && arch.with_ptx && !any_code(file.containers, is_portable)) {
    warn("missing-ptx",
         fmt::format("has no PTX for {}, by which later GPUs would run it", arch.name()),
         fmt::format("compile with -gencode arch=compute_{0},code=compute_{0}", arch.capability));
  }
}

void judge_device_code(const Contents& contents, const gpu::Archs& archs, Findings& findings) {
  for (const Inspected& file : contents.device_code) {
    if (!file.fault) {
      for (const gpu::Arch& arch : duties_of(file, contents.binaries, archs)) {
        judge_code(file, arch, findings);
      }
    } else if (file.fault->rule == "device-code-damaged" || !archs.empty()) {
      findings.push_back(Finding::from(*file.fault, file.path, "device-code-damaged"));
      if (file.fault->rule == "no-section-headers") findings.back().severity = warning;
    }
  }
}

void judge_driver(const Binary& binary, Findings& findings) {
  if (gpu::is_driver_library(binary.library_name()) || gpu::is_driver_library(binary.file_name())) {
    findings.push_back(
        {"driver-bundled", error, binary.path,
         binary.path + " is the GPU driver's library or its stub, and hides the user's own",
         "leave it out, as `felloe wheel repair` does"});
  } else if (binary.is_stub || gpu::is_link_stub(binary.path)) {
    findings.push_back({"stub-bundled", error, binary.path,
                        binary.path + " is a stub for linking, whose functions all fail",
                        "bundle the real library, from outside the toolkit's stubs folder"});
  }
}

/// The architectures that a library is to serve: those declared, else those that it has code for.
gpu::Archs archs_to_serve(const Binary& library, const Contents& contents, gpu::Archs archs) {
  const auto file = std::ranges::find(contents.device_code, library.path, &Inspected::path);
  const bool has_code = file != contents.device_code.end() && !file->fault;
  if (archs.empty() && has_code) {
    for (const std::string& name : gpu::archs_in(file->containers)) {
      if (name.starts_with("gfx")) archs.push_back(gpu::split_arch(gpu::Vendor::rocm, name));
    }
  }
  std::erase_if(archs, [&](const gpu::Arch& arch) {
    return arch.vendor != gpu::Vendor::rocm ||
           (has_code && gpu::runs_on(file->containers, arch).runs == Runs::no);
  });
  return archs;
}

/// Whatever role some file has, one that serves this GPU must have too.
bool has_data_for(const Strings& files, const gpu::Arch& arch) {
  std::set<gpu::DataRole> roles;
  std::set<gpu::DataRole> served;
  bool is_named = false;
  for (const std::string& file : files) {
    const gpu::DataRole role = gpu::role_in_kernel_data(file);
    const bool has_arch = gpu::arch_in_path(file).has_value();
    const bool serves = gpu::may_use_data({arch}, file);
    is_named |= has_arch && serves;
    // An index may be shared by all GPUs, while code that is shared is only a helper's.
    if (role == gpu::DataRole::other || (role == gpu::DataRole::code && !has_arch)) continue;
    roles.insert(role);
    if (serves) served.insert(role);
  }
  return is_named && served == roles;
}

void judge_kernel_data(const Wheel& wheel, const Binary& library, const Contents& contents,
                       const CheckOptions& options, Findings& findings) {
  const gpu::KernelData* data = gpu::kernel_data_of(library.library_name());
  if (data == nullptr || std::ranges::count(options.exclude, data->name()) > 0) return;
  const std::string folder = data_folder_of(library.path, *data);
  Strings files;
  for (const zip::Entry& entry : wheel.archive().entries()) {
    if (entry.name.starts_with(folder) && !entry.is_folder()) {
      files.push_back(entry.name.substr(folder.size()));
    }
  }
  gpu::Archs lacking = archs_to_serve(library, contents, options.archs);
  const bool is_needed = options.archs.empty() || !lacking.empty();
  const std::size_t wanted = lacking.size();
  std::erase_if(lacking, [&](const gpu::Arch& arch) { return has_data_for(files, arch); });
  if (data->needs_own_name && !files.empty() &&
      !contains(library.file_name(), fmt::format("{}.", data->library))) {
    findings.push_back(
        {"missing-kernel-data", warning, library.path,
         fmt::format("{} looks for {} beside a library named {}.so, and so misses it", library.path,
                     data->name(), data->library),
         "give it its own name back, as `felloe wheel repair` leaves it"});
  }
  if (!is_needed || (lacking.empty() && !files.empty())) return;
  // Undeclared architectures may have been cut away on purpose. And a library that is for a few
  // GPUs, with no code of its own to tell which, is in order if it serves some of those declared.
  const bool may_abstain =
      !data->serves_every_gpu && lacking.size() < wanted &&
      std::ranges::count(contents.device_code, library.path, &Inspected::path) == 0;
  const bool hurts = data->is_required && !may_abstain && (files.empty() || !options.archs.empty());
  findings.push_back({"missing-kernel-data", hurts ? error : warning, library.path,
                      fmt::format("{} finds no kernel data{} in {}", library.path,
                                  lacking.empty() ? "" : " for " + arch_names(lacking), folder),
                      "let `felloe wheel repair` bring it along, from a ROCm that has it"});
}

void judge_runtimes(const std::vector<GpuContents>& wheels, std::vector<Checked>& results) {
  std::map<std::string, std::pair<std::string, std::string>> first_by_stem;
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    for (const auto& [soname, user] : wheels[i].runtimes) {
      const auto& [first, first_user] =
          first_by_stem.try_emplace(gpu::library_stem(soname), soname, user).first->second;
      if (first == soname) continue;
      results[i].findings.push_back({"runtime-conflict", error, user,
                                     fmt::format("{} brings {} into the process, but {} brings {}",
                                                 user, soname, first_user, first),
                                     "build all of them with one toolkit"});
    }
  }
}

/// The wheels that are answerable for the device code: those that have some, and their siblings for
/// other Pythons. Failing that, the first that is not pure.
std::vector<std::size_t> answerable(const std::vector<GpuContents>& wheels) {
  std::vector<std::size_t> indexes;
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    const auto is_sibling_with_code = [&](const GpuContents& other) {
      return other.project == wheels[i].project && has_any_code(other.containers);
    };
    if (std::ranges::any_of(wheels, is_sibling_with_code)) indexes.push_back(i);
  }
  if (!indexes.empty()) return indexes;
  return {static_cast<std::size_t>(std::ranges::min_element(wheels, {}, &GpuContents::is_pure) -
                                   wheels.begin())};
}

/// The wheels' own code, if they have any for this vendor: a bundled cuBLAS makes up for no kernel.
gpu::Containers answerable_code(const std::vector<GpuContents>& wheels, gpu::Vendor vendor) {
  gpu::Containers code;
  for (const auto part : {&GpuContents::own_containers, &GpuContents::containers}) {
    if (has_code_of(code, vendor)) break;
    for (const GpuContents& wheel : wheels) {
      std::ranges::copy(wheel.*part, std::back_inserter(code));
    }
  }
  return code;
}

void judge_arch(const gpu::Containers& code, const gpu::Arch& arch, Checked& result) {
  const auto was_told = [&](const Finding& finding) {
    return finding.rule == "missing-arch" && finding.severity == error &&
           contains(finding.message, arch.name() + ";");
  };
  const auto has_suffix = [&](const gpu::Code& one) {
    return gpu::split_arch(one.vendor, one.arch).suffix == arch.suffix && gpu::may_use({arch}, one);
  };
  const std::string wheel = file_name(result.wheel);
  if (gpu::runs_on(code, arch).runs == Runs::no) {
    if (std::ranges::any_of(result.findings, was_told)) return;
    result.findings.push_back(missing_arch("", wheel, code, arch));
  } else if (arch.suffix != '\0' && !any_code(code, has_suffix)) {
    result.findings.push_back({"missing-suffix", warning, "",
                               fmt::format("{} runs on {}, but nothing in it was compiled for {}",
                                           wheel, arch.processor, arch.name()),
                               how_to_build(arch)});
  }
}

void judge_archs(const std::vector<GpuContents>& wheels, const gpu::Archs& archs,
                 std::vector<Checked>& results) {
  const std::vector<std::size_t> indexes = answerable(wheels);
  for (const std::size_t i : indexes) {
    if (has_any_code(wheels[i].containers)) continue;
    results[i].findings.push_back(
        {"no-device-code", error, "",
         fmt::format("{} has no device code, but is meant for {}", file_name(results[i].wheel),
                     arch_names(archs)),
         "see why the build left the GPU sources out: has a flag or a variable been renamed?"});
    return;
  }
  Checked& first = results[indexes.front()];
  for (const gpu::Arch& arch : archs) judge_arch(answerable_code(wheels, arch.vendor), arch, first);
  const auto has_own_code = [](const GpuContents& one) { return has_any_code(one.own_containers); };
  if (std::ranges::any_of(wheels, &GpuContents::has_extension) &&
      std::ranges::none_of(wheels, has_own_code)) {
    first.findings.push_back(
        {"no-own-device-code", warning, "",
         fmt::format("all device code in {} is that of the vendors' libraries",
                     file_name(first.wheel)),
         "if the project has kernels of its own, see why the build left them out"});
  }
}

}  // namespace

Findings gpu_findings(const Wheel& wheel, const Contents& contents, const CheckOptions& options) {
  Findings findings;
  judge_device_code(contents, options.archs, findings);
  for (const Binary& binary : contents.binaries) {
    judge_driver(binary, findings);
    judge_kernel_data(wheel, binary, contents, options, findings);
  }
  return findings;
}

GpuContents gpu_contents(const Wheel& wheel, Contents contents) {
  GpuContents gpu{.project = normal_project_name(wheel.name().distribution),
                  .is_pure = wheel.name().platforms == Strings{"any"},
                  .is_damaged = !contents.damage.empty()};
  for (Inspected& file : contents.device_code) {
    gpu.is_damaged |= file.fault && file.fault->rule != "no-section-headers";
    if (!gpu::is_vendor_library(file_name(file.path)) &&
        gpu::within_kernel_data(file.path).empty()) {
      std::ranges::copy(file.containers, std::back_inserter(gpu.own_containers));
    }
    std::ranges::move(file.containers, std::back_inserter(gpu.containers));
  }
  for (const Binary& binary : contents.binaries) {
    gpu.has_extension |= binary.is_extension;
    Strings sonames = binary.linkage.needed;
    sonames.emplace_back(binary.library_name());
    for (const std::string& soname : sonames) {
      const std::string major = gpu::library_major(soname);
      if (major.empty() || !gpu::is_runtime(soname)) continue;
      gpu.runtimes.try_emplace(fmt::format("{}.so.{}", gpu::library_stem(soname), major),
                               binary.path);
    }
  }
  return gpu;
}

void judge_together(const std::vector<GpuContents>& wheels, const gpu::Archs& archs,
                    std::vector<Checked>& results) {
  judge_runtimes(wheels, results);
  if (archs.empty() || wheels.empty() || std::ranges::any_of(wheels, &GpuContents::is_damaged)) {
    return;
  }
  judge_archs(wheels, archs, results);
}

}  // namespace felloe::wheel
