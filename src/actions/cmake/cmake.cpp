#include "actions/action.hpp"
#include "actions/compile/build.hpp"
#include "actions/compile/build_output.hpp"
#include "actions/compile/compiler_cache.hpp"
#include "pipeline/template/filters.hpp"

namespace felloe::actions {
namespace {

std::string define_value(const Value& value) {
  if (value.is_bool()) return value.boolean() ? "ON" : "OFF";
  return join(pipeline::to_texts(value), ";");
}

class Cmake final : public Action {
 public:
  explicit Cmake(Context& context) : context_(context), settings_(context.settings) {}

  ActionInputs prepare() override {
    ActionInputs inputs{.source = source_of(context_), .builds = true};
    inputs.source->copy = copy();
    const fs::path project = project_in(context_, inputs.source->folder);
    if (!is_file(project / "CMakeLists.txt")) {
      throw Error("there is no CMakeLists.txt in {}", project.string())
          .fix("set cmake.source or cmake.subdir");
    }
    if (in_place()) inputs.source.reset();
    inputs.compilers = named_compilers();
    inputs.compilers.emplace_back("cmake");
    return inputs;
  }

  ActionResult run() override {
    keep_ccache_from_nvcc(context_);
    maps_prefixes_ = maps_prefixes(context_, named_compilers());
    const bool has_own_sccache = file_name_of(settings_["launcher"].string_or("")) == "sccache";
    const CompilerCache cache(context_, {.source = source_folder(),
                                         .tree = build_folder(),
                                         .is_possible = maps_prefixes_ && !has_own_sccache});
    const std::vector<Command> steps = commands_for(cache.parallel_level());
    if (in_place()) forget_other_configuration(steps[0]);
    context_.require("configuring with CMake", cache.applied_to(steps[0]));
    compile(context_, "the build", cache.applied_to(steps[1]));
    if (installs()) context_.require("installing", cache.applied_to(steps[2]));
    if (installs() && list_folder(context_.paths.out).empty()) {
      context_.warn(
          {.message = "the project installs nothing, so this job has no outputs",
           .fix = "add install() rules, or set cmake.install = false to keep the build tree"});
    }
    return {};
  }

  std::vector<Command> commands() const override { return commands_for(context_.cpus); }

  std::vector<HostFolder> host_folders() const override {
    if (!in_place()) return {{named_source(context_)}};
    return {{build_folder(), true}, {named_source(context_)}};
  }

  Command shell_setup() const override { return {{}, build_folder(), environment()}; }

 private:
  bool in_place() const { return !settings_["build-dir"].is_null(); }
  bool installs() const { return settings_["install"].boolean_or(true); }

  std::vector<Command> commands_for(int parallel_level) const {
    const Environment env = environment();
    Strings build = step("--build");
    build.insert(build.end(), {"--parallel", std::to_string(parallel_level)});
    for (const std::string& target : settings_["targets"].strings()) {
      build.insert(build.end(), {"--target", target});
    }
    const fs::path cwd = context_.job->keys["cwd"].is_null() ? source_folder() : context_.paths.cwd;
    std::vector<Command> steps{{configure_arguments(), cwd, env}, {build, cwd, env}};
    if (installs()) steps.push_back({step("--install"), cwd, env});
    return steps;
  }

  /// A build tree refers to its source, so where that is the output they stay together.
  fs::path copy() const { return installs() ? context_.paths.work : context_.paths.out / "source"; }

  fs::path source_folder() const {
    return project_in(context_, in_place() ? named_source(context_) : copy());
  }

  /// Without an install, the build tree is the output.
  fs::path build_folder() const {
    if (in_place()) return absolute_in(context_.paths.project, settings_["build-dir"].string());
    return installs() ? context_.paths.build : context_.paths.out;
  }

  std::string program(std::string_view key) const {
    const std::string& name = settings_[key].string();
    return contains(name, "/") ? absolute_in(context_.paths.project, name).string() : name;
  }

  std::string type() const { return settings_["type"].string_or("Release"); }

  Strings named_compilers() const {
    Strings compilers;
    for (const std::string_view key : {"cc", "cxx"}) {
      if (!settings_[key].is_null()) compilers.push_back(program(key));
    }
    for (const std::string_view name : {"CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER"}) {
      if (const Value& value = settings_["defines"][name]; value.is_string()) {
        compilers.push_back(value.string());
      }
    }
    return compilers;
  }

  /// Generators for several configurations ignore CMAKE_BUILD_TYPE.
  Strings step(const char* verb) const {
    const std::string config = settings_["defines"]["CMAKE_BUILD_TYPE"].string_or(type());
    if (config.empty()) return {"cmake", verb, build_folder()};
    return {"cmake", verb, build_folder(), "--config", config};
  }

  std::string sanitizer_flag() const {
    const Strings sanitizers = settings_["sanitizers"].strings();
    return sanitizers.empty() ? "" : "-fsanitize=" + join(sanitizers, ",");
  }

  std::string compile_flags() const {
    return std::string(
        trim(sanitizer_flag() + " " +
             (in_place() || !maps_prefixes_ ? "" : prefix_map_flags(context_, copy()))));
  }

  Environment environment() const {
    Environment env = build_environment(context_, maps_prefixes_);
    for (const char* name : {"CFLAGS", "CXXFLAGS", "HIPFLAGS"}) {
      append_flags(env, name, compile_flags());
    }
    if (!sanitizer_flag().empty()) append_flags(env, "LDFLAGS", sanitizer_flag());
    if (find_program("ninja", env) && !(in_place() && is_file(build_folder() / "Makefile"))) {
      env.emplace("CMAKE_GENERATOR", "Ninja");
    }
    return env;
  }

  Strings configure_arguments() const {
    Strings argv{"cmake",
                 "-S",
                 source_folder(),
                 "-B",
                 build_folder(),
                 "-DCMAKE_BUILD_TYPE=" + type(),
                 "-DCMAKE_INSTALL_PREFIX=" + context_.paths.out.string()};
    if (!settings_["cc"].is_null()) argv.push_back("-DCMAKE_C_COMPILER=" + program("cc"));
    if (!settings_["cxx"].is_null()) argv.push_back("-DCMAKE_CXX_COMPILER=" + program("cxx"));
    if (!settings_["launcher"].is_null()) {
      argv.emplace_back("--no-warn-unused-cli");
      for (const std::string_view language : {"C", "CXX", "CUDA", "HIP"}) {
        if (language == "CUDA" && file_name_of(program("launcher")) == "ccache") continue;
        argv.push_back(
            fmt::format("-DCMAKE_{}_COMPILER_LAUNCHER={}", language, program("launcher")));
      }
    }
    for (const auto& [name, value] : settings_["defines"].members()) {
      argv.push_back(fmt::format("-D{}={}", name, define_value(value)));
      // These replace the environment's flags, and with them felloe's.
      if (is_one_of(name.substr(0, name.find(':')),
                    {"CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS", "CMAKE_HIP_FLAGS"})) {
        argv.back() += " " + compile_flags();
      }
    }
    return argv;
  }

  /// A CMake cache keeps flags and defines that are no longer asked for.
  void forget_other_configuration(const Command& configure) const {
    std::string wanted = shell_line(configure.argv);
    for (const std::string_view name :
         {"CC", "CXX", "CFLAGS", "CXXFLAGS", "CUDAFLAGS", "HIPFLAGS", "LDFLAGS"}) {
      wanted += fmt::format("\n{}={}", name, get_env(name, configure.env).value_or(""));
    }
    const fs::path stamp = build_folder() / "felloe-configuration.txt";
    if (read_file_if_exists(stamp).value_or(wanted) != wanted) {
      remove_tree(build_folder() / "CMakeCache.txt");
    }
    make_folders(build_folder());
    write_file(stamp, wanted);
  }

  Context& context_;
  const Value& settings_;
  bool maps_prefixes_ = true;
};

pipeline::Keys cmake_keys() {
  using enum pipeline::Type;
  return build_keys() +
         pipeline::Keys{
             {"type", text, "CMAKE_BUILD_TYPE; Release by default"},
             pipeline::map_of("defines", "Cache variables", {{}, define}),
             {"targets", texts, "What to build; everything by default"},
             {"cc", text, "The C compiler"},
             {"cxx", text, "The C++ compiler"},
             {"launcher", text, "A compiler launcher, such as ccache"},
             {"sanitizers", texts, "Names for -fsanitize"},
             {"install", flag, "Whether to install into `out`"},
             {"build-dir", text, "Build here, from the source in place, without the cache"},
         };
}

pipeline::ActionTraits traits(const pipeline::Job& job) {
  pipeline::ActionTraits traits{.builds = true};
  if (!job.settings()["build-dir"].is_null()) traits.why_uncached = "it builds in place";
  return traits;
}

}  // namespace

Definition define_cmake() {
  return {{.key = {"cmake", pipeline::Type::table, "Configure, build and install a CMake project",
                   cmake_keys()},
           .traits = traits},
          make<Cmake>};
}

}  // namespace felloe::actions
