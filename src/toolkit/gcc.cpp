#include "toolkit/gcc.hpp"

#include "base/glob.hpp"
#include "base/system.hpp"
#include "toolkit/nonshared.hpp"

namespace felloe::toolkit {
namespace {

std::string triple() {
  return (machine_name() == "ppc64le" ? "powerpc64le" : machine_name()) + "-conda-linux-gnu";
}

/// The same in every place, since the compiler knows where it is: %R is its sysroot.
constexpr std::string_view link_spec = "*link:\n+ -L%R/felloe -rpath-link %R/../../lib\n\n";

class Adapter {
 public:
  Adapter(const Draft& draft, wheel::Policy policy) : draft_(draft), policy_(policy) {}

  void adapt() const {
    link_programs();
    // conda-forge's own specs put the installation into every RPATH.
    write_file_atomically(library("libgcc.a").parent_path() / "specs",
                          ask("-dumpspecs") + std::string(link_spec));
    put_glibc_first();
    link_runtimes();
    link_debians_python_headers();
    hold_runtimes_to_policy();
  }

 private:
  std::string ask(const std::string& question) const {
    const Captured answer = capture({{gcc_.programs / "g++", question}});
    if (answer.status.ok()) return answer.output;
    throw Error("conda-forge's g++ {}", answer.status.describe()).note(answer.errors);
  }

  fs::path library(const std::string& name) const {
    const fs::path found(trim(ask("-print-file-name=" + name)));
    if (!found.is_absolute()) throw Error("conda-forge's GCC has no {}", name);
    // The compiler tells of its real folder, and the cache may lie behind a symlink.
    return draft_.folder / fs::canonical(found).lexically_relative(fs::canonical(draft_.folder));
  }

  void link_programs() const {
    const std::string prefix = triple() + "-";
    for (const std::string& name : list_folder(draft_.folder / "bin")) {
      if (!name.starts_with(prefix)) continue;
      link_relative(draft_.folder / "bin" / name, gcc_.programs / name.substr(prefix.size()));
    }
  }

  /// Builds name folders that hold the machine's own glibc, as Debian's Python does.
  void put_glibc_first() const {
    for (const char* name : {"libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so"}) {
      link_relative(gcc_.sysroot / "usr/lib64" / name, first_ / name);
    }
  }

  void link_runtimes() const {
    for (const std::string& name : list_folder(draft_.folder / "lib")) {
      if (starts_with_any(name, {"libgomp.so.", "libatomic.so.", "libquadmath.so."}) ||
          contains(name, "san.so.")) {
        link_relative(draft_.folder / "lib" / name, gcc_.runtimes / name);
      }
    }
  }

  /// Its pyconfig.h includes another from a folder that only Debian's compilers search.
  void link_debians_python_headers() const {
    const fs::path folder = "usr/include/" + replace_all(triple(), "-conda", "");
    make_folders(gcc_.sysroot / folder);
    for (int minor = 6; minor < 30; ++minor) {
      const fs::path headers = folder / fmt::format("python3.{}", minor);
      fs::create_symlink("/" / headers, gcc_.sysroot / headers);
    }
  }

  /// The linker takes a symbol from the first library that has it.
  void hold_runtimes_to_policy() const {
    const fs::path archive = first_ / "libstdc++_nonshared.a";
    const fs::path shared = library("libstdc++.so.6");
    draft_.run(
        {{gcc_.programs / "objcopy", "--strip-debug", "-D", library("libstdc++.a"), archive}});
    write_file(archive, nonshared_archive(read_file(archive), shared, policy_));
    draft_.run({{gcc_.programs / "ranlib", "-D", archive}});
    link_relative(shared, first_ / "libstdc++.so.6");
    link_relative(library("libgcc_s.so.1"), first_ / "libgcc_s.so.1");
    write_file(first_ / "libstdc++.so", "INPUT(libstdc++_nonshared.a libstdc++.so.6)\n");
    write_file(first_ / "libgcc_s.so", "GROUP(-lgcc libgcc_s.so.1)\n");
    if (policy_.allows_version("GLIBCXX_3.4.21")) return;
    // The C++11 strings have facets in every locale, which no archive can add to an old libstdc++.
    const Strings headers =
        expand_glob(draft_.folder, "**/bits/c++config.h",
                    [&](const std::string& path) { return path == gcc_.sysroot; });
    for (const std::string& header : headers) {
      write_file_atomically(header,
                            replace_all(read_file(header), "define _GLIBCXX_USE_CXX11_ABI 1",
                                        "define _GLIBCXX_USE_CXX11_ABI 0"));
    }
  }

  const Draft& draft_;
  const wheel::Policy policy_;
  const Gcc gcc_{draft_.folder};
  const fs::path first_ = gcc_.sysroot / "felloe";  ///< Searched before any other folder.
};

}  // namespace

Gcc::Gcc(const fs::path& root)
    : programs(root / "felloe/bin"),
      runtimes(root / "felloe/lib"),
      sysroot(root / triple() / "sysroot") {}

Supply gcc_supply(const Value& keys, const store::Store& store) {
  const std::string tag = *platform_tag(Value::table({{"glibc", glibc_of(keys)}}));
  return conda_supply(compiler_set(keys), store, [tag](const Draft& draft) {
    const auto policy = wheel::policy_of(tag);
    if (!policy) throw Error("there is no policy {}", tag);
    Adapter(draft, *policy).adapt();
  });
}

}  // namespace felloe::toolkit
