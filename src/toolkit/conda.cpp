#include "toolkit/conda.hpp"

#include "base/json.hpp"
#include "base/url.hpp"
#include "store/cache_area.hpp"

namespace felloe::toolkit {
namespace {

/// `root` is where micromamba keeps what it downloads.
Command create_command(const fs::path& root, const fs::path& target) {
  const auto micromamba = find_micromamba();
  if (!micromamba) throw Error("micromamba was not found").fix(std::string(how_to_get_micromamba));
  Command command{{*micromamba, "create", "--yes", "--no-pin", "--root-prefix", root, "--prefix",
                   target, "--override-channels", "--channel", "conda-forge"}};
  // What can be built does not depend on this machine's driver.
  command.env["CONDA_OVERRIDE_CUDA"] = "";
  return command;
}

/// Null if it has printed something else.
Value answer_in(const Captured& done) {
  try {
    return parse_json(done.output);
  } catch (const Error&) {
    return {};
  }
}

Value package_of(const Value& record) {
  if (!is_digest(record["sha256"].string_or(""))) {
    throw Error("the channel gives no SHA-256 for {}", record["fn"].string_or("a package"));
  }
  return Value::table({{"name", record["name"]},
                       {"version", record["version"]},
                       {"url", http::without_credentials(record["url"].string())},
                       {"sha256", record["sha256"]}});
}

/// On one line.
std::string complaint(const Captured& done, const Value& answer) {
  std::string said = done.errors;
  for (const Value& entry : answer["log_history"].items()) {
    said += " " + entry["message"].string_or("");
  }
  return join(words(said.substr(0, said.find("If you run into this"))), " ");
}

}  // namespace

std::optional<fs::path> find_micromamba() {
  const auto named = find_program(get_env("MAMBA_EXE").value_or("micromamba"));
  return named ? named : find_program("micromamba");
}

Value resolve(const PackageSet& set, const store::Store& store) {
  const store::LockedFolder root(store, store::CacheArea::installs, "channels",
                                 store.scratch_folder(), [] {});
  for (Strings optional = set.optional_specs;;) {
    Command command = create_command(root.folder(), root.folder() / "none");
    append(command.argv, {"--dry-run", "--json"});
    append(command.argv, set.specs);
    append(command.argv, optional);
    const Captured done = capture(command);
    const Value answer = answer_in(done);
    const Value::List& records = answer["actions"]["LINK"].items();
    if (done.status.ok() && !records.empty()) return collect<Value::List>(records, package_of);

    const std::string problems = complaint(done, answer);
    if (answer["solver_problems"].is_null()) {
      throw Error("micromamba {} while it read conda-forge", done.status.describe())
          .note(fmt::format("{:.600}", problems))
          .fix("check the network, or name a mirror as channel_alias in ~/.condarc");
    }
    if (std::erase_if(optional, [&](const auto& name) { return contains(problems, name); }) == 0) {
      throw Error("conda-forge has no {} for this machine", set.name)
          .note(fmt::format("{:.600}", problems))
          .fix("ask for another version, or install this one yourself");
    }
  }
}

Command install_command(const Value& packages, Lookup lookup, const fs::path& draft,
                        const fs::path& prefix) {
  std::string list = lookup == Lookup::url ? "@EXPLICIT\n" : "";
  for (const Value& package : packages.items()) {
    const std::string& url = package["url"].string();
    if (!http::parse_url(url) || url.find_first_of("#\r\n") != std::string::npos ||
        !is_digest(package["sha256"].string())) {
      throw Error("the package {} needs a URL and a SHA-256", package["name"].string())
          .fix("run `felloe lock`");
    }
    const std::string& hash = package["sha256"].string();
    list += lookup == Lookup::url ? fmt::format("{}#sha256:{}\n", url, hash)
                                  : fmt::format("{}[sha256={}]\n", package["name"].string(), hash);
  }
  const fs::path beside = draft.parent_path();
  write_file(beside / "packages.txt", list);
  Command command = create_command(beside / "root", draft);
  append(command.argv,
         {"--no-deps", "--no-pyc", "--relocate-prefix", prefix, "--file", beside / "packages.txt"});
  return command;
}

}  // namespace felloe::toolkit
