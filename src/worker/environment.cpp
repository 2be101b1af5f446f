#include "worker/environment.hpp"

#include "base/secrets/known.hpp"

namespace felloe::worker {
namespace {

// A name that ends in * is a prefix.
constexpr std::string_view keyed_names = R"(
  AR AS CC CPP CXX FC LD NM OBJCOPY RANLIB STRIP LDSHARED LDCXXSHARED
  ASFLAGS CFLAGS CPPFLAGS CXXFLAGS FFLAGS LDFLAGS LDLIBS LIBS RUSTFLAGS RUSTUP_TOOLCHAIN
  CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH COMPILER_PATH GCC_EXEC_PREFIX LIBRARY_PATH
  LD_LIBRARY_PATH LD_PRELOAD LD_RUN_PATH PKG_CONFIG* CMAKE_* SKBUILD_* SETUPTOOLS_*
  CUDA* CUDNN_* NCCL_HOME NCCL_ROOT NVCC_* TORCH_CUDA_ARCH_LIST
  HIP* ROCM_* AMDGPU_TARGETS GPU_TARGETS PYTORCH_ROCM_ARCH ONEAPI_ROOT MKLROOT PE_* CRAY*
  CONDA_PREFIX CONDA_BUILD_SYSROOT VIRTUAL_ENV PYENV_VERSION PYTHONPATH
  PIP_CONSTRAINT PIP_BUILD_CONSTRAINT PIP_PRE SOURCE_DATE_EPOCH FELLOE_WATCH
)";

// These win over the prefixes above.
constexpr std::string_view passed_names = R"(
  PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* XDG_*
  http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
  SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO SSH_AUTH_SOCK NETRC
  PIP_CERT PIP_CLIENT_CERT PIP_CONFIG_FILE PIP_CACHE_DIR PIP_NO_CACHE_DIR PIP_DEFAULT_TIMEOUT
  PIP_TIMEOUT PIP_RETRIES PIP_PROXY PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX
  PIP_TRUSTED_HOST UV_CACHE_DIR UV_INDEX* UV_DEFAULT_INDEX UV_PYTHON_INSTALL_DIR PYENV_ROOT
  CARGO_HOME RUSTUP_HOME CCACHE_* SCCACHE_* CMAKE_BUILD_PARALLEL_LEVEL MAX_JOBS
  CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK
  GPU_DEVICE_ORDINAL SLURM_* SLURMD_* SRUN_* PMI_* PMIX_* OMPI_MCA_* OMPI_ALLOW_* PRTE_MCA_* UCX_* FI_*
  HYDRA_* I_MPI_HYDRA_* I_MPI_PMI* I_MPI_FABRICS MPICH_GPU_* MPICH_OFI_*
  DOCKER_* BUILDKIT_* BUILDX_* CONTAINER_* CONTAINERS_* BUILDAH_* REGISTRY_AUTH_FILE
  DBUS_SESSION_BUS_ADDRESS FELLOE_CACHE_DIR FELLOE_TORCH_INDEX
)";

// All others name this machine's files and tools.
constexpr std::string_view portable = R"(
  CI TERM TZ SOURCE_DATE_EPOCH FELLOE_WATCH CMAKE_BUILD_PARALLEL_LEVEL MAX_JOBS
  http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
  PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_PROXY UV_INDEX* UV_DEFAULT_INDEX
  FELLOE_TORCH_INDEX
)";

bool is_listed(const std::string& name, const Strings& list) {
  return std::ranges::any_of(list, [&](std::string_view item) {
    return item.ends_with('*') ? name.starts_with(item.substr(0, item.size() - 1)) : name == item;
  });
}

}  // namespace

InheritedEnv::InheritedEnv(Environment inherited, const std::set<std::string>& secrets)
    : everything(std::move(inherited)) {
  for (const std::string& secret : secrets) everything.erase(secret);
  // These may hold the shared cache's credentials.
  everything.erase("FELLOE_REMOTE_CACHE");
  everything.erase("FELLOE_REMOTE_CACHE_TOKEN");
  everything.erase(secrets_variable);
  note_secrets(everything);
  const Strings passed = words(passed_names);
  const Strings steering = words(keyed_names);
  for (const auto& variable : everything) {
    if (is_listed(variable.first, passed)) {
      cached.insert(variable);
    } else if (is_listed(variable.first, steering)) {
      cached.insert(variable);
      keyed.insert(variable);
    }
  }
}

InheritedEnv InheritedEnv::after_modules(Environment loaded, const Environment& unloaded) const {
  InheritedEnv after(std::move(loaded), {});
  for (const auto& [name, value] : after.everything) {
    if (get_env(name, everything) != value || get_env(name, unloaded) != value) {
      after.cached[name] = value;
    }
  }
  after.keyed["LOADEDMODULES"] = get_env("LOADEDMODULES", after.everything).value_or("");
  return after;
}

Strings portable_names(const Environment& env) {
  const Strings listed = words(portable);
  Strings names;
  for (const auto& variable : env) {
    if (is_listed(variable.first, listed)) names.push_back(variable.first);
  }
  return names;
}

void apply_env(Environment& env, const Value& step_env) {
  for (const auto& [name, value] : step_env.members()) {
    if (!value.is_table()) {
      env[name] = value.string();
      continue;
    }
    Strings entries = value["prepend"].strings();
    entries.push_back(get_env(name, env).value_or(""));
    for (std::string& entry : value["append"].strings()) entries.push_back(std::move(entry));
    std::erase(entries, "");  // An empty entry would mean the current folder.
    if (!entries.empty()) env[name] = join(entries, ":");
  }
}

}  // namespace felloe::worker
