#include "toolkit/cuda.hpp"

namespace felloe::toolkit {
namespace {

/// conda-forge keeps the headers and libraries under targets/, but for those of cuDNN and its like.
void lay_out(const Draft& draft) {
  const fs::path& root = draft.folder;
  const Strings targets = list_folder(root / "targets");
  if (targets.empty()) throw Error("conda-forge's CUDA has no folder 'targets'");
  const fs::path target = root / "targets" / targets.front();
  for (const std::string& name : list_folder(root / "include")) {
    if (link_status(target / "include" / name)) continue;
    fs::rename(root / "include" / name, target / "include" / name);
  }
  for (const std::string& name : list_folder(root / "lib")) {
    if (starts_with_any(name, {"libcu", "libnccl", "libnv"}) && !name.starts_with("libcurl") &&
        !link_status(target / "lib" / name)) {
      link_relative(root / "lib" / name, target / "lib" / name);
    }
  }
  for (const auto& [name, folder] : {std::pair{"include", "include"}, {"lib64", "lib"}}) {
    remove_tree(root / name);
    link_relative(target / folder, root / name);
  }
}

}  // namespace

Supply cuda_supply(const Value& keys, const store::Store& store) {
  return conda_supply(cuda_set(keys), store, lay_out);
}

bool has_library_headers(const fs::path& root) {
  return std::ranges::all_of(Strings{"cublas_v2.h", "cusparse.h", "cusolverDn.h"},
                             [&](const auto& name) { return is_file(root / "include" / name); });
}

bool accepts_compiler(const fs::path& root, const std::string& compiler, const Environment& env,
                      const Ask& ask) {
  // This header is where nvcc refuses a compiler.
  const fs::path judge = root / "include/crt/host_config.h";
  Command probe{is_file(compiler) ? Strings{compiler} : words(compiler), {}, env};
  append(probe.argv, {"-E", "-x", "c++", "-D__CUDACC__", "-D__NVCC__", "-o", "/dev/null",
                      is_file(judge) ? judge : "/dev/null"});
  return ask(probe).has_value();
}

}  // namespace felloe::toolkit
