#include "worker/launcher/launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "actions/compile/launcher_settings.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/process/process.hpp"
#include "base/process/process_tree.hpp"
#include "base/secrets/known.hpp"
#include "base/system.hpp"
#include "worker/launcher/compile_call.hpp"
#include "worker/launcher/turn.hpp"

namespace felloe::worker {
namespace {

using actions::LauncherSettings;

constexpr int scratch_descriptor = 96;
constexpr int tree_descriptor = 97;
constexpr int site_descriptor = 98;
constexpr int job_descriptor = 99;

std::string name_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// For this process and all that it starts.
Descriptor open_as(int number, const fs::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Descriptor copy(::fcntl(opened.get(), F_DUPFD, number));
  if (copy.get() != number) throw Error("cannot open {} as {}", folder.string(), name_of(number));
  return copy;
}

/// CMake's or Meson's tree around the current folder, which a wheel's backend names at random or
/// for its Python.
std::optional<fs::path> build_tree(const fs::path& job_folder) {
  const std::string work = fs::weakly_canonical(job_folder / "work");
  for (fs::path folder = fs::current_path(); !is_within(work, folder.native());
       folder = folder.parent_path()) {
    if (is_file(folder / "CMakeCache.txt") || is_folder(folder / "meson-private")) return folder;
  }
  return std::nullopt;
}

std::int64_t sum_of(const Value& counts) {
  std::int64_t sum = 0;
  for (const Member& count : counts.members()) sum += count.value.integer();
  return sum;
}

Value tally_of(const Value& statistics) {
  const Value& hits = statistics["cache_hits"]["counts"];
  const Value& misses = statistics["cache_misses"]["counts"];
  return Value::table({{"hits", sum_of(hits)},
                       {"misses", sum_of(misses)},
                       {"uncached", sum_of(hits) + sum_of(misses) == 0 ? 1 : 0},
                       {"kernel_hits", hits["CUBIN"].integer_or(0)},
                       {"kernel_misses", misses["CUBIN"].integer_or(0)}});
}

std::string as_in_depfile(std::string_view path) {
  return replace_all(replace_all(replace_all(path, " ", "\\ "), "#", "\\#"), "$", "$$");
}

/// Whether hipcc takes flags from this variable, or its clang or device libraries.
bool steers_hipcc(std::string_view name) {
  return starts_with_any(name, {"DEVICE_LIB_PATH", "HCC_", "HIPCC_", "HIP_CLANG_", "HIP_DEVICE_LIB",
                                "HIP_PATH", "HIP_PLATFORM", "ROCM_PATH"});
}

class CachedCompile {
 public:
  CachedCompile(const LauncherSettings& settings, fs::path folder, const CompileCall& call,
                Environment env)
      : settings_(settings), folder_(std::move(folder)), env_(std::move(env)) {
    descriptors_.push_back(open_as(scratch_descriptor, scratch_.path()));
    if (!call.needs_real_paths()) add_aliases();
    call_ = call.with(aliases_);
    // Of the maps that match a path, the one that is added first wins.
    add_map(name_of(job_descriptor) + "/work", ".");
    add_map(settings.job_folder + "/work", ".");
    for (const Alias& alias : aliases_) {
      add_map(alias.name, alias.shown);
      add_map(alias.folder, alias.shown);
    }
    add_map(settings.toolkits, "/toolkits");
    std::erase_if(env_, [](const auto& variable) {
      return variable.first.starts_with("SCCACHE_") ||
             is_one_of(variable.first, {"MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS",
                                        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"});
    });
    env_["PWD"] = aliased(fs::current_path(), aliases_);
    env_["TMPDIR"] = name_of(scratch_descriptor);
  }

  /// Returns the tally, or nothing if the compile is still to be done.
  std::optional<Value> run(Turn& turn) {
    const auto source = read_source();
    if (!source) return std::nullopt;
    const fs::path results = results_folder();
    make_folders(results);
    touch(results);
    if (!settings_.recompiles) turn.follow(results / lease_name(*source));
    const Captured done = run_sccache(results / "objects");
    if (!done.status.ok()) return std::nullopt;
    Value tally = tally_of(parse_json(read_file(scratch_.path() / "statistics"))["stats"]);
    if (!call_.depfile.empty()) {
      write_file(call_.depfile, with_real_names(read_file(call_.depfile), true));
    }
    write_all(STDOUT_FILENO, with_real_names(done.output, false));
    write_all(STDERR_FILENO, with_real_names(done.errors, false));
    return tally;
  }

 private:
  void add_aliases() {
    if (!settings_.site_folder.empty()) {
      if (const auto tree = build_tree(settings_.job_folder)) {
        add_alias(tree_descriptor, *tree, "build");
      }
      add_alias(site_descriptor, settings_.site_folder, "site-packages");
    }
    add_alias(job_descriptor, settings_.job_folder, ".");
  }

  void add_alias(int descriptor, const std::string& folder, const std::string& shown) {
    descriptors_.push_back(open_as(descriptor, folder));
    aliases_.push_back({folder, name_of(descriptor), shown});
    const std::string real = fs::canonical(folder);
    if (real != folder) aliases_.push_back({real, name_of(descriptor), shown});
  }

  void add_map(const std::string& folder, std::string_view shown) {
    // nvcc splits the flag at commas and spaces, and hands the pieces to a shell.
    if (call_.is_nvcc && (shell_word(folder) != folder || contains(folder, ","))) return;
    call_.add_host_flag(fmt::format("-ffile-prefix-map={}={}", folder, shown));
  }

  std::string with_real_names(std::string text, bool is_depfile) const {
    for (const Alias& alias : aliases_) {
      text = replace_all(text, alias.name, is_depfile ? as_in_depfile(alias.folder) : alias.folder);
    }
    return text;
  }

  /// Its whole session ends with it, and so does a server that it has started.
  Captured capture_tree(Strings argv) const {
    Captured done;
    done.status = run_process(
        {std::move(argv), {}, env_},
        {.output = {.sink = [&](std::string_view bytes) { done.output += bytes; }},
         .errors = Output{.sink = [&](std::string_view bytes) { done.errors += bytes; }},
         .tag = get_env(process_tag_variable).value_or("")});
    return done;
  }

  /// The source with its headers, as the host's pass reads it, and then as clang's other passes do.
  std::optional<std::string> preprocess() {
    Strings argv = call_.split_off_preprocessing();
    argv.insert(argv.begin(), call_.program);
    Captured host = capture_tree(argv);
    if (!host.status.ok()) return std::nullopt;
    if (!call_.is_nvcc) write_file(scratch_.path() / "preprocessed", host.output);
    // clang's old driver bundles all passes, and its new one prints only the host's.
    if (!call_.offloads() || contains(host.output, "__CLANG_OFFLOAD_BUNDLE__")) {
      return std::move(host.output);
    }
    CompileCall rest = call_;
    rest.depfile.clear();
    argv = rest.split_off_preprocessing();
    argv.insert(argv.begin(), {call_.program, "--cuda-device-only"});
    const Captured devices = capture_tree(argv);
    return devices.status.ok() ? std::optional(host.output + devices.output) : std::nullopt;
  }

  bool holds_secret(std::string_view source) const {
    note_secrets(env_);
    for (const std::string& name : settings_.secrets) {
      if (const auto value = get_env(name, env_)) note_secret({.origin = name, .text = *value});
    }
    const auto is_in = [secrets = known_secrets()](std::string_view text) {
      return secrets->find(text, SecretSet::Purpose::search, false).has_value();
    };
    return is_in(source) || std::ranges::any_of(call_.arguments, is_in);
  }

  /// Makes sccache's hash cover what it would overlook. Returns a digest of the source with its
  /// headers, or nothing if the compile cannot be cached.
  std::optional<Digest> read_source() {
    const auto text = preprocess();
    // The assembler reads these files by itself.
    if (!text || contains_any(*text, {".incbin", ".include \\\""}) || holds_secret(*text)) {
      return std::nullopt;
    }
    call_.drop_idle_maps(*text + env_["PWD"]);
    add_map(name_of(scratch_descriptor), ".");
    // sccache leaves out lines and columns, which debug information holds.
    Digest source = Sha256().field(*text).field(read_file(call_.source)).hex();
    Sha256 hash;
    hash.field(source);
    // That also holds the current folder, which clang's preprocessor does not print.
    const auto asks_for_debugging = [](const std::string& one) { return one.starts_with("-g"); };
    if (!call_.is_nvcc && std::ranges::any_of(call_.arguments, asks_for_debugging)) {
      hash.field(env_["PWD"]);
    }
    for (const auto& [name, value] : env_) {
      if (call_.offloads() && steers_hipcc(name)) hash.field(name).field(value);
    }
    // It hashes the wrapper in place of the compiler, and the assembler not at all.
    for (const fs::path& tool : {fs::path(call_.program), find_program("as", env_).value_or("")}) {
      const FileStatus status = file_status(tool).value_or(FileStatus());
      hash.field(fmt::format("{} {}", status.size, status.modified_ns));
    }
    if (call_.mentions({"march=native", "mcpu=native", "mtune=native"})) hash.field(host_name());
    // A flag that changes nothing, and that only the host's compiler gets.
    call_.add_host_flag(fmt::format("-fdebug-prefix-map=/{}=/", hash.hex()));
    return source;
  }

  /// Each user has their own, since a cached job's umask shuts others out.
  fs::path results_folder() const {
    const std::string source = aliased(absolute_in(fs::current_path(), call_.source), aliases_);
    Sha256 hash;
    hash.field(std::to_string(::geteuid())).field(call_.program);
    return fs::path(settings_.results) /
           fmt::format("{:.80}-{:.16}", file_name_of(source), hash.field(source).hex());
  }

  /// Equal for jobs that would do the same work, and seldom for others.
  std::string lease_name(const Digest& source) const {
    Sha256 work;
    for (const std::string& argument : call_.arguments) {
      if (!contains(argument, "/") && contains_any(argument, {"sm_", "compute_", "gfx"})) {
        work.field(argument);
      }
    }
    return fmt::format("lease-{:.2}", work.field(source).hex());
  }

  /// For nvcc's id of the file. One device link may hold the file twice, with different macros.
  std::string seed() const {
    Sha256 hash;
    hash.field(call_.source);
    const bool is_relocatable = call_.mentions({"-dc", "-rdc", "-device-c"});
    std::string_view previous;
    for (const std::string& argument : call_.arguments) {
      if (is_relocatable && (argument.starts_with("-D") || previous == "-D")) hash.field(argument);
      previous = argument;
    }
    return fmt::format("s{:.16}", hash.hex());
  }

  Captured run_sccache(const fs::path& objects) {
    env_.insert({{"SCCACHE_DIR", objects},
                 {"SCCACHE_CACHE_SIZE", "1G"},
                 {"SCCACHE_CONF", "/dev/null"},
                 {"SCCACHE_SERVER_UDS", name_of(scratch_descriptor) + "/socket"},
                 {"SCCACHE_NO_DAEMON", "1"},
                 // It would miss a new header that hides an old one.
                 {"SCCACHE_DIRECT", "false"},
                 {"FELLOE_COMPILER", call_.program},
                 {"FELLOE_SOURCE", call_.source},
                 {"FELLOE_SEED", seed()},
                 {"FELLOE_PWD", env_["PWD"]},
                 {"FELLOE_EPOCH", get_env("SOURCE_DATE_EPOCH", env_).value_or("")}});
    if (settings_.recompiles) env_["SCCACHE_RECACHE"] = "1";
    const fs::path wrapper = scratch_.path() / file_name_of(call_.program);
    fs::create_symlink(folder_ / LauncherSettings::wrapper_file, wrapper);
    Strings argv{"/bin/sh", "-c",
                 R"("$0" "$@" && "$0" --show-stats --stats-format=json >"$TMPDIR/statistics")",
                 settings_.sccache, wrapper};
    append(argv, call_.arguments);
    return capture_tree(std::move(argv));
  }

  const LauncherSettings& settings_;
  const fs::path folder_;
  Environment env_;
  const TempFolder scratch_;
  std::vector<Descriptor> descriptors_;
  Aliases aliases_;
  CompileCall call_;
};

/// Without the launchers that the build has put before the compiler as well.
Strings bare_command(Strings argv) {
  while (argv.size() > 1 &&
         (file_name_of(argv[0]) == "sccache" ||
          (file_name_of(argv[0]) == "ccache" && file_name_of(argv[1]) == "nvcc"))) {
    argv.erase(argv.begin());
  }
  return argv;
}

/// Returns the compile's tally, or nothing if it is still to be done.
std::optional<Value> try_cache(const fs::path& settings_file, const Command& compile,
                               std::optional<Turn>& turn) {
  try {
    const auto settings = LauncherSettings::from(parse_json(read_file(settings_file)));
    const fs::path folder = settings_file.parent_path();
    turn.emplace(folder / LauncherSettings::slots_file, settings.slots);
    const auto call = CompileCall::parse(compile.argv, compile.env);
    return call ? CachedCompile(settings, folder, *call, compile.env).run(*turn) : std::nullopt;
  } catch (const std::exception&) {
    throw_if_interrupted();
    return std::nullopt;
  }
}

void record(const fs::path& tally_file, const Value& tally) {
  try {
    File::append_to(tally_file).write(to_json(tally) + "\n");
  } catch (const Error&) {
    return;  // Only the figures are lost.
  }
}

}  // namespace

int launch_compiler(const Strings& words) {
  try {
    const fs::path settings_file = words.at(0);
    Command compile{bare_command({words.begin() + 1, words.end()})};
    // A compiler's wrapper may come back here, and would wait for the slot that this one holds.
    compile.env.erase("FELLOE_LAUNCHER");
    std::optional<Turn> turn;
    const auto tally = try_cache(settings_file, compile, turn);
    record(settings_file.parent_path() / LauncherSettings::tally_file,
           tally.value_or(Value::table({{"uncached", 1}})));
    if (tally) return 0;
    const ExitStatus status = run_interactively(compile);
    if (status.signal == 0) return status.code;
    write_all(STDERR_FILENO, fmt::format("{}: error: it {}\n", compile.argv[0], status.describe()));
    return 128 + status.signal;
  } catch (const Interrupted&) {
    return 128 + stop_signal();
  } catch (const std::exception& exception) {
    write_all(STDERR_FILENO, render(as_error(exception)));
    return 127;
  }
}

}  // namespace felloe::worker
