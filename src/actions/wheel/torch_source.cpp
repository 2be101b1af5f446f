#include "actions/wheel/torch_source.hpp"

#include <array>

#include "actions/compile/requirement_files.hpp"
#include "actions/compile/uv.hpp"
#include "base/url.hpp"
#include "pipeline/template/holes.hpp"
#include "wheel/torch.hpp"

namespace felloe::actions {
namespace {

constexpr const char* index_variable = "FELLOE_TORCH_INDEX";
constexpr std::string_view default_index = "https://download.pytorch.org/whl";
/// What PyTorch has built for, the newest first. Only a toolkit without a minor version needs it.
constexpr std::array known_builds{"cu132",   "cu130",   "cu129",   "cu128",    "cu126",
                                  "cu124",   "cu121",   "cu118",   "rocm7.14", "rocm7.2",
                                  "rocm7.1", "rocm7.0", "rocm6.4", "rocm6.3",  "rocm6.2.4"};

/// The toolkit that a step asks for.
struct Wanted {
  explicit Wanted(const Context& context) {
    const Value& keys = context.job->keys["toolkit"];
    is_cuda = !keys["cuda"].is_null();
    numbers = split(keys[is_cuda ? "cuda" : "rocm"].string_or(""), '.');
  }

  std::string text() const { return (is_cuda ? "CUDA " : "ROCm ") + join(numbers, "."); }

  /// The labels of the torches that fit, which also name the folders of PyTorch's index.
  Strings builds() const {
    Strings labels;
    if (numbers.size() > 1) {
      labels.push_back(is_cuda ? "cu" + numbers[0] + numbers[1]
                               : "rocm" + numbers[0] + "." + numbers[1]);
    }
    const std::string stem = labels.empty() ? (is_cuda ? "cu" : "rocm") + numbers[0] : labels[0];
    for (const std::string_view known : known_builds) {
      if (known.starts_with(is_cuda ? stem : stem + ".")) add_once(labels, std::string(known));
    }
    return labels;
  }

  bool is_cuda = false;
  Strings numbers;  ///< None if it asks for no GPU toolkit.
};

/// The label that PyTorch's index would give a resolved torch. PyPI allows no label, so there the
/// CUDA runtime that torch requires has to tell.
std::string build_of(const Pins& pins) {
  const std::string version = pins["torch"]["version"].string_or("");
  if (const auto parts = split_once(version, '+')) return std::string(parts->second);
  for (const Value& package : pins.packages) {
    const Strings numbers = split(package["version"].string_or(""), '.');
    if (package["name"].string().starts_with("nvidia-cuda-runtime") && numbers.size() > 1) {
      return "cu" + numbers[0] + numbers[1];
    }
  }
  return "cpu";
}

std::string index_address(const Context& context, const WheelSpec& spec) {
  std::string address = spec.torch_index;
  if (address.empty()) address = get_env(index_variable, context.env).value_or("");
  while (address.ends_with('/')) address.pop_back();
  return address.empty() ? std::string(default_index) : address;
}

bool is_to_be_found(const WheelSpec& spec) { return spec.torch && spec.torch->url.empty(); }

bool follows_toolkit(const Context& context, const WheelSpec& spec) {
  return is_to_be_found(spec) && !Wanted(context).numbers.empty() &&
         index_address(context, spec) != "pypi";
}

class Search {
 public:
  Search(const WheelSpec& spec, Resolver resolver, std::string python)
      : spec_(spec),
        resolver_(std::move(resolver)),
        wanted_(resolver_.context),
        python_(std::move(python)) {}

  /// Nothing for the usual index.
  std::optional<TorchSource> find() {
    const bool follows = follows_toolkit(resolver_.context, spec_);
    const Resolution usual = ask_usual_index(follows);
    if (!usual.pins && !usual.is_impossible) {
      throw Error("cannot look up {}", spec_.torch->text()).note(usual.complaint);
    }
    if (usual.pins && (!follows || contains(wanted_.builds(), build_of(*usual.pins)))) return {};
    if (!follows) {
      throw lacking("{} has no wheel for Python {}", spec_.torch->text(), python_)
          .note(usual.complaint)
          .fix("set wheel.python to one that it has a wheel for, or take another torch");
    }
    notes_.push_back(usual.pins ? fmt::format("the usual index has torch {} for {}",
                                              (*usual.pins)["torch"]["version"].string_or(""),
                                              build_of(*usual.pins))
                                : "the usual index has none for this Python");
    for (const std::string& build : wanted_.builds()) {
      if (auto source = ask_torch_index(build, usual)) return source;
    }
    throw with_notes(lacking("{} has no wheel for {} and Python {}", spec_.torch->text(),
                             wanted_.text(), python_))
        .fix("change the toolkit, the torch or the Python" + way_out(usual));
  }

 private:
  template <typename... Args>
  static Error lacking(fmt::format_string<Args...> format, Args&&... args) {
    return Error(format, std::forward<Args>(args)...).rule(std::string(missing_combination));
  }

  Error with_notes(Error error) const {
    for (const std::string& note : notes_) error = Error(std::move(error).note(note));
    return error;
  }

  /// torch only warns of another minor version.
  std::string way_out(const Resolution& usual) const {
    const bool is_close = usual.pins && wanted_.is_cuda &&
                          build_of(*usual.pins).starts_with("cu" + wanted_.numbers[0]);
    return is_close ? R"(, or take the usual one with wheel.torch-index = "pypi")" : "";
  }

  Resolution ask_usual_index(bool with_dependencies) const {
    const fs::path& project = resolver_.context.paths.project;
    Strings arguments;
    for (const std::string& line :
         read_arguments(installer_arguments(spec_.install, project), project).index_lines) {
      append(arguments, words(line));
    }
    append(arguments, wheels_of_torch());
    arguments.push_back(spec_.torch->text());
    if (!with_dependencies) arguments.emplace_back("--no-deps");
    return resolver_.resolve(arguments);
  }

  Strings wheels_of_torch() const {
    Strings wheels =
        wheels_among(installer_arguments(spec_.install, resolver_.context.paths.project));
    std::erase_if(wheels,
                  [](const auto& path) { return !file_name_of(path).starts_with("torch-"); });
    return wheels;
  }

  std::optional<TorchSource> ask_torch_index(const std::string& build, const Resolution& usual) {
    const std::string index = index_address(resolver_.context, spec_) + "/" + build;
    Resolver alone = resolver_;
    for (const char* option : {"extra-index-url", "find-links"}) alone.pip_options.set(option, {});
    alone.pip_options.set("index-url", index);
    for (const char* name : {"UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"}) {
      alone.env.erase(name);
    }
    const Resolution found = alone.resolve({spec_.torch->text(), "--no-deps"});
    if (found.pins) return TorchSource{index, (*found.pins)["torch"]["version"].string()};
    notes_.push_back(fmt::format("{}: {}", http::without_credentials(index), found.complaint));
    if (found.is_impossible) return std::nullopt;
    throw with_notes(lacking("{} for {} has to come from PyTorch's index, which does not answer",
                             spec_.torch->text(), wanted_.text()))
        .fix(fmt::format("name a mirror in wheel.torch-index or {}{}", index_variable,
                         way_out(usual)));
  }

  const WheelSpec& spec_;
  const Resolver resolver_;
  const Wanted wanted_;
  const std::string python_;
  Strings notes_;
};

/// "3.12" for a key such as "3.12.4" or "cp312"; empty for one that names a program.
std::string plain_version(const std::string& key) {
  const std::string version = key.starts_with("cp3") ? "3." + key.substr(3) : key;
  const Strings numbers = split(version.substr(0, version.find('t')), '.');
  const bool is_plain = numbers.size() > 1 && numbers[0] == "3" && parse_int(numbers[1]);
  return is_plain ? "3." + numbers[1] : "";
}

/// What decides the answer may come from a job that has yet to run, or from a container's image.
bool can_be_told_ahead(const Context& context, const WheelSpec& spec) {
  const pipeline::Job& job = *context.job;
  const auto is_open = [](const Member& key) {
    return pipeline::has_holes(key.value) &&
           (is_one_of(key.name, {"python", "torch", "torch-index", "install", index_variable}) ||
            starts_with_any(key.name, {"PIP_", "UV_"}));
  };
  if (job.spec.in_container &&
      (!follows_toolkit(context, spec) || plain_version(spec.python).empty())) {
    return false;
  }
  return spec.isolation && std::ranges::none_of(job.settings().members(), is_open) &&
         std::ranges::none_of(job.keys["env"].members(), is_open);
}

}  // namespace

void prepare_torch_source(const Context& context, const WheelSpec& spec, ActionInputs& inputs) {
  if (!is_to_be_found(spec) || Wanted(context).numbers.empty()) return;
  inputs.facts.emplace_back("PyTorch's index",
                            http::without_credentials(index_address(context, spec)));
}

void choose_torch_source(Context& context, const WheelSpec& spec, Venv& venv) {
  if (!follows_toolkit(context, spec) || wheel::find_torch(venv.shared_folders())) return;
  if (venv.is_pinned()) {
    const std::string build = context.job->pins["torch-build"].string_or("");
    if (!build.empty()) venv.take_torch_from({index_address(context, spec) + "/" + build});
    return;
  }
  make_folders(context.paths.build);
  auto source = Search(spec, venv.resolver(), venv.interpreter().short_version()).find();
  if (!source) return;
  context.log(fmt::format("torch {} comes from {}\n", source->version,
                          http::without_credentials(source->index)));
  // `felloe lock` stays with the patch release that it has chosen before.
  const Value& earlier = context.job->pins;
  const std::string locked = Pins{earlier["packages"].items()}["torch"]["version"].string_or("");
  if (earlier["torch-build"] == file_name_of(source->index) && !locked.empty() &&
      wheel::allows(spec.torch->versions, locked)) {
    source->version = locked;
  }
  venv.take_torch_from(*source);
}

void require_torch_to_exist(Context& context, const WheelSpec& spec) {
  if (!is_to_be_found(spec) || !context.job->pins["packages"].is_null() ||
      !can_be_told_ahead(context, spec)) {
    return;
  }
  // A version need not be installed yet.
  std::string version = plain_version(spec.python);
  const bool is_plain = !version.empty();
  const auto ask = [&](const Command& command) { return context.ask(command); };
  const auto find = [&](const std::string& wanted) {
    return python::find_interpreter(wanted, context.paths.project, context.env, ask);
  };
  const python::Interpreter python = find(is_plain || spec.python.empty() ? "3" : spec.python);
  Strings target{"--python", python.path};
  if (is_plain) append(target, {"--python-version", version});
  const Resolver resolver{context, target, pip_options(context, python.path)["wheel"], context.env,
                          fs::temp_directory_path()};
  Search(spec, resolver, is_plain ? version : python.short_version()).find();
}

}  // namespace felloe::actions
