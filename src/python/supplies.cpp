#include "python/supplies.hpp"

#include "base/glob.hpp"
#include "base/json.hpp"
#include "base/url.hpp"

namespace felloe::python {
namespace {

/// Edits the files from which builds take the interpreter's compiler flags.
void edit_sysconfig(const fs::path& root, const std::function<std::string(std::string)>& edit) {
  for (const std::string& file : expand_glob(root, "lib/python3*/_sysconfig*.*", is_hidden)) {
    write_file_atomically(file, edit(read_file(file)));
  }
  for (const std::string& bytecode :
       expand_glob(root, "lib/python3*/__pycache__/_sysconfig*", is_hidden)) {
    remove_tree(bytecode);
  }
}

/// conda-forge's Python has extensions built with the libraries and the linker of its own folder,
/// and gives them an RPATH to it.
void drop_conda_flags(const toolkit::Draft& draft) {
  edit_sysconfig(draft.folder, [&](std::string text) {
    for (const char* flag :
         {"-B @/share/python_compiler_compat", "-B @/compiler_compat", "-Wl,-rpath,@/lib",
          "-Wl,-rpath-link,@/lib", "-L@/lib", "-isystem @/include"}) {
      text = replace_all(text, replace_all(flag, "@", draft.prefix.native()), "");
    }
    return text;
  });
}

Value newest_download(const std::string& version, const fs::path& uv) {
  const Captured listed = capture({{uv, "python", "list", "--no-config", "--only-downloads",
                                    "--output-format", "json", "cpython@" + version}});
  const Value downloads = listed.status.ok() ? parse_json(listed.output) : Value();
  if (downloads.items().empty()) {
    throw Error("uv has no Python {} to install", version).hint(std::string(trim(listed.errors)));
  }
  const Value& newest = downloads.items().front();
  return Value::List{Value::table({{"name", newest["key"]},
                                   {"version", newest["version"]},
                                   {"url", http::without_credentials(newest["url"].string())}})};
}

}  // namespace

toolkit::Supply conda_supply(const std::string& version, const store::Store& store) {
  toolkit::PackageSet set{supply_name(version), {"python=" + replace_all(version, "t", "")}};
  if (version.ends_with('t')) set.specs.emplace_back("python-freethreading");
  return toolkit::conda_supply(set, store, drop_conda_flags);
}

toolkit::Supply uv_supply(const std::string& version, const fs::path& uv) {
  const auto fill = [uv](const toolkit::Draft& draft) {
    const std::string& key = draft.packages.items().front()["name"].string();
    const fs::path unpacked = draft.folder.parent_path() / "uv" / key;
    draft.run({{uv, "python", "install", "--no-config", "--no-cache", "--no-bin", "--install-dir",
                unpacked.parent_path(), key}});
    fs::rename(unpacked, draft.folder);
    edit_sysconfig(draft.folder, [&](const std::string& text) {
      return replace_all(text, unpacked.native(), draft.prefix.native());
    });
  };
  return {supply_name(version), [version, uv] { return newest_download(version, uv); }, fill};
}

}  // namespace felloe::python
