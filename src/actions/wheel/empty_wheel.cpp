#include "actions/wheel/empty_wheel.hpp"

#include <map>

#include "actions/compile/backend.hpp"
#include "actions/compile/build_output.hpp"
#include "actions/wheel/finish_wheel.hpp"
#include "wheel/loader/provider.hpp"
#include "wheel/metadata.hpp"
#include "wheel/torch.hpp"
#include "zip/writer.hpp"

namespace felloe::actions {
namespace {

wheel::Name name_in(const std::string& metadata) {
  const wheel::Name name{.distribution = wheel::field_value(metadata, "Name"),
                         .version = wheel::field_value(metadata, "Version"),
                         .pythons = {"py3"},
                         .abis = {"none"},
                         .platforms = {"any"}};
  return name.normalized();
}

/// What the repair may add to the wheel's own requirements.
Strings added_requirements(const WheelSpec& spec, const Venv& venv, const std::string& metadata) {
  Strings added =
      collect(wheel::find_providers(spec.provided_by, [&] { return venv.site_folders(); }),
              &wheel::Provider::requirement);
  // With wheel.torch the tests name their torch themselves, and it may be another release.
  if (spec.names_torch) added.emplace_back("torch");
  const auto is_torch = [](const wheel::Requirement& one) { return one.is_for("torch"); };
  const auto own = wheel::parse_requirements(wheel::field_values(metadata, "Requires-Dist"));
  const auto torch = wheel::find_torch(venv.site_folders());
  if (torch && !spec.names_torch && (spec.isolation || std::ranges::any_of(own, is_torch))) {
    added.push_back(fmt::format("torch=={}.*", torch->release()));
  }
  return added;
}

}  // namespace

fs::path write_empty_wheel(const fs::path& folder, const std::string& metadata) {
  const wheel::Name name = name_in(metadata);
  const std::map<std::string, std::string> files{
      {"METADATA", metadata},
      {"RECORD", ""},
      {"WHEEL",
       "Wheel-Version: 1.0\nGenerator: felloe\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}};
  make_folders(folder);
  fs::path path = folder / name.file_name();
  const File file = File::create(path);
  zip::Writer writer(file, {}, 1);
  for (const auto& member : files) {
    writer.deflate(
        {fmt::format("{}.dist-info/{}", name.stem(), member.first), member.second.size()},
        [&](const ByteSink& sink) { sink(member.second); });
  }
  writer.finish();
  return path;
}

bool outline_wheel(Context& context, const WheelSpec& spec, const Venv& venv, Command build,
                   const fs::path& hooks) {
  if (context.job->purpose != pipeline::Job::Purpose::outline) return true;
  if (spec.command) return false;
  const fs::path result = hooks / "metadata";
  build.argv = Backend::hook(hooks, "prepare_metadata_for_build_wheel", result);
  build.argv.insert(build.argv.begin(), venv.python());
  venv.use([&] { compile(context, "the build backend", build); });
  for (const std::string& info : list_folder(result)) {
    if (!info.ends_with(".dist-info")) continue;
    std::string metadata = read_file(result / info / "METADATA");
    const wheel::Name name =
        wheel::edited_name(name_in(metadata), renaming(spec, name_in(metadata)));
    metadata = wheel::with_field(metadata, "Name", {name.distribution});
    metadata = wheel::with_field(metadata, "Version", {name.version});
    write_empty_wheel(context.paths.out,
                      wheel::with_requirements(metadata, added_requirements(spec, venv, metadata)));
    return true;
  }
  return false;
}

}  // namespace felloe::actions
