#include "actions/import_guard.hpp"

#include <set>

#include "base/json.hpp"

namespace felloe::actions {
namespace {

constexpr std::string_view guard_source =
#include "import_guard.py.inc"
    ;

}  // namespace

void install_import_guard(const fs::path& site_folder, const std::vector<fs::path>& roots,
                          const Strings& cases) {
  std::set<std::string> tests{"conftest", "test", "testing", "tests"};
  bool flat = false;
  for (const std::string& name : cases) {
    // The first name in `tests/test_a.py::test_b`, or in `tests.test_a` as unittest spells it.
    const std::string path = fs::path(name).lexically_normal();
    const std::string first = path.substr(0, path.find_first_of("/.:"));
    if (path.size() > first.size()) tests.insert(first);
    flat |= path.starts_with(first + ".py");
  }
  Strings folders;
  for (const fs::path& root : roots) folders.insert(folders.end(), {root, root / "src"});
  write_file(
      site_folder / "felloe_import_guard.json",
      to_json(Value::table(
          {{"roots", folders}, {"tests", Strings(tests.begin(), tests.end())}, {"flat", flat}})));
  write_file(site_folder / "felloe_import_guard.py", guard_source);
  write_file(site_folder / "felloe_import_guard.pth", "import felloe_import_guard\n");
}

}  // namespace felloe::actions
