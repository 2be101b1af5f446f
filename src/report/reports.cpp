#include "report/reports.hpp"

#include <array>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/terminal.hpp"
#include "base/threads.hpp"
#include "engine/user_files.hpp"

namespace felloe::report {
namespace {

/// The page ends in the digests of all four reports, its own taken up to here. They tell the
/// reports from a user's files, whatever has become of .felloe.
constexpr std::string_view seal_opener = "<!-- sha256: ";

/// The page comes last, so that the others are known for as long as they are there.
std::vector<fs::path> own_reports(const fs::path& folder) {
  const fs::path page = folder / formats().front().file;
  const std::string text = is_file(page) ? read_file(page) : "";
  const std::size_t seal = std::min(text.rfind(seal_opener), text.size());
  const Strings digests = words(text.substr(seal));
  std::vector<fs::path> own;
  for (const Format& format : formats().subspan(1)) {
    const fs::path path = folder / format.file;
    if (is_file(path) && contains(digests, sha256_file(path))) own.push_back(path);
  }
  if (contains(digests, sha256(text.substr(0, seal))) && text.ends_with(" -->\n")) {
    own.push_back(page);
  }
  return own;
}

template <std::string (*render)(const RunSummary&)>
std::string anywhere(const RunSummary& summary, const fs::path& /*folder*/) {
  return render(summary);
}

void make_way(const fs::path& folder, const engine::RunRecord& run) {
  make_folders(folder);
  engine::remove_abandoned_files(folder);
  if (folder == run.folder() / "report") return;
  const std::vector<fs::path> own = own_reports(folder);
  for (const Format& format : formats()) {
    const fs::path path = folder / format.file;
    if (link_status(path) && !contains(own, path)) warn(engine::displace(path, run.project));
  }
}

}  // namespace

std::span<const Format> formats() {
  static constexpr auto all =
      std::to_array<Format>({{"html", "report.html", html_report},
                             {"junit", "junit.xml", anywhere<junit_report>},
                             {"json", "report.json", anywhere<json_report>},
                             {"markdown", "summary.md", anywhere<markdown_report>}});
  return all;
}

void write_reports(const RunSummary& summary, const std::vector<fs::path>& folders) {
  while_doing("writing the reports of run " + summary.run.id, [&] {
    for (const fs::path& folder : folders) make_way(folder, summary.run);
    const auto others = formats().subspan(1);
    Strings digests(others.size());
    parallel_for(others.size(), 2, [&](std::size_t at) {
      const std::string text = others[at].render(summary, {});
      digests[at] = sha256(text);
      for (const fs::path& folder : folders) write_file_atomically(folder / others[at].file, text);
    });
    for (const fs::path& folder : folders) {
      const std::string page = html_report(summary, folder);
      write_file_atomically(
          folder / formats().front().file,
          fmt::format("{}{}{} {} -->\n", page, seal_opener, join(digests, " "), sha256(page)));
    }
  });
  summary.throw_if_damaged();
}

void remove_reports(const fs::path& folder) {
  try {
    std::ranges::for_each(own_reports(folder), remove_tree);
  } catch (const Error&) {
    return;
  }
}

}  // namespace felloe::report
